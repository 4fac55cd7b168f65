// An entry point beside the C API, which has no call that cancels a run. A client calls it if
// Ctrl-C means that its user wants the computation to end.

#include "runtime/interrupt.h"

#include <exception>

#include "support/log.h"

extern "C" [[gnu::visibility("default")]] void kermes_cancel_on_interrupt() noexcept {
  try {
    kermes::runtime::watch_for_interrupts();
  } catch (const std::exception& error) {
    log(kermes::LogLevel::Warning, "Ctrl-C will not cancel a computation: ", error.what());
  }
}
