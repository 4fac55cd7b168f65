// A small client that knows the plugin only through dlopen and the C API.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <pjrt_c_api.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace kermes::pjrt {

inline const PJRT_Api& api() {
  static const PJRT_Api* table = [] {
    void* library = dlopen(KERMES_PLUGIN, RTLD_NOW);
    if (!library) throw std::runtime_error(dlerror());
    return reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"))();
  }();
  return *table;
}

struct Failure : std::runtime_error {
  Failure(PJRT_Error_Code code, const std::string& message) : runtime_error(message), code(code) {}
  PJRT_Error_Code code;
};

inline void check(PJRT_Error* error) {
  if (!error) return;
  PJRT_Error_Message_Args message{.struct_size = sizeof message, .error = error};
  PJRT_Error_GetCode_Args code{.struct_size = sizeof code, .error = error};
  PJRT_Error_Destroy_Args destroy{.struct_size = sizeof destroy, .error = error};
  api().PJRT_Error_Message(&message);
  EXPECT_EQ(api().PJRT_Error_GetCode(&code), nullptr);
  std::string text(message.message, message.message_size);
  api().PJRT_Error_Destroy(&destroy);
  throw Failure(code.code, text);
}

// Returns the arguments as the call left them, or throws its error.
template <typename Args>
Args call(PJRT_Error* (*entry)(Args*), std::type_identity_t<Args> args) {
  if (args.struct_size == 0) args.struct_size = sizeof(Args);
  check(entry(&args));
  return args;
}

inline testing::AssertionResult fails(auto action, PJRT_Error_Code code, const std::string& part) {
  try {
    action();
  } catch (const Failure& failure) {
    if (failure.code == code && std::string(failure.what()).find(part) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "code " << failure.code << ": " << failure.what();
  }
  return testing::AssertionFailure() << "it succeeded";
}

#define EXPECT_FAILS(statement, code, part) \
  EXPECT_TRUE(fails([&] { statement; }, PJRT_Error_Code_##code, part))

inline void await(PJRT_Event* event) {
  std::unique_ptr<PJRT_Event, void (*)(PJRT_Event*)> owner(
      event, [](PJRT_Event* event) { call(api().PJRT_Event_Destroy, {.event = event}); });
  call(api().PJRT_Event_Await, {.event = event});
}

inline PJRT_NamedValue option(std::string_view name, PJRT_NamedValue_Type type) {
  return {.name = name.data(), .name_size = name.size(), .type = type, .value_size = 1};
}

inline PJRT_NamedValue text_option(std::string_view name, const char* value) {
  PJRT_NamedValue named = option(name, PJRT_NamedValue_kString);
  named.string_value = value;
  named.value_size = std::strlen(value);
  return named;
}

inline PJRT_NamedValue integer_option(std::string_view name, int64_t value) {
  PJRT_NamedValue named = option(name, PJRT_NamedValue_kInt64);
  named.int64_value = value;
  return named;
}

inline PJRT_Client* create_client(const std::vector<PJRT_NamedValue>& options) {
  return call(api().PJRT_Client_Create,
              {.create_options = options.data(), .num_options = options.size()})
      .client;
}

inline const char* backend() {
  const char* chosen = std::getenv("KERMES_BACKEND");
  return chosen ? chosen : "host";
}

// A client with two devices: the host's, unless KERMES_BACKEND says otherwise.
class ClientTest : public testing::Test {
 protected:
  void TearDown() override { call(api().PJRT_Client_Destroy, {.client = client}); }

  PJRT_Device* device(int id) const {
    return call(api().PJRT_Client_LookupDevice, {.client = client, .id = id}).device;
  }

  PJRT_Client* client =
      create_client({text_option("backend", backend()), integer_option("host_devices", 2)});
};

}  // namespace kermes::pjrt
