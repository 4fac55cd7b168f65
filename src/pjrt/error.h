// An error as it crosses the C boundary. Whoever receives one destroys it.
#pragma once

#include <pjrt_c_api.h>

#include "support/error.h"

namespace kermes::pjrt {

// Whole in this header, since the TensorFlow adapter makes them too.
struct ApiError : PJRT_Error {
  ApiError(PJRT_Error_Code code, std::string message)
      : PJRT_Error{&kFunctions}, code(code), message(std::move(message)) {}

  static const ApiError& of(const PJRT_Error* error) {
    return *static_cast<const ApiError*>(error);
  }

  PJRT_Error_Code code;
  std::string message;
  bool is_static = false;

 private:
  static const PJRT_Error_FunctionTable kFunctions;
};

inline constexpr PJRT_Error_FunctionTable ApiError::kFunctions{
    .struct_size = PJRT_Error_FunctionTable_STRUCT_SIZE,
    .instance_size = PJRT_Error_STRUCT_SIZE,
    .destroy =
        [](PJRT_Error* error) {
          if (!of(error).is_static) delete &of(error);
        },
    .message =
        [](const PJRT_Error* error, const char** text, size_t* size) {
          *text = of(error).message.data();
          *size = of(error).message.size();
        },
    .get_code = [](const PJRT_Error* error) { return of(error).code; },
    .for_each_payload = [](const PJRT_Error*, PJRT_Error_PayloadVisitor, void*) {}};

ErrorCode from_pjrt(PJRT_Error_Code code);            // Internal for one that Kermes never gives.
PJRT_Error* make_error(const Error* error) noexcept;  // Null for null.
PJRT_Error* current_error(std::string_view call) noexcept;  // The exception being handled.

}  // namespace kermes::pjrt
