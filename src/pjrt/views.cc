// The calls that reach memory as it is: buffers that no transfer fills, and reads of bare bytes.

#include <numeric>

#include "kernel/kernel.h"
#include "pjrt/api.h"
#include "pjrt/buffer.h"
#include "pjrt/client.h"
#include "pjrt/event.h"
#include "pjrt/strides.h"
#include "pjrt/types.h"
#include "runtime/stream.h"

namespace kermes::pjrt {
namespace {

runtime::Buffer borrow(runtime::Device& device, void* address, int64_t bytes,
                       runtime::Event given_back = runtime::Event::pending()) {
  return {std::make_shared<runtime::Memory>(device.shared_from_this(), address, bytes,
                                            std::move(given_back))};
}

// What kernels assume of each argument.
int64_t alignment_of(const ir::Type& type) {
  return type.size() == 0 ? 1 : std::gcd(type.bytes(), kernel::kArrayAlignment);
}

void create_view(PJRT_Client_CreateViewOfDeviceBuffer_Args& args) {
  using Args = PJRT_Client_CreateViewOfDeviceBuffer_Args;
  Memory& memory =
      args.client->destination(has(args, &Args::memory) ? args.memory : nullptr, args.device);
  auto type = std::make_shared<const ir::Type>(
      array_type(args.element_type, list(args.dims, args.num_dims, "dims")));
  require_row_major(*type, args.layout);
  if (args.stream != 0) {
    unimplemented("PJRT_Client_CreateViewOfDeviceBuffer: Kermes cannot wait for another ",
                  "library's stream. Wait for it first, and pass 0");
  }
  void* address = args.device_buffer_ptr;
  if (!address && type->size() != 0) throw_null("device_buffer_ptr");
  if (int64_t unit = alignment_of(*type); reinterpret_cast<uintptr_t>(address) % unit) {
    misuse("a view of ", *type, " needs an address that is a multiple of ", unit);
  }

  runtime::Event given_back = runtime::Event::pending();
  args.buffer =
      new PJRT_Buffer(memory, type, borrow(memory.store(), address, type->bytes(), given_back));
  if (auto* callback = args.on_delete_callback) {
    given_back.on_ready(
        [=, context = args.on_delete_callback_arg](const Error*) { callback(address, context); });
  }
}

void create_uninitialized(PJRT_Client_CreateUninitializedBuffer_Args& args) {
  Memory& memory = args.client->destination(args.memory, args.device);
  auto type = std::make_shared<const ir::Type>(array_type(
      args.shape_element_type, list(args.shape_dims, args.shape_num_dims, "shape_dims")));
  require_row_major(*type, args.shape_layout);
  auto block = std::make_shared<runtime::Memory>(memory.store().shared_from_this(), type->bytes());
  // The block's last owner may still be at work, and the client may write to it once it is ready.
  runtime::Event idle = memory.store().stream().after_all([] {});
  args.buffer = new PJRT_Buffer(memory, std::move(type), {std::move(block), std::move(idle)});
}

void read_bytes(PJRT_Buffer_CopyRawToHost_Args& args) {
  runtime::Buffer whole = args.buffer->raw_contents();
  int64_t bytes = whole.memory->bytes();
  if (args.offset < 0 || args.transfer_size < 0 || args.transfer_size > bytes - args.offset) {
    misuse(args.transfer_size, " bytes at offset ", args.offset, " are not within the ", bytes,
           " of ", args.buffer->type());
  }
  if (!args.dst && args.transfer_size != 0) throw_null("dst");
  runtime::Device& device = whole.memory->device();
  runtime::Buffer part =
      borrow(device, static_cast<char*>(whole.memory->address()) + args.offset, args.transfer_size);
  part.ready = whole.ready;
  args.event = new PJRT_Event{device.download(part, args.dst)};
}

}  // namespace

void define_view_calls(PJRT_Api& api) {
  define(api.PJRT_Client_CreateViewOfDeviceBuffer, [](auto& args) { create_view(args); });
  define(api.PJRT_Client_CreateUninitializedBuffer, [](auto& args) { create_uninitialized(args); });
  define(api.PJRT_Buffer_CopyRawToHost, [](auto& args) { read_bytes(args); });
}

}  // namespace kermes::pjrt
