// What clients other than JAX do with programs. These also run on two simulated cards.

#include <fstream>
#include <future>

#include "pjrt/program_test.h"

namespace kermes::pjrt {
namespace {

constexpr std::string_view kConstant = R"(
func.func @main() -> tensor<4xi32> {
  %0 = stablehlo.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  return %0 : tensor<4xi32>
})";

constexpr std::string_view kDoubleInPlace = R"(
func.func @main(%x: tensor<4xi32> {tf.aliasing_output = 0 : i32}) -> tensor<4xi32> {
  %0 = stablehlo.add %x, %x : tensor<4xi32>
  return %0 : tensor<4xi32>
})";

char* address_of(PJRT_Buffer* buffer) {
  await(call(api().PJRT_Buffer_ReadyEvent, {.buffer = buffer}).event);
  return reinterpret_cast<char*>(
      call(api().PJRT_Buffer_UnsafePointer, {.buffer = buffer}).buffer_pointer);
}

std::vector<std::string> kinds(const PJRT_TopologyDescription* topology) {
  auto all = call(api().PJRT_TopologyDescription_GetDeviceDescriptions, {.topology = topology});
  std::vector<std::string> names;
  for (size_t i = 0; i < all.num_descriptions; ++i) {
    auto args =
        call(api().PJRT_DeviceDescription_Kind, {.device_description = all.descriptions[i]});
    names.emplace_back(args.device_kind, args.device_kind_size);
  }
  return names;
}

PJRT_TopologyDescription* create_topology(std::string_view name) {
  return call(api().PJRT_TopologyDescription_Create,
              {.topology_name = name.data(), .topology_name_size = name.size()})
      .topology;
}

TEST_F(ProgramTest, NeedsNoListsThatWouldBeEmpty) {
  EXPECT_EQ(download(run(compile(kConstant), nullptr)), values);
  PJRT_Event* done = nullptr;
  call(api().PJRT_LoadedExecutable_Execute, {.executable = compile("func.func @main() { return }"),
                                             .num_devices = 1,
                                             .device_complete_events = &done});
  await(done);
}

TEST_F(ProgramTest, RunsOnTheDeviceThatIsNamed) {
  PJRT_LoadedExecutable* program = compile(kDouble);
  PJRT_Buffer* first = run(program, upload(0));
  auto copy = call(api().PJRT_Buffer_CopyToDevice, {.buffer = first, .dst_device = device(1)});
  PJRT_Buffer* second = run(program, keep(copy.dst_buffer), device(1));
  EXPECT_EQ(call(api().PJRT_Buffer_Device, {.buffer = second}).device, device(1));
  EXPECT_EQ(download(second), (Ints{4, 8, 12, 16}));
  EXPECT_FAILS(run(program, first, device(1)), INVALID_ARGUMENT, "argument 0 is on device 0");
}

