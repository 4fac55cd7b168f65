// The calls that move arrays: from the host, to it, and between memories.

#include "pjrt/api.h"
#include "pjrt/buffer.h"
#include "pjrt/client.h"
#include "pjrt/event.h"
#include "pjrt/strides.h"
#include "pjrt/types.h"

namespace kermes::pjrt {
namespace {

// A row-major copy in host memory, kept alive by the callback of the transfer that uses it.
using Staging = std::shared_ptr<std::byte[]>;

Staging make_staging(const ir::Type& type) {
  return std::make_shared_for_overwrite<std::byte[]>(type.bytes());
}

void upload(PJRT_Client_BufferFromHostBuffer_Args& args) {
  Memory& memory = args.client->destination(args.memory, args.device);
  auto type = std::make_shared<const ir::Type>(
      array_type(args.type, list(args.dims, args.num_dims, "dims")));
  LayoutPtr layout = read_layout(*type, args.device_layout);
  if (!args.data && type->size() != 0) misuse("the data of ", *type, " is null");
  if (auto semantics = static_cast<unsigned>(args.host_buffer_semantics);
      semantics > PJRT_HostBufferSemantics_kMutableZeroCopy) {
    misuse("host_buffer_semantics has the unknown value ", semantics);
  }
  Strides strides =
      read_strides(*type, list(args.byte_strides, args.num_byte_strides, "byte_strides"));

  // The array is copied now, whatever host buffer semantics were asked for: jaxlib promises not to
  // change it, but cannot stop its user.
  runtime::Buffer contents;
  if (is_row_major(*type, strides)) {
    contents = memory.store().upload_now(args.data, type->bytes());
  } else {
    Staging staging = make_staging(*type);
    copy_strided(*type, static_cast<const std::byte*>(args.data), strides, staging.get(),
                 row_major_strides(*type));
    contents = memory.store().upload(staging.get(), type->bytes());
    contents.ready.on_ready([staging](const Error*) {});
  }
  args.done_with_host_buffer = new PJRT_Event{};
  args.buffer = new PJRT_Buffer(memory, std::move(type), std::move(contents), std::move(layout));
}

runtime::Event download(const PJRT_Buffer& buffer, std::byte* to, const Strides& strides) {
  const ir::Type& type = buffer.type();
  runtime::Device& device = buffer.memory().store();
  if (is_row_major(type, strides)) return device.download(buffer.contents(), to);

  Staging staging = make_staging(type);
  runtime::Event done = runtime::Event::pending();
  device.download(buffer.contents(), staging.get())
      .on_ready([=, staged_strides = row_major_strides(type)](const Error* error) {
        if (!error) copy_strided(type, staging.get(), staged_strides, to, strides);
        done.finish(error);
      });
  return done;
}

void download(PJRT_Buffer_ToHostBuffer_Args& args) {
  const ir::Type& type = args.src->type();
  Strides strides = read_strides(type, args.host_layout);
  size_t needed = spanned_bytes(type, strides);
  if (!args.dst) {
    args.dst_size = needed;
    // Only a query, unless the array is empty: then null is a fine destination, and jaxlib waits.
    args.event = needed == 0 ? new PJRT_Event{args.src->contents().ready} : nullptr;
    return;
  }
  if (args.dst_size < needed) {
    misuse(type, " needs ", needed, " bytes, and the destination has ", args.dst_size);
  }
  args.event = new PJRT_Event{download(*args.src, static_cast<std::byte*>(args.dst), strides)};
}

}  // namespace

void define_transfer_calls(PJRT_Api& api) {
  define(api.PJRT_Client_BufferFromHostBuffer, [](auto& args) { upload(args); });
  define(api.PJRT_Buffer_ToHostBuffer, [](auto& args) { download(args); });
  define(api.PJRT_Buffer_CopyToDevice, [](auto& args) {
    PJRT_Device& device = required(args.dst_device, "dst_device");
    args.dst_buffer = args.buffer->copy_to(device.memory(0)).release();
  });
  define(api.PJRT_Buffer_CopyToMemory, [](auto& args) {
    args.dst_buffer =
        args.buffer->copy_to(Memory::of(&required(args.dst_memory, "dst_memory"))).release();
  });
}

}  // namespace kermes::pjrt
