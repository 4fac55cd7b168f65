#include "tensorflow/c_api.h"

#include <dlfcn.h>

#include <utility>

namespace kermes::tensorflow {
namespace {

constexpr std::pair<ErrorCode, PJRT_Error_Code> kCodes[] = {
    {ErrorCode::InvalidArgument, PJRT_Error_Code_INVALID_ARGUMENT},
    {ErrorCode::Unimplemented, PJRT_Error_Code_UNIMPLEMENTED},
    {ErrorCode::FailedPrecondition, PJRT_Error_Code_FAILED_PRECONDITION},
    {ErrorCode::ResourceExhausted, PJRT_Error_Code_RESOURCE_EXHAUSTED},
    {ErrorCode::DeadlineExceeded, PJRT_Error_Code_DEADLINE_EXCEEDED},
    {ErrorCode::Cancelled, PJRT_Error_Code_CANCELLED},
};

}  // namespace

Symbol::Symbol(std::string_view name) {
  // The search takes in what it depends on, and so libtensorflow_framework.
  static void* const library = dlopen("libtensorflow_cc.so.2", RTLD_LAZY | RTLD_NOLOAD);
  address_ = library ? dlsym(library, std::string(name).c_str()) : nullptr;
  if (!address_) fail(ErrorCode::FailedPrecondition, "this build of TensorFlow lacks ", name);
}

const CApi& c_api() {
  static const CApi api;
  return api;
}

ErrorCode from_status_code(int code) {
  for (auto [ours, theirs] : kCodes) {
    if (theirs == code) return ours;
  }
  return ErrorCode::Internal;
}

int to_status_code(ErrorCode code) {
  for (auto [ours, theirs] : kCodes) {
    if (ours == code) return theirs;
  }
  return PJRT_Error_Code_INTERNAL;
}

void check(const TSL_Status* status) {
  int code = c_api().TF_GetCode(status);
  if (code != 0) fail(from_status_code(code), c_api().TF_Message(status));
}

void set_to_current_error(TSL_Status* status) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    c_api().TF_SetStatus(status, to_status_code(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    c_api().TF_SetStatus(status, PJRT_Error_Code_RESOURCE_EXHAUSTED, "No host memory");
  } catch (const std::exception& error) {
    c_api().TF_SetStatus(status, PJRT_Error_Code_INTERNAL, error.what());
  }
}

std::string take(Bytes* buffer) {
  if (!buffer) return "";
  std::string contents(std::string_view(buffer->data, buffer->size));
  c_api().TF_DeleteBuffer(buffer);
  return contents;
}

}  // namespace kermes::tensorflow
