#include "runtime/seeds.h"

// An entry point beside the C API, which has no way to seed `rng`. tf.random.set_seed leads here.
extern "C" [[gnu::visibility("default")]] void kermes_restart_seeds(const uint64_t* start) {
  kermes::runtime::restart_seeds(start ? std::optional(*start) : std::nullopt);
}
