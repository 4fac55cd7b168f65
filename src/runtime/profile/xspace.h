// A trace as XProf and TensorBoard read it: a serialised XSpace, with a plane for each device.
#pragma once

#include "runtime/profile/trace.h"

namespace kermes::runtime {

std::string xspace(std::vector<Trace::Activity> activities);

}  // namespace kermes::runtime
