#include "pjrt/buffer.h"

#include <array>
#include <utility>

#include "pjrt/api.h"
#include "pjrt/event.h"
#include "pjrt/types.h"

bool PJRT_Buffer::is_deleted() const {
  std::lock_guard lock(mutex_);
  return !contents_.memory;
}

void PJRT_Buffer::require_contents() const {
  if (!contents_.memory) {
    kermes::invalid_argument("The ", type(), " buffer on ", device().description.name,
                             " has been deleted or donated");
  }
}

PJRT_Buffer::Contents PJRT_Buffer::contents() const {
  std::lock_guard lock(mutex_);
  require_contents();
  return contents_;
}

std::unique_ptr<PJRT_Buffer> PJRT_Buffer::copy_to(kermes::pjrt::Memory& memory) const {
  return std::make_unique<PJRT_Buffer>(memory, type_, memory.store().copy(contents()), layout_);
}

PJRT_Buffer::Contents PJRT_Buffer::raw_contents() const {
  if (layout_) {
    kermes::unimplemented("Kermes shows only the memory of row-major arrays, and this ", type(),
                          " has the layout ", layout_->minor_to_major,
                          ". Copy it to the default layout");
  }
  return contents();
}

void PJRT_Buffer::add_external_reference() {
  std::lock_guard lock(mutex_);
  require_contents();
  external_references_.push_back(contents_.memory);
}

void PJRT_Buffer::drop_external_reference() {
  std::lock_guard lock(mutex_);
  if (external_references_.empty()) {
    kermes::invalid_argument("The ", type(), " buffer has no external reference to drop");
  }
  external_references_.pop_back();
}

bool PJRT_Buffer::release() {
  std::lock_guard lock(mutex_);
  return std::exchange(contents_, {}).memory != nullptr;
}

void PJRT_Buffer::restore(Contents contents) {
  std::lock_guard lock(mutex_);
  contents_ = std::move(contents);
}

namespace kermes::pjrt {
namespace {

// The API has a deleted buffer fail its event, not the call.
runtime::Event ready_event(const PJRT_Buffer& buffer) {
  try {
    return buffer.contents().ready;
  } catch (const Error& error) {
    return runtime::Event::failed(error);
  }
}

// The layout's arrays must outlive the call, and a row-major order is a tail of this one.
constexpr auto kDescending = [] {
  std::array<int64_t, 64> order{};
  for (size_t i = 0; i < order.size(); ++i) order[i] = order.size() - 1 - i;
  return order;
}();

void report_layout(PJRT_Buffer_GetMemoryLayout_Args& args) {
  size_t rank = args.buffer->type().rank();
  if (rank > kDescending.size()) unimplemented("PJRT_Buffer_GetMemoryLayout: rank ", rank);
  args.layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
  args.layout.tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                       .minor_to_major = kDescending.data() + kDescending.size() - rank,
                       .minor_to_major_size = rank};
  if (const LayoutPtr& own = args.buffer->layout())
    args.layout.tiled.minor_to_major = own->minor_to_major.data();
}

void define_type_calls(PJRT_Api& api) {
  define(api.PJRT_Buffer_ElementType,
         [](auto& args) { args.type = to_pjrt(args.buffer->type().element); });
  define(api.PJRT_Buffer_Dimensions,
         [](auto& args) { lend(args.buffer->type().dims, args.dims, args.num_dims); });
  define(api.PJRT_Buffer_UnpaddedDimensions,
         [](auto& args) { lend(args.buffer->type().dims, args.unpadded_dims, args.num_dims); });
  define(api.PJRT_Buffer_DynamicDimensionIndices, [](auto& args) {
    args.dynamic_dim_indices = nullptr;
    args.num_dynamic_dims = 0;
  });
  define(api.PJRT_Buffer_GetMemoryLayout, [](auto& args) { report_layout(args); });
  define(api.PJRT_Buffer_OnDeviceSizeInBytes,
         [](auto& args) { args.on_device_size_in_bytes = args.buffer->type().bytes(); });
}

}  // namespace

void define_buffer_calls(PJRT_Api& api) {
  define_type_calls(api);
  define(api.PJRT_Buffer_Destroy, [](auto& args) { delete args.buffer; });
  define(api.PJRT_Buffer_Delete, [](auto& args) { args.buffer->release(); });
  define(api.PJRT_Buffer_IsDeleted,
         [](auto& args) { args.is_deleted = args.buffer->is_deleted(); });
  define(api.PJRT_Buffer_ReadyEvent,
         [](auto& args) { args.event = new PJRT_Event{ready_event(*args.buffer)}; });

  define(api.PJRT_Buffer_Device, [](auto& args) { args.device = &args.buffer->device(); });
  define(api.PJRT_Buffer_Memory, [](auto& args) { args.memory = &args.buffer->memory(); });
  define(api.PJRT_Buffer_IsOnCpu, [](auto& args) {
    args.is_on_cpu = !args.buffer->layout() && args.buffer->memory().store().info().is_host;
  });

  define(api.PJRT_Buffer_IncreaseExternalReferenceCount,
         [](auto& args) { args.buffer->add_external_reference(); });
  define(api.PJRT_Buffer_DecreaseExternalReferenceCount,
         [](auto& args) { args.buffer->drop_external_reference(); });
  define(api.PJRT_Buffer_OpaqueDeviceMemoryDataPointer, [](auto& args) {
    args.device_memory_ptr = args.buffer->raw_contents().memory->address();
  });
  define(api.PJRT_Buffer_UnsafePointer, [](auto& args) {
    args.buffer_pointer =
        reinterpret_cast<uintptr_t>(args.buffer->raw_contents().memory->address());
  });
}

}  // namespace kermes::pjrt
