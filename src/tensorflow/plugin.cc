// The adapter's entry points: for the loader, for TensorFlow, and for kermes/_tensorflow/.

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "pjrt/error.h"
#include "pjrt/padded_api.h"
#include "support/options.h"
#include "support/protobuf.h"
#include "tensorflow/c_api.h"
#include "tensorflow/checks.h"
#include "tensorflow/client.h"
#include "tensorflow/definition.h"
#include "tensorflow/fault.h"
#include "tensorflow/internals.h"
#include "tensorflow/placement.h"

#define KERMES_EXPORT extern "C" [[gnu::visibility("default")]]

namespace kermes::tensorflow {
namespace {

// The default device is of the type with the highest. TensorFlow's GPU has 210, and its CPU less.
constexpr int kPriority = 300;

PJRT_Buffer* copy_buffer(PJRT_Buffer* buffer, PJRT_Client*, TSL_Status* status) noexcept {
  try {
    return client->copy(buffer).release();
  } catch (...) {
    set_to_current_error(status);
    return nullptr;
  }
}

// Arrays have their usual shape on the device. The caller frees both, so this is a move.
void device_shape(void* shape, int, bool, int, void* on_device, TSL_Status*) {
  size_t bytes = internals::release().shape_bytes;
  std::memcpy(on_device, shape, bytes);
  std::memset(shape, 0, bytes);
}

thread_local bool is_withheld = false;  // From the sessions that this thread opens.

// TensorFlow picks the visible ones from these, but takes an empty choice to mean all.
int32_t count_devices(TSL_Status*) {
  return client->shows_any() && !is_withheld ? client->device_count() : 0;
}

// TensorFlow asks by ordinal, where PJRT expects the number of a card.
PJRT_Error* look_up_device(PJRT_Client_LookupAddressableDevice_Args* args) {
  args->addressable_device = client->device(args->local_hardware_id);
  return args->addressable_device ? nullptr
                                  : client->api().PJRT_Client_LookupAddressableDevice(args);
}

// TensorFlow compiles a function that has a collective for the whole group, but then runs it once
// for each member, and may wait for members that are in other processes.
PJRT_Error* compile(PJRT_Client_Compile_Args* args) {
  constexpr int kBuildOptions = 3, kReplicas = 4;  // From compile_options.proto.
  protobuf::Message options({args->compile_options, args->compile_options_size});
  if (options.message(kBuildOptions).integer(kReplicas) <= 1) {
    return client->api().PJRT_Client_Compile(args);
  }
  return new pjrt::ApiError{PJRT_Error_Code_UNIMPLEMENTED,
                            "On KERMES devices, a function with jit_compile=True cannot hold a "
                            "collective. Use the all_reduce or all_gather of "
                            "tf.distribute.get_replica_context(), outside that function"};
}

const PJRT_Api* pjrt_api() {
  static const pjrt::PaddedApi table{[] {
    PJRT_Api copy = client->api();
    copy.PJRT_Client_LookupAddressableDevice = look_up_device;
    copy.PJRT_Client_Compile = compile;
    copy.extension_start = nullptr;  // Tensors are row-major, and the loader serves the profiler.
    return copy;
  }()};
  return &table.api;
}

void start_python_side() {
  auto* is_running = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  if (!is_running || !is_running()) return;
  auto* lock = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Ensure"));
  auto* run = reinterpret_cast<int (*)(const char*)>(dlsym(RTLD_DEFAULT, "PyRun_SimpleString"));
  auto* unlock = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "PyGILState_Release"));
  int state = lock();
  run("__import__('kermes._tensorflow')._tensorflow.initialize()");  // It prints what it raises.
  unlock(state);
}

void start(void* adapter) {
  set_log_level(read_options().log);
  auto opened = std::make_unique<Client>();
  const char* backend = std::getenv("KERMES_BACKEND");
  bool is_requested = backend && *backend;
  if (!is_requested && opened->is_host()) return;

  internals::verify();
  opened->follow_determinism(internals::requires_determinism);
  client = opened.release();
  register_kernels();
  internals::register_device(adapter, kDeviceType, pjrt_api(), client->handle());
  start_python_side();
}

}  // namespace

KERMES_EXPORT void kermes_tensorflow_start(void* adapter) noexcept {
  // TensorFlow loads a plugin once for each path that leads to it, under a lock.
  static bool has_started = false;
  if (std::exchange(has_started, true)) return;
  try {
    start(adapter);
  } catch (const std::exception& error) {
    log(LogLevel::Warning, "TensorFlow runs without Kermes: ", error.what());
  }
}

// For the loader. Null if TensorFlow runs without Kermes.
KERMES_EXPORT const PJRT_Extension_Base* kermes_tensorflow_extensions() {
  return client ? client->api().extension_start : nullptr;
}

KERMES_EXPORT const PJRT_Api* GetPjrtApi() { return pjrt_api(); }

KERMES_EXPORT const PluginApi* TFNPD_InitPlugin(PluginParams* params, TSL_Status*) {
  params->device_type = kDeviceType;
  params->compilation_device = internals::kCompiler;
  params->priority = kPriority;
  params->is_pluggable_device = true;
  params->registers_on_demand_kernels = false;
  static constexpr PluginApi kApi{.struct_size = sizeof kApi,
                                  .copy_buffer = copy_buffer,
                                  .device_shape = device_shape,
                                  .count_devices = count_devices,
                                  .initialize = [](TSL_Status*) {}};
  return &kApi;
}

// Python checks the numbers of devices before it calls these.

KERMES_EXPORT size_t kermes_tensorflow_device_kind(int index, const char** kind) {
  std::string_view text = client->device_kind(index);
  *kind = text.data();
  return text.size();
}

KERMES_EXPORT void kermes_tensorflow_show(const int* indices, int count) {
  client->show({indices, indices + count});
}

KERMES_EXPORT void kermes_tensorflow_withhold(bool withholds) { is_withheld = withholds; }

KERMES_EXPORT void kermes_tensorflow_memory_use(int ordinal, MemoryUse* use) {
  *use = client->memory_use(ordinal);
}

KERMES_EXPORT void kermes_tensorflow_reset_peak_memory(int ordinal) {
  client->reset_peak_memory(ordinal);
}

KERMES_EXPORT void kermes_tensorflow_limit_memory(int index, int64_t bytes) {
  client->limit_memory(index, bytes);
}

// Of a serialised NodeDef.
KERMES_EXPORT int kermes_tensorflow_has_check(const char* node, int size) {
  return has_check(Node(std::string(node, size)));
}

// Gives TensorFlow's code for the error, and a message that lasts until this thread calls again.
KERMES_EXPORT int kermes_tensorflow_describe(const Fault* fault, const char** message) {
  thread_local Error error(ErrorCode::Internal, "");
  error = error_of(*fault).value_or(error);
  *message = error.what();
  return to_status_code(error.code());
}

}  // namespace kermes::tensorflow
