#include "runtime/hsa/discovery.h"

#include <algorithm>
#include <charconv>

#include "kernel/hardware.h"
#include "runtime/hsa/backend.h"
#include "runtime/hsa/library_choice.h"
#include "runtime/hsa/variables.h"

namespace kermes::runtime::hsa {
namespace {

// AMD publishes it on an index of its own.
constexpr const char* kInstallRocr =
    "pip install --upgrade --index-url https://repo.amd.com/rocm/whl-multi-arch/ rocm-sdk-core";

// Null if Kermes cannot compile for it.
const kernel::Gpu* known_gpu(const std::string& target) {
  auto found = std::ranges::find(kernel::known_gpus(), target, &kernel::Gpu::name);
  return found == kernel::known_gpus().end() ? nullptr : &*found;
}

// 9 for gfx90a, and 11 for gfx1100.
int generation(const std::string& target) {
  int number = 0;
  if (target.size() > 5) std::from_chars(&target[3], &target[target.size() - 2], number);
  return number;
}

Diagnosis diagnose_unknown(const std::string& subject, const std::string& target) {
  if (generation(target) < 9) {
    return {diagnoses::kCardTooOld, subject + " is too old",
            "Use a Vega (gfx900) or later card, or the host with `export KERMES_BACKEND=host`"};
  }
  return {diagnoses::kCardUnknown, cat(subject, " is not known to this version of Kermes"),
          "Install a newer Kermes, or name a card with the same instructions, as in "
          "`export HSA_OVERRIDE_GFX_VERSION=11.0.0` for gfx1100"};
}

Diagnosis diagnose_override(const Override& setting, const std::string& effect) {
  return {diagnoses::kStaleOverride, cat(setting.variable, "='", setting.value, "' ", effect),
          cat("Run `unset ", setting.variable, "`, and take it out of your shell's profile")};
}

class Search {
 public:
  explicit Search(const Options& options) : options_(options) {}

  Discovery run() && {
    Driver driver = inspect_driver();
    found_.driver = driver.version;
    present_ = std::move(driver.cards);
    // A runtime of the user's choosing may have another way to its cards, as under WSL.
    bool may_have_cards = !present_.empty() || (driver.absence && !options_.hsa_library.empty());
    if (may_have_cards && start_runtime()) open_listed();
    // Whoever names the cards has no interest in the others.
    if (!options_.visible_devices || found_.devices.empty()) {
      for (const Diagnosis& problem : driver.problems) report(problem);
      for (const DriverCard& card : skipped_) report_skipped(card);
    }
    if (found_.devices.empty() && driver.absence) {
      if (found_.problems.empty()) {
        found_.absence = driver.absence;
      } else {
        report(*driver.absence);
      }
    }
    return std::move(found_);
  }

 private:
  void report(const Diagnosis& problem) {
    if (std::ranges::count(found_.problems, problem) == 0) found_.problems.push_back(problem);
  }

  bool start_runtime() {
    std::vector<std::string> uuids, targets;
    for (const DriverCard& card : present_) {
      uuids.push_back(card.uuid);
      if (auto setting = find_override(card); setting && setting->target.empty()) {
        report(
            diagnose_override(*setting, "is not a version such as 11.0.0, so ROCr cannot start"));
        return false;
      }
    }
    for (size_t place : visible_cards(kRocrVisible, uuids)) {
      const DriverCard& card = visible_.emplace_back(present_[place]);
      std::optional<Override> setting = find_override(card);
      const std::string& target =
          setting && !old_rocr_misjudges(card.target) ? setting->target : card.target;
      if (known_gpu(target) && std::ranges::count(targets, target) == 0) targets.push_back(target);
    }
    if (visible_.empty() && !present_.empty()) {
      report(diagnose_hidden(kRocrVisible));
      return false;
    }

    LibraryChoice choice = choose_library(options_.hsa_library, targets);
    try {
      load_library(choice.path, options_.allocator == Options::Allocator::Platform);
      listed_ = list_cards();
    } catch (const Error& error) {
      report({diagnoses::kRuntimeFailed, error.what(),
              options_.hsa_library.empty()
                  ? "Name another with `export KERMES_HSA_LIBRARY=/path/to/libhsa-runtime64.so.1`"
                  : "Run `unset KERMES_HSA_LIBRARY` for the bundled one"});
      return false;
    }
    found_.library = library().path;
    found_.library_reason = choice.reason;
    return true;
  }

  // The driver's record of each card that ROCr lists, or null. Also fills `skipped_`.
  std::vector<const DriverCard*> match_cards() {
    std::vector<const DriverCard*> records;
    auto is_taken = [&](const DriverCard& card) { return std::ranges::count(records, &card) > 0; };
    for (const Card& card : listed_) {
      auto match = std::ranges::find_if(visible_, [&](const DriverCard& other) {
        if (card.driver_id) return other.id == card.driver_id;
        // An old ROCr tells no id, but keeps the order.
        return !is_taken(other) && (listed_.size() == visible_.size() ||
                                    other.target == card.target || find_override(other));
      });
      records.push_back(match == visible_.end() ? nullptr : &*match);
    }
    for (const DriverCard& card : visible_) {
      if (!is_taken(card)) skipped_.push_back(card);
    }
    return records;
  }

