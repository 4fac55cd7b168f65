// Failures are exceptions inside the library, and become PJRT errors at its boundary. A message
// starts with the op or call that failed, then gives what it received and the rule that it broke.
#pragma once

#include <stdexcept>
#include <string>

#include "support/text.h"

namespace kermes {

enum class ErrorCode {
  InvalidArgument,     // The caller's mistake.
  Unimplemented,       // A valid request that Kermes cannot serve.
  FailedPrecondition,  // The machine or an object is not in the state needed.
  ResourceExhausted,
  DeadlineExceeded,
  Cancelled,
  DeviceFault,
  Internal,  // A bug in Kermes.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, cat(parts...));
}

template <typename... Parts>
[[noreturn]] void invalid_argument(const Parts&... parts) {
  fail(ErrorCode::InvalidArgument, parts...);
}

template <typename... Parts>
[[noreturn]] void unimplemented(const Parts&... parts) {
  fail(ErrorCode::Unimplemented, parts...);
}

[[noreturn]] void internal_error(std::string_view what, const char* file = __builtin_FILE(),
                                 int line = __builtin_LINE());

}  // namespace kermes

// For Kermes's own invariants, never for a user's input. Always on.
#define KERMES_CHECK(condition) ((condition) ? void() : ::kermes::internal_error(#condition))
