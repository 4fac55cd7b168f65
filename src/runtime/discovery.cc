#include "runtime/discovery.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/cuda/discovery.h"
#include "runtime/host/backend.h"
#include "runtime/hsa/backend.h"
#include "runtime/hsa/driver.h"

namespace kermes::runtime {
namespace {

void report_skipped_cards(const hsa::Driver& driver, const std::vector<hsa::Card>& listed,
                          Discovery& found) {
  if (listed.size() >= driver.cards.size() || std::getenv("ROCR_VISIBLE_DEVICES")) return;
  for (const hsa::DriverCard& card : driver.cards) {
    auto is_same = [&](const hsa::Card& other) {
      return other.driver_id ? other.driver_id == card.id : other.target == card.target;
    };
    if (std::ranges::any_of(listed, is_same)) continue;
    std::string unknown = cat("AMD's runtime (", found.hsa_library,
                              ") does not know it. Set KERMES_HSA_LIBRARY to a newer one");
    found.problems.push_back(cat("an AMD card (", card.target, ") cannot be used: ",
                                 card.problem.empty() ? unknown : card.problem));
  }
}

void open_listed_cards(const std::vector<hsa::Card>& cards, const Options& options,
                       Discovery& found) {
  std::vector<int> all(cards.size());
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(all); ++i) {
    all[i] = i;
    names.push_back(cat(i, " (", cards[i].target, ')'));
  }
  for (int number : options.visible_devices.value_or(all)) {
    if (number >= std::ssize(cards)) {
      invalid_argument("visible_devices: there is no card ", number, "; the cards are ",
                       join(names));
    }
    try {
      found.devices.push_back(
          Device::open(hsa::make_backend(cards[number], number, options), options));
    } catch (const Error& error) {
      found.problems.push_back(
          cat("AMD card ", number, " (", cards[number].target, ") cannot be used: ", error.what()));
    }
  }
}

// Returns why there is no card, for when none is opened and none has a problem.
std::string open_cards(const Options& options, Discovery& found) {
  hsa::Driver driver = hsa::inspect_driver();
  // A runtime of the user's choosing may have another way to its cards, as under WSL.
  if (!driver.problem.empty() && options.hsa_library.empty()) {
    if (driver.has_card) found.problems.push_back(cat("an AMD card is present: ", driver.problem));
    return driver.problem;
  }
  std::vector<hsa::Card> cards;
  try {
    hsa::load_library(options.hsa_library, options.allocator == Options::Allocator::Platform);
    found.hsa_library = hsa::library().path;
    cards = hsa::list_cards();
  } catch (const Error& error) {
    found.problems.emplace_back(error.what());
    if (!driver.problem.empty()) found.problems.push_back(driver.problem);
    return "";
  }
  // Whoever names the cards has no interest in the others.
  if (!options.visible_devices || cards.empty()) report_skipped_cards(driver, cards, found);
  if (!cards.empty()) open_listed_cards(cards, options, found);
  return "AMD's runtime lists no card; ROCR_VISIBLE_DEVICES may hide them";
}

}  // namespace

Discovery open_devices(const Options& options) {
  set_log_level(options.log);
  Discovery found;
  if (options.backend == Options::Backend::Nvidia) {
    Findings cards = cuda::open_cards(options);
    if (cards.devices.empty()) {
      fail(ErrorCode::FailedPrecondition, "backend nvidia: no usable card: ",
           cards.absence ? to_string(*cards.absence) : join(cards.problems, "; "));
    }
    for (const Diagnosis& problem : cards.problems) log(LogLevel::Warning, problem);
    found.devices = std::move(cards.devices);
  } else if (options.backend != Options::Backend::Host) {
    std::string absence = open_cards(options, found);
    if (found.devices.empty() && options.backend == Options::Backend::Amd) {
      fail(ErrorCode::FailedPrecondition, "backend amd: no usable card: ",
           found.problems.empty() ? absence : join(found.problems, "; "));
    }
    if (found.devices.empty() && found.problems.empty() && options.visible_devices) {
      invalid_argument("visible_devices: there is no card ", options.visible_devices->front(),
                       ", nor any other: ", absence);
    }
    for (const std::string& problem : found.problems) log(LogLevel::Warning, problem);
  }
  if (found.devices.empty()) {
    for (int i = 0; i < options.host_devices; ++i) {
      found.devices.push_back(Device::open(host::make_backend(i), options));
    }
  }
  for (const auto& device : found.devices) {
    log(LogLevel::Info, "opened device ", device->info().hardware_id, ": ", device->info().kind);
  }
  return found;
}

}  // namespace kermes::runtime
