// A child of fork has its parent's devices, but none of their threads, and a card's driver does not
// serve it. Locks may have been held at the fork too. So it must not reach the runtime at all.
#pragma once

#include "support/error.h"

namespace kermes::runtime {

// Tells of the process's devices. A driver keeps its state, so a card counts even after it closes.
void note_device_opened();
void note_host_device_closed();

// Whether this process was forked from one that had a device.
bool is_forked_child();
Error forked_child_error();

}  // namespace kermes::runtime
