// An error as it crosses the C boundary. Whoever receives one destroys it.
#pragma once

#include <pjrt_c_api.h>

#include "support/error.h"

struct PJRT_Error {
  PJRT_Error_Code code;
  std::string message;
};

namespace kermes::pjrt {

PJRT_Error* make_error(const Error* error) noexcept;        // Null for null.
PJRT_Error* current_error(std::string_view call) noexcept;  // The exception being handled.

}  // namespace kermes::pjrt
