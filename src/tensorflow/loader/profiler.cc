// TensorFlow's pluggable profiler, served by the plugin's profiler extension. The structs are those
// of tensorflow/c/experimental/pluggable_profiler/pluggable_profiler.h.

#include <xla/pjrt/c/pjrt_c_api_profiler_extension.h>

#include <cstring>

#include "tensorflow/loader/loader.h"

namespace {

struct Profiler {
  size_t struct_size;
  void* ext;
  const char* device_type;
};

struct Functions {
  size_t struct_size;
  void* ext;
  void (*start)(const Profiler*, void* status);
  void (*stop)(const Profiler*, void* status);
  void (*collect)(const Profiler*, uint8_t* buffer, size_t* size, void* status);
};

struct Registration {
  size_t struct_size;
  void* ext;
  int32_t major, minor, patch;
  Profiler* profiler;
  Functions* functions;
  void (*destroy_profiler)(Profiler*);
  void (*destroy_functions)(Functions*);
};

// TensorFlow has one session at a time.
const PLUGIN_Profiler_Api* api = nullptr;
PLUGIN_Profiler* session = nullptr;

const PLUGIN_Profiler_Api* find_api() {
  auto* first = reinterpret_cast<const PJRT_Extension_Base* (*)()>(
      kermes::loader::from_adapter("kermes_tensorflow_extensions"));
  const PJRT_Extension_Base* extension = first ? first() : nullptr;
  while (extension && extension->type != PJRT_Extension_Type_Profiler) extension = extension->next;
  return extension ? reinterpret_cast<const PJRT_Profiler_Extension*>(extension)->profiler_api
                   : nullptr;
}

// The plugin's calls return no errors.
template <typename Args>
Args call(PLUGIN_Profiler_Error* (*function)(Args*)) {
  Args args{.struct_size = sizeof args, .profiler = session};
  function(&args);
  return args;
}

void start(const Profiler*, void*) {
  if (session) call(api->destroy);
  api = find_api();
  session = api ? call(api->create).profiler : nullptr;
  if (session) call(api->start);
}

void stop(const Profiler*, void*) {
  if (session) call(api->stop);
}

// Called once for the size, and again with room for the data.
void collect(const Profiler*, uint8_t* buffer, size_t* size, void*) {
  auto data = session ? call(api->collect_data) : PLUGIN_Profiler_CollectData_Args{};
  if (buffer && data.buffer && *size >= data.buffer_size_in_bytes)
    std::memcpy(buffer, data.buffer, data.buffer_size_in_bytes);
  *size = data.buffer_size_in_bytes;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void TF_InitProfiler(Registration* registration, void*) {
  *registration->profiler = {sizeof(Profiler), nullptr, "KERMES"};
  *registration->functions = {sizeof(Functions), nullptr, start, stop, collect};
  registration->destroy_profiler = [](Profiler*) {};
  registration->destroy_functions = [](Functions*) {};
}
