#include "tensorflow/client.h"

#include <dlfcn.h>

#include "tensorflow/c_api.h"
#include "tensorflow/shortcuts.h"
#include "tensorflow/suspects.h"

namespace kermes::tensorflow {
namespace {

void* load_library() {
  Dl_info adapter;
  KERMES_CHECK(dladdr(reinterpret_cast<void*>(load_library), &adapter) != 0);
  std::string_view path = adapter.dli_fname;
  return dlopen(cat(path.substr(0, path.rfind('/')), "/libkermes.so").c_str(), RTLD_NOW);
}

template <typename Function>
Function* entry_point(const char* name) {
  void* library = load_library();
  void* found = library ? dlsym(library, name) : nullptr;
  if (!found) fail(ErrorCode::FailedPrecondition, dlerror(), ". Reinstall Kermes");
  return reinterpret_cast<Function*>(found);
}

// Calls `function`, which cannot fail, and returns the arguments as it has left them.
template <typename Outcome, typename Args>
Args call_infallible(Outcome (*function)(Args*), std::type_identity_t<Args> args) {
  args.struct_size = sizeof args;
  function(&args);
  return args;
}

}  // namespace

void BufferDeleter::operator()(PJRT_Buffer* buffer) const {
  call_infallible(client->api().PJRT_Buffer_Destroy, {.buffer = buffer});
}

template <typename Args>
Args Client::call(PJRT_Error* (*function)(Args*), std::type_identity_t<Args> args) const {
  args.struct_size = sizeof args;
  PJRT_Error* error = function(&args);
  if (!error) return args;
  auto text = call_infallible(api_.PJRT_Error_Message, {.error = error});
  std::string message(text.message, text.message_size);
  int code = call_infallible(api_.PJRT_Error_GetCode, {.error = error}).code;
  call_infallible(api_.PJRT_Error_Destroy, {.error = error});
  fail(from_status_code(code), message);
}

Client::Client()
    : api_(suspects::track(shortcuts::watch(*entry_point<const PJRT_Api*()>("GetPjrtApi")()))),
      handle_(call(api_.PJRT_Client_Create, {}).client) {
  auto found = call(api_.PJRT_Client_Devices, {.client = handle_});
  shown_ = devices_ = {found.devices, found.devices + found.num_devices};
}

Client::~Client() { call_infallible(api_.PJRT_Client_Destroy, {.client = handle_}); }

void Client::follow_determinism(bool (*is_asked_for)()) {
  entry_point<void(PJRT_Client*, bool (*)())>("kermes_follow_determinism")(handle_, is_asked_for);
}

std::string_view Client::device_kind(int index) const {
  auto* description =
      call(api_.PJRT_Device_GetDescription, {.device = devices_.at(index)}).device_description;
  auto kind = call(api_.PJRT_DeviceDescription_Kind, {.device_description = description});
  return {kind.device_kind, kind.device_kind_size};
}

void Client::show(std::span<const int> indices) {
  shown_.clear();
  for (int index : indices) shown_.push_back(devices_.at(index));
}

PJRT_Device* Client::device(int ordinal) const {
  return 0 <= ordinal && ordinal < std::ssize(shown_) ? shown_[ordinal] : nullptr;
}

MemoryUse Client::memory_use(int ordinal) const {
  auto stats = call(api_.PJRT_Device_MemoryStats, {.device = shown_.at(ordinal)});
  return {stats.bytes_in_use, stats.peak_bytes_in_use};
}

void Client::reset_peak_memory(int ordinal) const {
  entry_point<void(PJRT_Device*)>("kermes_reset_peak_memory")(shown_.at(ordinal));
}

void Client::limit_memory(int index, int64_t bytes) const {
  entry_point<void(PJRT_Device*, int64_t)>("kermes_limit_memory")(devices_.at(index), bytes);
}

void Client::await(PJRT_Event* event) const {
  auto destroy = [this](PJRT_Event* done) {
    call_infallible(api_.PJRT_Event_Destroy, {.event = done});
  };
  std::unique_ptr<PJRT_Event, decltype(destroy)> owner(event, destroy);
  call(api_.PJRT_Event_Await, {.event = event});
}

Buffer Client::upload(int ordinal, const Type& type, const void* data) const {
  auto uploaded = call(api_.PJRT_Client_BufferFromHostBuffer,
                       {.client = handle_,
                        .data = data,
                        .type = info(type.element).pjrt,
                        .dims = type.dims.data(),
                        .num_dims = type.dims.size(),
                        .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
                        .device = shown_.at(ordinal)});
  Buffer buffer(uploaded.buffer);
  await(uploaded.done_with_host_buffer);
  return buffer;
}

void Client::download(PJRT_Buffer* buffer, std::span<std::byte> to) const {
  await(
      call(api_.PJRT_Buffer_ToHostBuffer, {.src = buffer, .dst = to.data(), .dst_size = to.size()})
          .event);
}

Buffer Client::copy(PJRT_Buffer* buffer) const {
  PJRT_Memory* memory = call(api_.PJRT_Buffer_Memory, {.buffer = buffer}).memory;
  return Buffer(
      call(api_.PJRT_Buffer_CopyToMemory, {.buffer = buffer, .dst_memory = memory}).dst_buffer);
}

Buffer Client::concatenate(std::span<const pjrt::Piece> pieces, const Dims& dims) const {
  static auto* const function =
      entry_point<PJRT_Error*(pjrt::ConcatenateArgs*)>("kermes_concatenate");
  Buffer result(call(function, {.pieces = pieces, .dims = dims}).result);
  for (const pjrt::Piece& piece : pieces) suspects::inherit(result.get(), piece.buffer);
  return result;
}

PJRT_LoadedExecutable* Client::compile(const std::string& program) {
  std::lock_guard lock(mutex_);
  PJRT_LoadedExecutable*& executable = executables_[program];
  if (executable) return executable;
  constexpr std::string_view kFormat = "mlir";
  PJRT_Program source{.struct_size = sizeof source,
                      .code = const_cast<char*>(program.data()),
                      .code_size = program.size(),
                      .format = kFormat.data(),
                      .format_size = kFormat.size()};
  executable = call(api_.PJRT_Client_Compile, {.client = handle_, .program = &source}).executable;
  return executable;
}

Dims Client::dims_of(PJRT_Buffer* buffer) const {
  auto found = call(api_.PJRT_Buffer_Dimensions, {.buffer = buffer});
  return {found.dims, found.dims + found.num_dims};
}

size_t Client::count_results(PJRT_LoadedExecutable* executable) const {
  PJRT_Executable* described =
      call(api_.PJRT_LoadedExecutable_GetExecutable, {.loaded_executable = executable}).executable;
  size_t count = call(api_.PJRT_Executable_NumOutputs, {.executable = described}).num_outputs;
  call(api_.PJRT_Executable_Destroy, {.executable = described});
  return count;
}

std::vector<Buffer> Client::execute(int ordinal, PJRT_LoadedExecutable* executable,
                                    std::span<PJRT_Buffer* const> arguments, size_t results,
                                    std::span<const int64_t> kept) const {
  PJRT_ExecuteOptions options{.struct_size = sizeof options,
                              .non_donatable_input_indices = kept.data(),
                              .num_non_donatable_input_indices = kept.size()};
  std::vector<PJRT_Buffer*> made(results);
  PJRT_Buffer* const* argument_list = arguments.data();
  PJRT_Buffer** result_list = made.data();
  call(api_.PJRT_LoadedExecutable_Execute, {.executable = executable,
                                            .options = &options,
                                            .argument_lists = &argument_list,
                                            .num_devices = 1,
                                            .num_args = arguments.size(),
                                            .output_lists = &result_list,
                                            .execute_device = shown_.at(ordinal)});
  return {made.begin(), made.end()};
}

}  // namespace kermes::tensorflow
