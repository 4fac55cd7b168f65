#include "pjrt/error.h"

#include "pjrt/api.h"

namespace kermes::pjrt {
namespace {

// Reporting a lack of memory must not need any, so the message is short enough to lie in place.
PJRT_Error* out_of_memory() {
  static PJRT_Error error{PJRT_Error_Code_RESOURCE_EXHAUSTED, "No host memory"};
  return &error;
}

template <typename... Parts>
PJRT_Error* make_error(PJRT_Error_Code code, const Parts&... message) noexcept {
  try {
    return new PJRT_Error{code, cat(message...)};
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

PJRT_Error_Code to_pjrt(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument:
      return PJRT_Error_Code_INVALID_ARGUMENT;
    case ErrorCode::Unimplemented:
      return PJRT_Error_Code_UNIMPLEMENTED;
    case ErrorCode::FailedPrecondition:
      return PJRT_Error_Code_FAILED_PRECONDITION;
    case ErrorCode::ResourceExhausted:
      return PJRT_Error_Code_RESOURCE_EXHAUSTED;
    case ErrorCode::DeadlineExceeded:
      return PJRT_Error_Code_DEADLINE_EXCEEDED;
    case ErrorCode::Cancelled:
      return PJRT_Error_Code_CANCELLED;
    case ErrorCode::DeviceFault:
    case ErrorCode::Internal:
      break;
  }
  return PJRT_Error_Code_INTERNAL;
}

}  // namespace

PJRT_Error* make_error(const Error* error) noexcept {
  return error ? make_error(to_pjrt(error->code()), error->what()) : nullptr;
}

PJRT_Error* current_error(std::string_view call) noexcept {
  try {
    throw;
  } catch (const Misuse& error) {
    return make_error(PJRT_Error_Code_INVALID_ARGUMENT, call, ": ", error.what());
  } catch (const Error& error) {
    return make_error(&error);
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    return make_error(PJRT_Error_Code_INTERNAL, error.what());
  } catch (...) {
    return make_error(PJRT_Error_Code_INTERNAL, "Kermes caught an exception of unknown type");
  }
}

void define_error_calls(PJRT_Api& api) {
  // These two have no way to report a null.
  api.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* args) {
    if (args && args->error != out_of_memory()) delete args->error;
  };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* args) {
    if (!args) return;
    std::string_view message = args->error ? args->error->message : std::string_view("");
    lend(message, args->message, args->message_size);
  };
  define(api.PJRT_Error_GetCode, [](auto& args) { args.code = args.error->code; });
}

}  // namespace kermes::pjrt
