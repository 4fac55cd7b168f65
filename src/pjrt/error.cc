#include "pjrt/error.h"

#include <bit>

#include "pjrt/api.h"

namespace kermes::pjrt {
namespace {

// Reporting a lack of memory must not need any, so the message is short enough to lie in place.
PJRT_Error* out_of_memory() {
  static ApiError error = [] {
    ApiError made(PJRT_Error_Code_RESOURCE_EXHAUSTED, "No host memory");
    made.is_static = true;
    return made;
  }();
  return &error;
}

// How many bytes the first character takes, or 0 if `text` does not start with one in UTF-8.
size_t character_bytes(std::string_view text) {
  auto lies_in = [&](size_t i, uint8_t low, uint8_t high) {
    return i < text.size() && static_cast<uint8_t>(text[i]) >= low &&
           static_cast<uint8_t>(text[i]) <= high;
  };
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return 1;
  // The second byte rules out overlong forms, surrogates, and what lies beyond Unicode.
  const uint8_t low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const uint8_t high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  if (!lies_in(0, 0xc2, 0xf4) || !lies_in(1, low, high)) return 0;
  const size_t bytes = std::countl_one(first);
  for (size_t i = 2; i < bytes; ++i) {
    if (!lies_in(i, 0x80, 0xbf)) return 0;
  }
  return bytes;
}

// A message may quote a path, a variable or a damaged program. Given anything but UTF-8, Python
// would raise an error of its own in place of it.
std::string as_utf8(std::string_view message) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (size_t at = 0; at < message.size();) {
    if (size_t bytes = character_bytes(message.substr(at))) {
      text += message.substr(at, bytes);
      at += bytes;
    } else {
      const auto stray = static_cast<uint8_t>(message[at++]);
      text += {'\\', 'x', kDigits[stray >> 4], kDigits[stray & 15]};
    }
  }
  return text;
}

template <typename... Parts>
PJRT_Error* make_error(PJRT_Error_Code code, const Parts&... message) noexcept {
  try {
    return new ApiError{code, as_utf8(cat(message...))};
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

ErrorCode from_pjrt(PJRT_Error_Code code) {
  using enum ErrorCode;
  for (ErrorCode own : {InvalidArgument, Unimplemented, FailedPrecondition, ResourceExhausted,
                        DeadlineExceeded, Cancelled}) {
    if (to_pjrt(own) == code) return own;
  }
  return Internal;
}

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
    if (args && args->error) args->error->vtable->destroy(args->error);
  };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* args) {
    if (!args) return;
    std::string_view message =
        args->error ? ApiError::of(args->error).message : std::string_view("");
    lend(message, args->message, args->message_size);
  };
  define(api.PJRT_Error_GetCode, [](auto& args) { args.code = ApiError::of(args.error).code; });
  define(api.PJRT_Error_ForEachPayload, [](auto&) {});
}

}  // namespace kermes::pjrt
