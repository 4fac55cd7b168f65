#include <cstring>

#include "pjrt/program_test.h"

namespace kermes::pjrt {
namespace {

TEST(Api, NoEntryIsNull) {
  ASSERT_EQ(api().struct_size, sizeof(PJRT_Api));
  for (size_t at = offsetof(PJRT_Api, PJRT_Error_Destroy); at < sizeof(PJRT_Api);
       at += sizeof(void*)) {
    void* entry = nullptr;
    std::memcpy(static_cast<void*>(&entry), reinterpret_cast<const char*>(&api()) + at,
                sizeof entry);
    EXPECT_NE(entry, nullptr) << "at offset " << at;
  }
}

TEST(Api, NewerEntriesAreNull) {
  const auto* end = reinterpret_cast<const char*>(&api() + 1);
  EXPECT_EQ(std::string(end, 4096), std::string(4096, '\0'));
}

TEST(Api, StatesItsStablehloVersion) {
  auto args = call(api().PJRT_Plugin_Attributes, {});
  ASSERT_EQ(args.num_attributes, 3);
  const PJRT_NamedValue& version = args.attributes[0];
  EXPECT_EQ(std::string(version.name, version.name_size), "stablehlo_current_version");
  ASSERT_EQ(version.value_size, 3);
  EXPECT_EQ(version.int64_array_value[0], 1);
}

TEST(Api, AnEventCarriesTheCallersError) {
  PJRT_Event* event = call(api().PJRT_Event_Create, {}).event;
  EXPECT_FALSE(call(api().PJRT_Event_IsReady, {.event = event}).is_ready);
  call(api().PJRT_Event_Set, {.event = event,
                              .error_code = PJRT_Error_Code_CANCELLED,
                              .error_message = "no",
                              .error_message_size = 2});
  PJRT_Event_Await_Args args{.struct_size = sizeof args, .event = event};
  PJRT_Error* error = api().PJRT_Event_Await(&args);
  EXPECT_EQ(error->vtable->get_code(error), PJRT_Error_Code_CANCELLED);
  error->vtable->destroy(error);
  call(api().PJRT_Event_Destroy, {.event = event});
}

// As a daemon thread's wait is, when closing a device at exit fails its run.
void exit_with_a_callback_pending(bool warns) {
  static PJRT_Event* event = call(api().PJRT_Event_Create, {}).event;
  call(api().PJRT_Event_OnReady,
       {.event = event, .callback = [](PJRT_Error*, void*) { _exit(3); }});
  std::atexit([] { call(api().PJRT_Event_Set, {.event = event}); });
  if (warns)
    reinterpret_cast<void (*)()>(dlsym(dlopen(KERMES_PLUGIN, RTLD_NOW), "kermes_before_exit"))();
  std::exit(0);
}

TEST(Api, AClientMayHaveItsCallbacksDroppedAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_a_callback_pending(false), testing::ExitedWithCode(3), "");
  EXPECT_EXIT(exit_with_a_callback_pending(true), testing::ExitedWithCode(0), "");
}

TEST(Api, RefusesBadOptions) {
  EXPECT_FAILS(create_client({text_option("colour", "red")}), INVALID_ARGUMENT, "colour");
  EXPECT_FAILS(create_client({integer_option("host_devices", 0)}), INVALID_ARGUMENT,
               "host_devices");
  EXPECT_FAILS(create_client({integer_option("num_nodes", 2)}), INVALID_ARGUMENT,
               "kv_get_callback");
}

TEST(Api, TakesEachTypeOfValue) {
  const int64_t cards[] = {0};
  PJRT_NamedValue share = option("memory_fraction", PJRT_NamedValue_kFloat);
  PJRT_NamedValue eager = option("preallocate", PJRT_NamedValue_kBool);
  PJRT_NamedValue visible = option("visible_devices", PJRT_NamedValue_kInt64List);
  share.float_value = 0.25;
  eager.bool_value = false;
  visible.int64_array_value = cards;
  PJRT_Client* client = create_client({text_option("platform_name", "cpu"), share, eager, visible,
                                       text_option("cpu_device_count", "3")});
  EXPECT_EQ(call(api().PJRT_Client_Devices, {.client = client}).num_devices, 3);
  call(api().PJRT_Client_Destroy, {.client = client});

  share.float_value = 1.1F;
  EXPECT_FAILS(create_client({share}), INVALID_ARGUMENT, "got '1.1', but it must be a number");
  EXPECT_FAILS(create_client({integer_option("dump_dir", 1)}), INVALID_ARGUMENT, "must be a path");
}

TEST_F(ClientTest, AssignsDevicesByDefault) {
  std::vector<int> ids = {-1, -1, -1};
  auto assign = [&](int replicas, int partitions, size_t room) {
    call(api().PJRT_Client_DefaultDeviceAssignment, {.client = client,
                                                     .num_replicas = replicas,
                                                     .num_partitions = partitions,
                                                     .default_assignment_size = room,
                                                     .default_assignment = ids.data()});
    return ids;
  };
  EXPECT_EQ(assign(1, 1, 3), (std::vector{0, -1, -1}));
  EXPECT_EQ(assign(2, 1, 2), (std::vector{0, 1, -1}));
  EXPECT_FAILS(assign(2, 1, 1), INVALID_ARGUMENT, "room for 1");
  EXPECT_FAILS(assign(1, 3, 3), INVALID_ARGUMENT, "2 device(s)");
  EXPECT_FAILS(assign(-1, -1, 3), INVALID_ARGUMENT, "-1 replica(s)");
}

TEST_F(ClientTest, ListsItsDevices) {
  auto listed = call(api().PJRT_Client_Devices, {.client = client});
  ASSERT_EQ(listed.num_devices, 2);
  EXPECT_EQ(listed.devices[1], device(1));
  EXPECT_FAILS(device(2), INVALID_ARGUMENT, "no device 2");
}

class CompileTest : public ClientTest {
 protected:
  void compile(std::string code, std::string_view format, std::string_view options = "") {
    PJRT_Program program{.code = code.data(),
                         .code_size = code.size(),
                         .format = format.data(),
                         .format_size = format.size()};
    call(api().PJRT_Client_Compile, {.client = client,
                                     .program = &program,
                                     .compile_options = options.data(),
                                     .compile_options_size = options.size()});
  }
};

TEST_F(CompileTest, RefusesWhatItCannotRead) {
  EXPECT_FAILS(compile("", "ptx"), UNIMPLEMENTED, "ptx");
  EXPECT_FAILS(compile("ML\xefR", "mlir"), INVALID_ARGUMENT, "");
  EXPECT_FAILS(compile("", "mlir", "\x1a\x7f"), INVALID_ARGUMENT, "protocol buffer");
}

// A client that does not link XLA leaves the variable to the plugin.
TEST_F(CompileTest, ReadsXlasFlagsFromTheEnvironment) {
  auto is_deterministic = [this](const char* flags) {
    setenv("XLA_FLAGS", flags, 1);
    PJRT_Program program = mlir(kDouble);
    auto* loaded =
        call(api().PJRT_Client_Compile, {.client = client, .program = &program}).executable;
    unsetenv("XLA_FLAGS");
    auto args = call(api().PJRT_LoadedExecutable_Fingerprint, {.executable = loaded});
    std::string fingerprint(args.executable_fingerprint, args.executable_fingerprint_size);
    call(api().PJRT_LoadedExecutable_Destroy, {.executable = loaded});
    return fingerprint.ends_with("deterministic");
  };
  EXPECT_FALSE(is_deterministic(""));
  EXPECT_TRUE(is_deterministic("--xla_other --xla_gpu_deterministic_ops"));
  EXPECT_TRUE(is_deterministic("--xla_gpu_exclude_nondeterministic_ops='true'"));
  EXPECT_FALSE(is_deterministic("--xla_gpu_deterministic_ops --xla_gpu_deterministic_ops=false"));
}

TEST_F(CompileTest, ReadsWhereTheProgramIsToRun) {
  // executable_build_options { num_partitions: 99 }
  EXPECT_FAILS(compile("", "mlir", "\x1a\x02\x28\x63"), INVALID_ARGUMENT,
               "99 partition(s), and there are only");
  // executable_build_options { device_assignment { computation_devices { replica_device_ids: 7 }}}
  EXPECT_FAILS(compile("", "mlir", "\x1a\x07\x4a\x05\x1a\x03\x0a\x01\x07"), INVALID_ARGUMENT,
               "no device 7");
}

}  // namespace
}  // namespace kermes::pjrt
