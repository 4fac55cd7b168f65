// Entry points for what JAX and TensorFlow need of a plugin, and the C API has no call for.

#include <exception>

#include "pjrt/client.h"
#include "pjrt/concatenate.h"
#include "pjrt/error.h"
#include "pjrt/event.h"
#include "runtime/executor/seeds.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/fork.h"
#include "runtime/process/interrupt.h"
#include "support/log.h"

// Seeds `rng`. tf.random.set_seed leads here.
extern "C" [[gnu::visibility("default")]] void kermes_restart_seeds(const uint64_t* start) {
  kermes::runtime::restart_seeds(start ? std::optional(*start) : std::nullopt);
}

extern "C" [[gnu::visibility("default")]] PJRT_Error* kermes_concatenate(
    kermes::pjrt::ConcatenateArgs* args) noexcept {
  try {
    kermes::pjrt::concatenate(*args);
    return nullptr;
  } catch (...) {
    return kermes::pjrt::current_error("kermes_concatenate");
  }
}

// These two serve TensorFlow's memory_limit and reset_memory_stats.
extern "C" [[gnu::visibility("default")]] void kermes_limit_memory(PJRT_Device* device,
                                                                   int64_t bytes) {
  device->local().allocator().set_limit(bytes);
}

extern "C" [[gnu::visibility("default")]] void kermes_reset_peak_memory(PJRT_Device* device) {
  device->local().allocator().reset_peak();
}

// A client calls this if Ctrl-C means that its user wants the computation to end.
extern "C" [[gnu::visibility("default")]] void kermes_cancel_on_interrupt() noexcept {
  try {
    kermes::runtime::watch_for_interrupts();
  } catch (const std::exception& error) {
    log(kermes::LogLevel::Warning, "Ctrl-C will not cancel a computation: ", error.what());
  }
}

// For a client whose user may ask for determinism at any time, and which keeps what it has compiled
// until then. Call it before the client is used.
extern "C" [[gnu::visibility("default")]] void kermes_follow_determinism(PJRT_Client* client,
                                                                         bool (*is_asked_for)()) {
  client->asks_for_determinism = is_asked_for;
}

// For a client whose threads must not wake once exit has begun, when unfinished work fails. Call it
// last of all, so that its handler runs before those that close the devices.
extern "C" [[gnu::visibility("default")]] void kermes_before_exit() noexcept {
  std::atexit(kermes::pjrt::drop_pending_callbacks);
}

// For a forked child whose client may wait for callbacks that the parent registered. It runs the
// client's code, so it cannot be done within fork itself. Returns why this process cannot use a
// device, or null if it can.
extern "C" [[gnu::visibility("default")]] const char* kermes_after_fork() noexcept {
  if (!kermes::runtime::is_forked_child()) return nullptr;
  static const kermes::Error error = kermes::runtime::forked_child_error();
  kermes::pjrt::fail_pending_callbacks(error);
  return error.what();
}