TEST_F(ProgramTest, LoadsWhatAnEarlierReleaseStoredUnlessItIsDamaged) {
  std::ifstream file(KERMES_STORED "/v1.executable", std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  auto load = [&] {
    auto args = call(api().PJRT_Executable_DeserializeAndLoad,
                     {.client = client,
                      .serialized_executable = bytes.data(),
                      .serialized_executable_size = bytes.size()});
    return keep(api().PJRT_LoadedExecutable_Destroy, args.loaded_executable);
  };
  EXPECT_EQ(download(run(load(), upload())), doubled);
  bytes.replace(bytes.find("stablehlo.add"), 13, "stablehlo.and");
  EXPECT_FAILS(load(), INVALID_ARGUMENT, "checksum is wrong");
}

TEST_F(ProgramTest, ReadsAViewButNeverWritesIt) {
  PJRT_Buffer* owner = upload();
  std::promise<void*> given_back;
  PJRT_Client_CreateViewOfDeviceBuffer_Args args{
      .client = client,
      .device_buffer_ptr = address_of(owner),
      .dims = &kFour,
      .num_dims = 1,
      .element_type = PJRT_Buffer_Type_S32,
      .device = device(0),
      .on_delete_callback =
          [](void* address, void* promise) {
            static_cast<decltype(&given_back)>(promise)->set_value(address);
          },
      .on_delete_callback_arg = &given_back};
  PJRT_Buffer* view = keep(call(api().PJRT_Client_CreateViewOfDeviceBuffer, args).buffer);
  std::future<void*> returned = given_back.get_future();
  EXPECT_EQ(address_of(view), address_of(owner));
  EXPECT_EQ(download(run(compile(kDouble), view)), doubled);
  EXPECT_EQ(returned.wait_for(std::chrono::seconds(0)), std::future_status::timeout);

  EXPECT_EQ(download(run(compile(kDoubleInPlace), view)), doubled);
  EXPECT_EQ(returned.get(), address_of(owner));
  EXPECT_EQ(download(owner), values);

  args.device_buffer_ptr = address_of(owner) + 4;
  EXPECT_FAILS(call(api().PJRT_Client_CreateViewOfDeviceBuffer, args), INVALID_ARGUMENT,
               "multiple of 16");
  args.stream = 1;
  EXPECT_FAILS(call(api().PJRT_Client_CreateViewOfDeviceBuffer, args), UNIMPLEMENTED, "stream");
}

TEST_F(ProgramTest, ReadsPartOfABuffer) {
  PJRT_Buffer* result = run(compile(kDouble), upload());
  Ints got(2);
  auto read = [&](int64_t offset, int64_t bytes) {
    await(call(api().PJRT_Buffer_CopyRawToHost,
               {.buffer = result, .dst = got.data(), .offset = offset, .transfer_size = bytes})
              .event);
  };
  read(4, 8);
  read(16, 0);
  EXPECT_EQ(got, (Ints{4, 6}));
  EXPECT_FAILS(read(12, 8), INVALID_ARGUMENT, "not within");
  EXPECT_FAILS(read(-4, 8), INVALID_ARGUMENT, "not within");
}

TEST_F(ProgramTest, CountsAnUninitializedBuffersMemory) {
  const int64_t size = 1024;
  auto args =
      call(api().PJRT_Client_CreateUninitializedBuffer, {.client = client,
                                                         .shape_dims = &size,
                                                         .shape_num_dims = 1,
                                                         .shape_element_type = PJRT_Buffer_Type_F32,
                                                         .device = device(1)});
  EXPECT_NE(address_of(keep(args.buffer)), nullptr);
  EXPECT_EQ(call(api().PJRT_Device_MemoryStats, {.device = device(0)}).bytes_in_use, 0);
  EXPECT_EQ(call(api().PJRT_Device_MemoryStats, {.device = device(1)}).bytes_in_use, 4096);
}

TEST_F(ProgramTest, IsDoneOnReturnIfNotAsynchronous) {
  call(api().PJRT_Client_Destroy, {.client = client});
  client = create_client({text_option("backend", backend()), text_option("asynchronous", "0")});
  PJRT_Buffer* result = run(compile(kDouble), upload());
  PJRT_Event* ready = call(api().PJRT_Buffer_ReadyEvent, {.buffer = result}).event;
  EXPECT_TRUE(call(api().PJRT_Event_IsReady, {.event = ready}).is_ready);
  await(ready);
}

// As a garbage collector may.
TEST_F(ProgramTest, LetsTheClientBeDestroyedFirst) {
  run(compile(kDouble), upload());
  call(api().PJRT_Client_Destroy, {.client = std::exchange(client, nullptr)});
}

TEST_F(ProgramTest, LoadsWhatWasCompiledForATopologyOfItsKind) {
  auto compile_for = [&](const PJRT_TopologyDescription* topology) {
    PJRT_Program program = mlir(kDouble);
    auto args = call(api().PJRT_Compile, {.topology = topology, .program = &program});
    return serialize(keep(api().PJRT_Executable_Destroy, args.executable));
  };
  auto load = [&](const std::string& bytes) {
    auto args = call(api().PJRT_Executable_DeserializeAndLoad,
                     {.client = client,
                      .serialized_executable = bytes.data(),
                      .serialized_executable_size = bytes.size()});
    return keep(api().PJRT_LoadedExecutable_Destroy, args.loaded_executable);
  };
  auto named = [&](const std::string& name) {
    return keep(api().PJRT_TopologyDescription_Destroy, create_topology(name));
  };
  auto* own = call(api().PJRT_Client_TopologyDescription, {.client = client}).topology;
  ASSERT_EQ(kinds(own).size(), 2);
  std::string target = kinds(own)[0].substr(0, kinds(own)[0].find(' '));
  EXPECT_EQ(download(run(load(compile_for(own)), upload())), doubled);
  EXPECT_EQ(download(run(load(compile_for(named(target))), upload())), doubled);
  EXPECT_FAILS(load(compile_for(named("gfx942"))), INVALID_ARGUMENT, "it is for gfx942");
}

TEST(Topology, IsNamedAsTheSimulatorsCardsAreAndSurvivesAsBytes) {
  PJRT_TopologyDescription* topology = create_topology("gfx942:2,gfx1100");
  auto bytes = call(api().PJRT_TopologyDescription_Serialize, {.topology = topology});
  auto again = call(api().PJRT_TopologyDescription_Deserialize,
                    {.serialized_topology = bytes.serialized_bytes,
                     .serialized_topology_size = bytes.serialized_bytes_size});
  bytes.serialized_topology_deleter(bytes.serialized_topology);
  for (PJRT_TopologyDescription* each : {topology, again.topology}) {
    EXPECT_EQ(kinds(each), (std::vector<std::string>{"gfx942", "gfx942", "gfx1100"}));
    call(api().PJRT_TopologyDescription_Destroy, {.topology = each});
  }
  EXPECT_FAILS(create_topology("v5e"), INVALID_ARGUMENT, "gfx1100");
  for (const char* name : {"host:", "host:0", "host:2x2", "host:99999999999"}) {
    EXPECT_FAILS(create_topology(name), INVALID_ARGUMENT, "the count");
  }
}

}  // namespace
}  // namespace kermes::pjrt
