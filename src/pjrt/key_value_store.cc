#include "pjrt/key_value_store.h"

#include "pjrt/arguments.h"
#include "pjrt/error.h"

namespace kermes::pjrt {
namespace {

PJRT_Error* new_error(PJRT_Error_Code code, const char* message, size_t size) {
  return new ApiError{code, message ? std::string(message, size) : ""};
}

PJRT_CallbackError make_callers_error = new_error;  // The API takes this pointer's address.

void throw_if_failed(PJRT_Error* returned) {
  std::unique_ptr<ApiError> error(static_cast<ApiError*>(returned));
  if (!error) return;
  bool is_late = error->code == PJRT_Error_Code_DEADLINE_EXCEEDED;
  fail(is_late ? ErrorCode::DeadlineExceeded : ErrorCode::FailedPrecondition,
       "the key-value store says: ", error->message);
}

std::string take_value(const auto& args) {
  std::string value(text(args.value, args.value_size, "the key-value store's value"));
  if (args.value_deleter_callback) args.value_deleter_callback(args.value);
  return value;
}

}  // namespace

void CallersStore::require_callbacks() const {
  if (args_.kv_put_callback && args_.kv_get_callback) return;
  misuse("num_nodes is above 1, so the processes need kv_get_callback and kv_put_callback to find ",
         "each other. In JAX, call jax.distributed.initialize first");
}

void CallersStore::put(const std::string& key, const std::string& value) {
  require_callbacks();
  PJRT_KeyValuePutCallback_Args args{.struct_size = PJRT_KeyValuePutCallback_Args_STRUCT_SIZE,
                                     .key = key.data(),
                                     .key_size = key.size(),
                                     .value = value.data(),
                                     .value_size = value.size(),
                                     .callback_error = &make_callers_error,
                                     .user_arg = args_.kv_put_user_arg};
  throw_if_failed(args_.kv_put_callback(&args));
}

std::string CallersStore::get(const std::string& key, std::chrono::milliseconds longest_wait) {
  require_callbacks();
  PJRT_KeyValueGetCallback_Args args{.struct_size = PJRT_KeyValueGetCallback_Args_STRUCT_SIZE,
                                     .key = key.data(),
                                     .key_size = key.size(),
                                     .timeout_in_ms = static_cast<int>(longest_wait.count()),
                                     .callback_error = &make_callers_error,
                                     .user_arg = args_.kv_get_user_arg};
  throw_if_failed(args_.kv_get_callback(&args));
  return take_value(args);
}

bool CallersStore::has(const std::string& key) {
  require_callbacks();
  if (!pjrt::has(args_, &PJRT_Client_Create_Args::kv_try_get_user_arg)) return false;
  if (!args_.kv_try_get_callback) return false;
  PJRT_KeyValueTryGetCallback_Args args{.struct_size = PJRT_KeyValueTryGetCallback_Args_STRUCT_SIZE,
                                        .key = key.data(),
                                        .key_size = key.size(),
                                        .callback_error = &make_callers_error,
                                        .user_arg = args_.kv_try_get_user_arg};
  if (std::unique_ptr<ApiError>(static_cast<ApiError*>(args_.kv_try_get_callback(&args))))
    return false;
  take_value(args);
  return true;
}

}  // namespace kermes::pjrt