  void open_listed() {
    std::vector<const DriverCard*> records = match_cards();
    if (listed_.empty()) return;
    std::vector<std::string> uuids;
    for (const DriverCard* record : records) uuids.push_back(record ? record->uuid : "");
    std::vector<size_t> places = visible_cards(kHipVisible, uuids);
    if (places.empty()) return report(diagnose_hidden(kHipVisible));

    std::vector<int> all;
    std::vector<std::string> names;
    for (size_t place : places) {
      names.push_back(cat(all.size(), " (", listed_[place].target, ')'));
      all.push_back(static_cast<int>(all.size()));
    }
    // Work that is spread over all devices would run at the pace of a desktop's two compute units.
    // So integrated cards come last, and only if they are named or there is no other.
    bool named = options_.visible_devices || std::getenv(kRocrVisible) || std::getenv(kHipVisible);
    auto is_discrete = [&](int number) { return !listed_[places[number]].is_integrated; };
    if (!named) std::ranges::stable_partition(all, is_discrete);
    bool has_discrete = false;
    for (int number : options_.visible_devices.value_or(all)) {
      if (number >= std::ssize(all)) {
        invalid_argument("visible_devices: there is no card ", number, "; the cards are ",
                         join(names));
      }
      if (!named && has_discrete && !is_discrete(number)) {
        found_.notes.push_back(
            {diagnoses::kCardLeftOut,
             cat("AMD card ", names[number],
                 " is integrated, and is left out beside a discrete one"),
             cat("To use it too, run `export KERMES_VISIBLE_DEVICES=", join(all, ","), '`')});
        log(LogLevel::Info, found_.notes.back());
        continue;
      }
      open(number, listed_[places[number]], records[places[number]]);
      has_discrete = has_discrete || (is_discrete(number) && !found_.devices.empty());
    }
  }

  void open(int number, const Card& card, const DriverCard* record) {
    if (record && old_rocr_misjudges(record->target) && !is_served(record->target)) {
      return report_too_new(cat("AMD card ", number, " (", record->target, ')'), record->target);
    }
    if (record && !survives_override(*record, card.target)) return;
    std::string subject = cat("AMD card ", number, " (", card.target, ')');
    if (!known_gpu(card.target)) return report(diagnose_unknown(subject, card.target));
    try {
      found_.devices.push_back(Device::open(make_backend(card, number, options_), options_));
      if (record) found_.sysfs_folders[number] = record->sysfs_folder;
    } catch (const Error& error) {
      report({diagnoses::kCardFailed, cat(subject, " cannot be used: ", error.what()),
              "Run `sudo dmesg | grep amdgpu` for faults, and `sudo fuser -v /dev/kfd` for what "
              "else uses the card"});
    }
  }

  // Whether the card can run code for `seen`, the target that ROCr gives it.
  bool survives_override(const DriverCard& card, const std::string& seen) {
    std::optional<Override> setting = find_override(card);
    if (!setting || seen == card.target) return true;
    const kernel::Gpu *real = known_gpu(card.target), *pretended = known_gpu(seen);
    bool runs = pretended && (real ? real->family == pretended->family
                                   : generation(card.target) == generation(seen));
    bool needed = !real || !is_served(card.target);
    if (runs && needed) return true;
    report(diagnose_override(
        *setting, cat("passes a ", card.target, " off as a ", seen,
                      runs ? ", which Kermes does not need" : ", so the card is not used")));
    return runs;
  }

  void report_skipped(const DriverCard& card) {
    std::string subject = cat("an AMD card (", card.target, ')');
    if (auto setting = find_override(card); setting && setting->target != card.target) {
      report(diagnose_override(*setting, cat("passes a ", card.target, " off as a ",
                                             setting->target, ", which ROCr does not know")));
    } else if (!known_gpu(card.target)) {
      report(diagnose_unknown(subject, card.target));
    } else {
      report_too_new(subject, card.target);
    }
  }

  bool is_served(const std::string& target) const {
    return unknown_targets(found_.library, {&target, 1}).empty();
  }

  void report_too_new(const std::string& subject, const std::string& target) {
    std::string cure = cat("Run `", kInstallRocr, "` for AMD's current one");
    if (found_.library_reason == kAlreadyLoaded) {
      cure = "Upgrade the package that loaded it, or do not import that";
    } else if (!options_.hsa_library.empty()) {
      cure = std::ranges::count(beyond_bundled_library(), target) == 0
                 ? "Run `unset KERMES_HSA_LIBRARY` for the bundled one, which knows it"
                 : cure + ", and `unset KERMES_HSA_LIBRARY`";
    }
    report({diagnoses::kRuntimeTooOld,
            cat(subject, " is too new for the ROCr in use, ", found_.library, " (",
                found_.library_reason, ')'),
            cure});
  }

  const Options& options_;
  Discovery found_;
  // The driver's cards: all, those that ROCr is to list, and those of them that it does not.
  std::vector<DriverCard> present_, visible_, skipped_;
  std::vector<Card> listed_;
};

}  // namespace

Discovery open_cards(const Options& options) { return Search(options).run(); }

}  // namespace kermes::runtime::hsa
