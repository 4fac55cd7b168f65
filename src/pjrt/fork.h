// What each call does in a child of fork: see runtime/process/fork.h. The child may still ask about
// its parent's objects, since jaxlib aborts if those calls fail, and read a host buffer that was
// ready.
#pragma once

#include <string_view>

namespace kermes::pjrt {

// False for a call that only gives something up, which is left to the parent. Throws
// FailedPrecondition for one that needs a device.
bool runs_in_forked_child(std::string_view call);

}  // namespace kermes::pjrt
