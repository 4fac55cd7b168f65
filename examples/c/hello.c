// Multiplies a matrix by a vector through the PJRT C API, from dlopen to the printed result.
//
//     cc hello.c $(pkg-config --cflags --libs kermes) -o hello
//     ./hello [PATH/libkermes.so] [OPTION=VALUE ...]

#include <dlfcn.h>
#include <pjrt_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char source[] =
    "func.func @main(%a: tensor<2x3xf32>, %x: tensor<3xf32>) -> tensor<2xf32> {\n"
    "  %y = stablehlo.dot_general %a, %x, contracting_dims = [1] x [0]\n"
    "      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>\n"
    "  return %y : tensor<2xf32>\n"
    "}\n";

static const PJRT_Api* api;

// A call returns null, or an error that the caller must destroy.
static void check(PJRT_Error* error) {
  if (!error) return;
  PJRT_Error_Message_Args text = {.struct_size = PJRT_Error_Message_Args_STRUCT_SIZE,
                                  .error = error};
  api->PJRT_Error_Message(&text);
  fprintf(stderr, "hello: %.*s\n", (int)text.message_size, text.message);
  api->PJRT_Error_Destroy(&(PJRT_Error_Destroy_Args){
      .struct_size = PJRT_Error_Destroy_Args_STRUCT_SIZE, .error = error});
  exit(1);
}

// Each call takes one struct, which states its own size and also receives the results.
#define CALL(call, args, ...)                                               \
  call##_Args args = {.struct_size = call##_Args_STRUCT_SIZE, __VA_ARGS__}; \
  check(api->call(&args))

static void load_plugin(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const PJRT_Api* (*get_api)(void) = NULL;
  if (library) *(void**)&get_api = dlsym(library, "GetPjrtApi");
  if (!get_api) {
    fprintf(stderr, "hello: %s\n", dlerror());
    exit(1);
  }
  api = get_api();
  if (api->pjrt_api_version.major_version != PJRT_API_MAJOR) {
    fprintf(stderr, "hello: %s has another major version of the API\n", path);
    exit(1);
  }
  CALL(PJRT_Plugin_Initialize, initialize, .extension_start = NULL);
}

// Kermes takes any option's value as a string.
static PJRT_NamedValue read_option(const char* word) {
  const char* value = strchr(word, '=') + 1;
  return (PJRT_NamedValue){.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                           .name = word,
                           .name_size = (size_t)(value - word) - 1,
                           .type = PJRT_NamedValue_kString,
                           .string_value = value,
                           .value_size = strlen(value)};
}

// Devices and their descriptions belong to the client.
static PJRT_Device* first_device(PJRT_Client* client) {
  CALL(PJRT_Client_AddressableDevices, list, .client = client);
  PJRT_Device* device = list.addressable_devices[0];
  CALL(PJRT_Device_GetDescription, about, .device = device);
  CALL(PJRT_DeviceDescription_Kind, kind, .device_description = about.device_description);
  printf("device: %.*s\n", (int)kind.device_kind_size, kind.device_kind);
  return device;
}

// No compile options are needed for one device.
static PJRT_LoadedExecutable* compile(PJRT_Client* client) {
  PJRT_Program program = {.struct_size = PJRT_Program_STRUCT_SIZE,
                          .code = source,
                          .code_size = strlen(source),
                          .format = "mlir",
                          .format_size = strlen("mlir")};
  CALL(PJRT_Client_Compile, compiled, .client = client, .program = &program);
  return compiled.executable;
}

// An error in asynchronous work arrives here.
static void wait_for(PJRT_Event* event) {
  CALL(PJRT_Event_Await, await, .event = event);
  CALL(PJRT_Event_Destroy, destroy, .event = event);
}

static PJRT_Buffer* upload(PJRT_Client* client, PJRT_Device* device, const float* data,
                           const int64_t* dims, size_t rank) {
  CALL(PJRT_Client_BufferFromHostBuffer, copy, .client = client, .device = device, .data = data,
       .type = PJRT_Buffer_Type_F32, .dims = dims, .num_dims = rank,
       .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes);
  wait_for(copy.done_with_host_buffer);
  return copy.buffer;
}

// Returns at once: the result may be used before it is ready. There is a list for each device.
static PJRT_Buffer* run(PJRT_LoadedExecutable* executable, PJRT_Buffer* const* arguments,
                        size_t count) {
  PJRT_Buffer* result = NULL;
  PJRT_Buffer** results = &result;
  PJRT_ExecuteOptions options = {.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
  CALL(PJRT_LoadedExecutable_Execute, execute, .executable = executable, .options = &options,
       .num_devices = 1, .argument_lists = &arguments, .num_args = count, .output_lists = &results);
  return result;
}

static void download(PJRT_Buffer* buffer, float* data, size_t bytes) {
  CALL(PJRT_Buffer_ToHostBuffer, copy, .src = buffer, .dst = data, .dst_size = bytes);
  wait_for(copy.event);
}

int main(int argc, char** argv) {
  const char* plugin = "libkermes.so";
  PJRT_NamedValue options[argc];
  size_t option_count = 0;
  for (int i = 1; i < argc; ++i) {
    if (strchr(argv[i], '=')) {
      options[option_count++] = read_option(argv[i]);
    } else {
      plugin = argv[i];
    }
  }

  load_plugin(plugin);
  CALL(PJRT_Client_Create, created, .create_options = options, .num_options = option_count);
  PJRT_Client* client = created.client;
  PJRT_Device* device = first_device(client);
  PJRT_LoadedExecutable* executable = compile(client);

  const float a[] = {1, 2, 3, 4, 5, 6}, x[] = {1, 10, 100};
  float y[2];
  PJRT_Buffer* buffers[3] = {upload(client, device, a, (int64_t[]){2, 3}, 2),
                             upload(client, device, x, (int64_t[]){3}, 1)};
  buffers[2] = run(executable, buffers, 2);
  download(buffers[2], y, sizeof y);
  printf("result: %g %g\n", y[0], y[1]);

  for (int i = 0; i < 3; ++i) {
    CALL(PJRT_Buffer_Destroy, destroy, .buffer = buffers[i]);
  }
  CALL(PJRT_LoadedExecutable_Destroy, unload, .executable = executable);
  CALL(PJRT_Client_Destroy, close, .client = client);
  return 0;
}
