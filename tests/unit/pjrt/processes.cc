// Two clients that take each other for another process.
#include <condition_variable>
#include <future>
#include <map>
#include <utility>

#include "pjrt/program_test.h"
#include "thread_states.h"

namespace kermes::pjrt {
namespace {

constexpr std::string_view kSum = R"(
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %0 = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %1 = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %1 : tensor<i32>
  }) {replica_groups = dense<[[0, 1, 2]]> : tensor<1x3xi64>} : (tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
})";

// It has no try-get callback, like a caller's with an old header.
struct Store {
  static PJRT_Error* put(PJRT_KeyValuePutCallback_Args* args) {
    auto& store = *static_cast<Store*>(args->user_arg);
    std::lock_guard lock(store.mutex);
    store.values[{args->key, args->key_size}] = {args->value, args->value_size};
    store.changed.notify_all();
    return nullptr;
  }

  static PJRT_Error* get(PJRT_KeyValueGetCallback_Args* args) {
    auto& store = *static_cast<Store*>(args->user_arg);
    std::string key(args->key, args->key_size);
    std::unique_lock lock(store.mutex);
    store.changed.wait(lock, [&] { return store.values.contains(key) || !store.waits; });
    if (!store.values.contains(key)) {
      return (*args->callback_error)(PJRT_Error_Code_DEADLINE_EXCEEDED, "too late", 8);
    }
    args->value = store.values[key].data();
    args->value_size = store.values[key].size();
    args->value_deleter_callback = [](char* /*value*/) {};
    return nullptr;
  }

  PJRT_Client* join(int process) {
    const std::vector options = {text_option("backend", "host"), integer_option("num_nodes", 2),
                                 integer_option("node_id", process),
                                 integer_option("host_devices", process + 1)};
    return call(api().PJRT_Client_Create, {.create_options = options.data(),
                                           .num_options = options.size(),
                                           .kv_get_callback = get,
                                           .kv_get_user_arg = this,
                                           .kv_put_callback = put,
                                           .kv_put_user_arg = this})
        .client;
  }

  bool waits = true;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, std::string> values;
};

// `client` is process 1, with devices 1 and 2.
class ProcessesTest : public ProgramTest {
 protected:
  void SetUp() override {
    call(api().PJRT_Client_Destroy, {.client = client});
    auto joining = std::async(std::launch::async, [this] { return store.join(0); });
    client = store.join(1);
    other = joining.get();
  }

  void TearDown() override {
    call(api().PJRT_Client_Destroy, {.client = other});
    ProgramTest::TearDown();
  }

  // Starts a sum of `values` over all three devices, and leaves nothing of it but the event.
  PJRT_Event* start_sum(PJRT_Client* on) {
    constexpr std::string_view kThreeReplicas = "\x1a\x02\x20\x03";
    PJRT_Program program = mlir(kSum);
    auto* sum = call(api().PJRT_Client_Compile, {.client = on,
                                                 .program = &program,
                                                 .compile_options = kThreeReplicas.data(),
                                                 .compile_options_size = kThreeReplicas.size()})
                    .executable;
    auto own = call(api().PJRT_Client_AddressableDevices, {.client = on});
    const size_t count = own.num_addressable_devices;
    PJRT_Buffer *inputs[2] = {}, *outputs[2] = {};
    for (size_t i = 0; i < count; ++i) {
      auto args = upload_args();
      args.client = on;
      args.device = own.addressable_devices[i];
      args = call(api().PJRT_Client_BufferFromHostBuffer, args);
      await(args.done_with_host_buffer);
      inputs[i] = args.buffer;
    }
    PJRT_Buffer* const* input_lists[] = {&inputs[0], &inputs[1]};
    PJRT_Buffer** output_lists[] = {&outputs[0], &outputs[1]};
    PJRT_Event* done[2] = {};
    call(api().PJRT_LoadedExecutable_Execute, {.executable = sum,
                                               .argument_lists = input_lists,
                                               .num_devices = count,
                                               .num_args = 1,
                                               .output_lists = output_lists,
                                               .device_complete_events = done});
    for (PJRT_Buffer* buffer : {inputs[0], inputs[1], outputs[0], outputs[1]}) {
      call(api().PJRT_Buffer_Destroy, {.buffer = buffer});
    }
    call(api().PJRT_Event_Destroy, {.event = done[1]});
    call(api().PJRT_LoadedExecutable_Destroy, {.executable = sum});
    return done[0];
  }

  static int process_of(PJRT_DeviceDescription* description) {
    return call(api().PJRT_DeviceDescription_ProcessIndex, {.device_description = description})
        .process_index;
  }

