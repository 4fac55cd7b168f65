// The extension through which jax.device_put moves arrays between the devices of two processes.
#pragma once

#include <pjrt_c_api.h>

namespace kermes::pjrt {

PJRT_Extension_Base* cross_host_extension(PJRT_Extension_Base* next);

}  // namespace kermes::pjrt
