// The extension through which jax.profiler and its kin take a trace of the devices.
#pragma once

#include <pjrt_c_api.h>

namespace kermes::pjrt {

PJRT_Extension_Base* profiler_extension();

}  // namespace kermes::pjrt