  Store store;
  PJRT_Client* other = nullptr;
};

TEST_F(ProcessesTest, ListsEveryDeviceAndItsOwnApart) {
  EXPECT_EQ(call(api().PJRT_Client_ProcessIndex, {.client = client}).process_index, 1);
  ASSERT_EQ(call(api().PJRT_Client_Devices, {.client = client}).num_devices, 3);
  auto own = call(api().PJRT_Client_AddressableDevices, {.client = client});
  ASSERT_EQ(own.num_addressable_devices, 2);
  EXPECT_EQ(own.addressable_devices[0], device(1));
  auto first = call(api().PJRT_Client_LookupAddressableDevice, {.client = client});
  EXPECT_EQ(first.addressable_device, device(1));
  for (int id : {0, 1, 2}) {
    auto described = call(api().PJRT_Device_GetDescription, {.device = device(id)});
    EXPECT_EQ(process_of(described.device_description), id > 0);
    EXPECT_EQ(call(api().PJRT_Device_IsAddressable, {.device = device(id)}).is_addressable, id > 0);
    EXPECT_EQ(call(api().PJRT_Device_LocalHardwareId, {.device = device(id)}).local_hardware_id,
              id - 1);
  }
}

TEST_F(ProcessesTest, AStoredTopologyKeepsTheProcesses) {
  auto* topology = call(api().PJRT_Client_TopologyDescription, {.client = client}).topology;
  auto stored = call(api().PJRT_TopologyDescription_Serialize, {.topology = topology});
  topology = keep(api().PJRT_TopologyDescription_Destroy,
                  call(api().PJRT_TopologyDescription_Deserialize,
                       {.serialized_topology = stored.serialized_bytes,
                        .serialized_topology_size = stored.serialized_bytes_size})
                      .topology);
  stored.serialized_topology_deleter(stored.serialized_topology);
  auto all = call(api().PJRT_TopologyDescription_GetDeviceDescriptions, {.topology = topology});
  ASSERT_EQ(all.num_descriptions, 3);
  for (int id : {0, 1, 2}) EXPECT_EQ(process_of(all.descriptions[id]), id > 0);
}

TEST_F(ProcessesTest, RefusesToUseAnotherProcesssDevice) {
  const char* why = "kermes:0 is not addressable: only process 0";
  PJRT_Device* remote = device(0);
  EXPECT_EQ(call(api().PJRT_Device_AddressableMemories, {.device = remote}).num_memories, 0);
  EXPECT_FAILS(call(api().PJRT_Device_DefaultMemory, {.device = remote}), INVALID_ARGUMENT, why);
  EXPECT_FAILS(call(api().PJRT_Device_MemoryStats, {.device = remote}), INVALID_ARGUMENT, why);
  EXPECT_FAILS(call(api().PJRT_Client_BufferFromHostBuffer, upload_args(0)), INVALID_ARGUMENT, why);

  auto uploaded = call(api().PJRT_Client_BufferFromHostBuffer, upload_args(1));
  await(uploaded.done_with_host_buffer);
  PJRT_Buffer* buffer = keep(uploaded.buffer);
  EXPECT_FAILS(call(api().PJRT_Buffer_CopyToDevice, {.buffer = buffer, .dst_device = remote}),
               INVALID_ARGUMENT, why);

  // A program that is assigned no device is for this process's first.
  PJRT_LoadedExecutable* program = compile(kDouble);
  auto on = call(api().PJRT_LoadedExecutable_AddressableDevices, {.executable = program});
  EXPECT_EQ(on.addressable_devices[0], device(1));
  EXPECT_FAILS(call(api().PJRT_LoadedExecutable_Execute,
                    {.executable = program, .num_devices = 1, .execute_device = remote}),
               INVALID_ARGUMENT, why);
}

TEST_F(ProcessesTest, AClientThatIsDestroyedFinishesItsPartFirst) {
  PJRT_Event* early = start_sum(other);
  auto destroying = std::async(std::launch::async, [gone = std::exchange(other, nullptr)] {
    call(api().PJRT_Client_Destroy, {.client = gone});
  });
  wait_until_others_are_blocked();
  EXPECT_EQ(destroying.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  await(start_sum(client));
  await(early);
}

TEST(Processes, NamesOneThatNeverStarts) {
  Store store{.waits = false};
  EXPECT_FAILS(store.join(0), DEADLINE_EXCEEDED,
               "process 1 has not started Kermes: the key-value store says: too late");
}

}  // namespace
}  // namespace kermes::pjrt
