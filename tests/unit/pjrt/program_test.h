// A client with a small program and the means to run it.
#pragma once

#include <functional>
#include <mutex>

#include "pjrt/c_client.h"

namespace kermes::pjrt {

using Ints = std::vector<int32_t>;

inline constexpr std::string_view kDouble = R"(
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %0 = stablehlo.add %x, %x : tensor<4xi32>
  return %0 : tensor<4xi32>
})";

inline PJRT_Program mlir(std::string_view code) {
  return {.code = const_cast<char*>(code.data()),
          .code_size = code.size(),
          .format = "mlir",
          .format_size = 4};
}

// What it makes lasts as long as the test.
class ProgramTest : public ClientTest {
 protected:
  static constexpr int64_t kFour = 4;

  void TearDown() override {
    for (auto& destroy : destructors) destroy();
    ClientTest::TearDown();
  }

  template <typename Args, typename Object>
  Object* keep(PJRT_Error* (*destroy)(Args*), Object* object) {
    std::lock_guard lock(mutex);
    destructors.emplace_back([=] { call(destroy, {0, nullptr, object}); });
    return object;
  }
  PJRT_Buffer* keep(PJRT_Buffer* buffer) { return keep(api().PJRT_Buffer_Destroy, buffer); }

  PJRT_LoadedExecutable* compile(std::string_view code) {
    PJRT_Program program = mlir(code);
    return keep(
        api().PJRT_LoadedExecutable_Destroy,
        call(api().PJRT_Client_Compile, {.client = client, .program = &program}).executable);
  }

  PJRT_Executable* describe(PJRT_LoadedExecutable* loaded) {
    auto args = call(api().PJRT_LoadedExecutable_GetExecutable, {.loaded_executable = loaded});
    return keep(api().PJRT_Executable_Destroy, args.executable);
  }

  static std::string serialize(PJRT_Executable* executable) {
    auto args = call(api().PJRT_Executable_Serialize, {.executable = executable});
    std::string bytes(args.serialized_bytes, args.serialized_bytes_size);
    args.serialized_executable_deleter(args.serialized_executable);
    return bytes;
  }

  PJRT_Client_BufferFromHostBuffer_Args upload_args(int id = 0) const {
    return {.client = client,
            .data = values.data(),
            .type = PJRT_Buffer_Type_S32,
            .dims = &kFour,
            .num_dims = 1,
            .device = device(id)};
  }

  PJRT_Buffer* upload(int id = 0) {
    auto args = call(api().PJRT_Client_BufferFromHostBuffer, upload_args(id));
    await(args.done_with_host_buffer);
    return keep(args.buffer);
  }

  static Ints download(PJRT_Buffer* buffer) {
    Ints got(4);
    await(call(api().PJRT_Buffer_ToHostBuffer, {.src = buffer, .dst = got.data(), .dst_size = 16})
              .event);
    return got;
  }

  // With no options and no event, and with no list if there is no argument.
  PJRT_Buffer* run(PJRT_LoadedExecutable* executable, PJRT_Buffer* argument,
                   PJRT_Device* where = nullptr) {
    PJRT_Buffer *result = nullptr, **results = &result, **arguments = &argument;
    call(api().PJRT_LoadedExecutable_Execute, {.executable = executable,
                                               .argument_lists = argument ? &arguments : nullptr,
                                               .num_devices = 1,
                                               .num_args = argument ? 1U : 0U,
                                               .output_lists = &results,
                                               .execute_device = where});
    return keep(result);
  }

  const Ints values = {1, 2, 3, 4}, doubled = {2, 4, 6, 8};
  std::mutex mutex;
  std::vector<std::function<void()>> destructors;
};

}  // namespace kermes::pjrt
