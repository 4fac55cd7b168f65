// A client's handle on the outcome of asynchronous work.
#pragma once

#include "runtime/event.h"

struct PJRT_Event {
  kermes::runtime::Event event;
};

namespace kermes::pjrt {

// Calls all that clients have registered on events that are not ready. For a forked child.
void fail_pending_callbacks(const Error& error);
// From now on, none that has had to wait is called.
void drop_pending_callbacks();

}  // namespace kermes::pjrt
