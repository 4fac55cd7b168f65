// Null, invalid, older and newer arguments, for every entry of the table.

#include <array>
#include <map>
#include <optional>
#include <set>

#include "pjrt/program_test.h"

namespace kermes::pjrt {
namespace {

// The arguments of any call, as a header far newer than the plugin's would declare them.
struct AnyArgs {
  size_t struct_size = sizeof(AnyArgs);
  void* extension_start = nullptr;
  void* subject = nullptr;
  std::array<uintptr_t, 48> rest{};
};

using Entry = PJRT_Error* (*)(AnyArgs*);

std::optional<Failure> failure_of(Entry entry, AnyArgs* args) {
  try {
    check(entry(args));
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure;
  }
}

// Each call that returns an error, by the name that it gives itself when it has no arguments.
std::map<std::string, Entry> all_calls() {
  std::map<std::string, Entry> calls;
  for (size_t at = offsetof(PJRT_Api, PJRT_Error_GetCode); at < sizeof(PJRT_Api);
       at += sizeof(Entry)) {
    Entry entry = nullptr;
    std::memcpy(static_cast<void*>(&entry), reinterpret_cast<const char*>(&api()) + at,
                sizeof entry);
    Failure failure = failure_of(entry, nullptr).value();
    std::string message = failure.what();
    EXPECT_EQ(failure.code, PJRT_Error_Code_INVALID_ARGUMENT) << message;
    EXPECT_TRUE(message.starts_with("PJRT_") && message.ends_with(": args is null")) << message;
    EXPECT_TRUE(calls.emplace(message.substr(5, message.find(':') - 5), entry).second) << message;
  }
  return calls;
}

TEST(EveryCall, RefusesAStructThatIsTooSmall) {
  for (const auto& [name, entry] : all_calls()) {
    AnyArgs args{.struct_size = sizeof(size_t)};
    EXPECT_FAILS(check(entry(&args)), INVALID_ARGUMENT, "struct_size is 8") << name;
  }
}

TEST(EveryCall, RefusesANullObject) {
  const std::set<std::string> without_one = {"Plugin_Initialize",
                                             "Plugin_Attributes",
                                             "Client_Create",
                                             "ExecuteContext_Create",
                                             "Event_Create",
                                             "TopologyDescription_Create",
                                             "TopologyDescription_Deserialize"};
  for (const auto& [name, entry] : all_calls()) {
    AnyArgs args;
    if (name.ends_with("_Destroy")) {
      std::optional<Failure> failure = failure_of(entry, &args);
      EXPECT_TRUE(!failure || failure->code == PJRT_Error_Code_UNIMPLEMENTED) << name;
    } else if (!without_one.contains(name)) {
      EXPECT_FAILS(check(entry(&args)), INVALID_ARGUMENT, " is null") << name;
    }
  }
  api().PJRT_Error_Destroy(nullptr);
  api().PJRT_Error_Message(nullptr);
  PJRT_Error_Message_Args message{.struct_size = sizeof message, .message_size = 1};
  api().PJRT_Error_Message(&message);
  EXPECT_EQ(message.message_size, 0);
}

class Arguments : public ProgramTest {
 protected:
  // Null for the calls whose objects only a callback gets, or that Kermes never makes.
  void* subject_of(std::string_view call_name) {
    std::string_view kind = call_name.substr(0, call_name.find('_'));
    if (kind == "Client" || call_name == "Executable_DeserializeAndLoad") return client;
    if (kind == "Buffer") return upload();
    if (kind == "LoadedExecutable") return compile(kDouble);
    if (kind == "Executable") return describe(compile(kDouble));
    if (kind == "Device") return device(0);
    if (kind == "DeviceDescription") {
      return call(api().PJRT_Device_GetDescription, {.device = device(0)}).device_description;
    }
    if (kind == "Memory") {
      return call(api().PJRT_Device_DefaultMemory, {.device = device(0)}).memory;
    }
    if (kind == "Event") {
      return keep(api().PJRT_Event_Destroy,
                  call(api().PJRT_Buffer_ReadyEvent, {.buffer = upload()}).event);
    }
    if (kind == "TopologyDescription" || kind == "Compile") {
      return call(api().PJRT_Client_TopologyDescription, {.client = client}).topology;
    }
    return nullptr;
  }
};

TEST_F(Arguments, AllButTheObjectAreNull) {
  const std::set<std::string> invalid = {"Buffer_CopyToDevice",
                                         "Buffer_CopyToMemory",
                                         "Buffer_DecreaseExternalReferenceCount",
                                         "Client_BufferFromHostBuffer",
                                         "Client_Compile",
                                         "Client_CreateUninitializedBuffer",
                                         "Client_CreateViewOfDeviceBuffer",
                                         "Client_DefaultDeviceAssignment",
                                         "Client_Load",
                                         "Compile",
                                         "Event_OnReady",
                                         "Event_Set",
                                         "Executable_DeserializeAndLoad",
                                         "Executable_OptimizedProgram",
                                         "LoadedExecutable_Execute",
                                         "TopologyDescription_Deserialize"};
  const std::set<std::string> unserved = {"Client_CreateAliasBuffer",
                                          "Client_CreateBuffersForAsyncHostToDevice",
                                          "Client_DmaMap",
                                          "Client_DmaUnmap",
                                          "Client_FulfillAliasBuffer",
                                          "Buffer_Bitcast",
                                          "Buffer_CopyRawToHostFuture",
                                          "Buffer_DonateWithControlDependency",
                                          "Client_CreateErrorBuffer",
                                          "Device_ClearMemoryStats",
                                          "Device_PoisonExecution",
                                          "TopologyDescription_MakeCanonicalShapeForMemorySpace"};
  // These succeed, and hand out something to destroy.
  const std::set<std::string> creators = {"Buffer_CopyRawToHost",
                                          "Buffer_ReadyEvent",
                                          "Executable_GetCompileOptions",
                                          "Executable_Serialize",
                                          "LoadedExecutable_GetDeviceAssignment",
                                          "LoadedExecutable_GetExecutable",
                                          "TopologyDescription_Serialize"};
  for (const auto& [name, entry] : all_calls()) {
    if (name.ends_with("_Destroy") || name.ends_with("_Create") || creators.contains(name))
      continue;
    AnyArgs args{.subject = subject_of(name)};
    if (!args.subject) continue;
    if (invalid.contains(name)) {
      EXPECT_FAILS(check(entry(&args)), INVALID_ARGUMENT, "") << name;
    } else if (unserved.contains(name)) {
      EXPECT_FAILS(check(entry(&args)), UNIMPLEMENTED, name);
    } else {
      EXPECT_NO_THROW(check(entry(&args))) << name;
    }
  }
}

#define EXPECT_NULL_LIST(name, entry, ...) \
  EXPECT_FAILS(call(api().entry, __VA_ARGS__), INVALID_ARGUMENT, name " is null, but its size")

TEST_F(Arguments, AListThatIsNotEmptyIsNull) {
  PJRT_NamedValue nameless{.name_size = 1}, empty = option("log", PJRT_NamedValue_kString);
  EXPECT_NULL_LIST("create_options", PJRT_Client_Create, {.num_options = 1});
  EXPECT_NULL_LIST("name", PJRT_Client_Create, {.create_options = &nameless, .num_options = 1});
  EXPECT_NULL_LIST("log", PJRT_Client_Create, {.create_options = &empty, .num_options = 1});
  EXPECT_NULL_LIST("topology_name", PJRT_TopologyDescription_Create, {.topology_name_size = 1});
  EXPECT_NULL_LIST("topology", PJRT_TopologyDescription_Deserialize,
                   {.serialized_topology_size = 1});

  PJRT_Program program = mlir(kDouble), no_format{.format_size = 1}, no_code = program;
  no_code.code = nullptr;
  EXPECT_NULL_LIST("format", PJRT_Client_Compile, {.client = client, .program = &no_format});
  EXPECT_NULL_LIST("code", PJRT_Client_Compile, {.client = client, .program = &no_code});
  EXPECT_NULL_LIST("compile_options", PJRT_Client_Compile,
                   {.client = client, .program = &program, .compile_options_size = 1});
  EXPECT_NULL_LIST("executable", PJRT_Executable_DeserializeAndLoad,
                   {.client = client, .serialized_executable_size = 1});
  EXPECT_NULL_LIST(
      "assignment", PJRT_Client_DefaultDeviceAssignment,
      {.client = client, .num_replicas = 1, .num_partitions = 1, .default_assignment_size = 1});
  EXPECT_NULL_LIST("dims", PJRT_Client_CreateViewOfDeviceBuffer,
                   {.client = client, .num_dims = 1, .device = device(0)});
  EXPECT_NULL_LIST("dims", PJRT_Client_CreateUninitializedBuffer,
                   {.client = client, .shape_num_dims = 1, .device = device(0)});
}

#define EXPECT_REFUSED(change, part)                         \
  {                                                          \
    auto args = valid;                                       \
    args.change;                                             \
    EXPECT_FAILS(call(entry, args), INVALID_ARGUMENT, part); \
  }

TEST_F(Arguments, OfAnUploadAreEachChecked) {
  auto* entry = api().PJRT_Client_BufferFromHostBuffer;
  const auto valid = upload_args();
  PJRT_Buffer_MemoryLayout no_order{.tiled = {.minor_to_major_size = 1}};
  PJRT_Buffer_MemoryLayout no_strides{.strides = {.num_byte_strides = 1},
                                      .type = PJRT_Buffer_MemoryLayout_Type_Strides};
  EXPECT_REFUSED(dims = nullptr, "dims is null");
  EXPECT_REFUSED(num_byte_strides = 1, "byte_strides is null");
  EXPECT_REFUSED(type = PJRT_Buffer_Type_INVALID, "no element type");
  EXPECT_REFUSED(device_layout = &no_order, "minor_to_major is null");
  EXPECT_REFUSED(device_layout = &no_strides, "byte_strides is null");
  EXPECT_REFUSED(client = keep(api().PJRT_Client_Destroy, create_client({})), "another client");
}

TEST_F(Arguments, OfARunAreEachChecked) {
  auto* entry = api().PJRT_LoadedExecutable_Execute;
  PJRT_Buffer *argument = upload(), *result = nullptr, *no_buffer = nullptr;
  PJRT_Buffer **arguments = &argument, **results = &result, **no_list = nullptr;
  PJRT_Buffer** no_buffers = &no_buffer;
  const PJRT_LoadedExecutable_Execute_Args valid{.executable = compile(kDouble),
                                                 .argument_lists = &arguments,
                                                 .num_devices = 1,
                                                 .num_args = 1,
                                                 .output_lists = &results};
  EXPECT_REFUSED(argument_lists = nullptr, "argument_lists is null");
  EXPECT_REFUSED(argument_lists = &no_list, "argument_lists[0] is null");
  EXPECT_REFUSED(argument_lists = &no_buffers, "argument 0 is null");
  EXPECT_REFUSED(output_lists = nullptr, "output_lists is null");
  EXPECT_REFUSED(output_lists = &no_list, "output_lists[0] is null");
  EXPECT_REFUSED(num_devices = 2, "for 2 devices");
  PJRT_Client* other = keep(api().PJRT_Client_Destroy, create_client({}));
  EXPECT_REFUSED(execute_device = call(api().PJRT_Client_LookupDevice, {.client = other}).device,
                 "another client");

  constexpr size_t kSize = sizeof(PJRT_ExecuteOptions);
  PJRT_RecvCallbackInfo no_function{}, *no_functions = &no_function;
  PJRT_ExecuteOptions no_size{}, no_sends{.struct_size = kSize, .num_send_ops = 1},
      no_receiver{.struct_size = kSize, .recv_callbacks = &no_functions, .num_recv_ops = 1},
      no_indices{.struct_size = kSize, .num_non_donatable_input_indices = 1};
  EXPECT_REFUSED(options = &no_size, "options->struct_size is 0");
  EXPECT_REFUSED(options = &no_sends, "send_callbacks is null");
  EXPECT_REFUSED(options = &no_receiver, "null function");
  EXPECT_REFUSED(options = &no_indices, "non_donatable_input_indices is null");
}

// Each size is that of version 0.54 of the header. What lies beyond it is not the plugin's.
TEST_F(Arguments, MayComeFromAnOlderHeader) {
  auto* const wild = reinterpret_cast<char*>(8);
  EXPECT_EQ(call(api().PJRT_Plugin_Attributes, {.struct_size = 24}).num_attributes, 3);
  keep(api().PJRT_Client_Destroy, call(api().PJRT_Client_Create, {.struct_size = 72}).client);

  PJRT_Executable* executable = describe(compile(kDouble));
  auto stats = call(api().PJRT_Executable_GetCompiledMemoryStats,
                    {.struct_size = 104, .executable = executable, .peak_memory_in_bytes = -1});
  EXPECT_EQ(stats.argument_size_in_bytes, 16);
  EXPECT_EQ(stats.peak_memory_in_bytes, -1);

  std::string bytes = serialize(executable);
  auto loaded = call(api().PJRT_Executable_DeserializeAndLoad,
                     {.struct_size = 48,
                      .client = client,
                      .serialized_executable = bytes.data(),
                      .serialized_executable_size = bytes.size(),
                      .overridden_serialized_compile_options = wild,
                      .overridden_serialized_compile_options_size = 1});
  alignas(16) static int32_t data[] = {1, 2, 3, 4};
  auto view = call(api().PJRT_Client_CreateViewOfDeviceBuffer,
                   {.struct_size = 104,
                    .client = client,
                    .device_buffer_ptr = data,
                    .dims = &kFour,
                    .num_dims = 1,
                    .element_type = PJRT_Buffer_Type_S32,
                    .device = device(0),
                    .memory = reinterpret_cast<PJRT_Memory*>(wild)});

  PJRT_ExecuteOptions options{.struct_size = 72, .call_location = wild};
  PJRT_Buffer *argument = keep(view.buffer), *result = nullptr;
  PJRT_Buffer **arguments = &argument, **results = &result;
  call(api().PJRT_LoadedExecutable_Execute,
       {.executable = keep(api().PJRT_LoadedExecutable_Destroy, loaded.loaded_executable),
        .options = &options,
        .argument_lists = &arguments,
        .num_devices = 1,
        .num_args = 1,
        .output_lists = &results});
  EXPECT_EQ(download(keep(result)), doubled);
}

}  // namespace
}  // namespace kermes::pjrt
