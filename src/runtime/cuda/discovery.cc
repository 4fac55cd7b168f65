#include "runtime/cuda/discovery.h"

#include <numeric>

#include "runtime/cuda/backend.h"
#include "runtime/cuda/diagnoses.h"

namespace kermes::runtime::cuda {
namespace {

void open_card(int number, const Options& options, Discovery& found) {
  try {
    found.devices.push_back(
        Device::open(make_backend(inspect_card(number), number, options), options));
  } catch (const Error& error) {
    found.problems.push_back(
        {diagnoses::kNvidiaCardUnusable,
         cat("NVIDIA card ", number, " cannot be used: ", error.what()),
         error.code() == ErrorCode::Unimplemented
             ? "Use a Volta (sm_70) or later card, or the host with `export KERMES_BACKEND=host`"
             : "See in `nvidia-smi` whether its compute mode forbids it, or others fill it"});
  }
}

}  // namespace

Discovery open_cards(const Options& options) {
  const Library& cuda = library();
  Discovery found{.library = cuda.path};
  if (!cuda.version.empty()) found.driver = cat("NVIDIA's, for CUDA ", cuda.version);
  if (cuda.refusal) {
    if (cuda.refusal->name != diagnoses::kNvidiaNoDriver ||
        options.backend == Options::Backend::Nvidia || is_card_on_bus()) {
      found.absence = cuda.refusal;
    }
    return found;
  }

  std::vector<int> all(count_cards());
  std::iota(all.begin(), all.end(), 0);
  // The numbers are those of the back end in use, and mean nothing for another's cards.
  bool is_chosen = options.backend == Options::Backend::Nvidia;
  for (int number : is_chosen ? options.visible_devices.value_or(all) : all) {
    if (number >= std::ssize(all)) {
      invalid_argument("visible_devices: there is no card ", number, "; the cards are ", all);
    }
    open_card(number, options, found);
  }
  return found;
}

}  // namespace kermes::runtime::cuda
