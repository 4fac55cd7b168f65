#include "pjrt/layout.h"

#include <algorithm>
#include <charconv>

#include "pjrt/api.h"
#include "pjrt/buffer.h"
#include "pjrt/executable.h"
#include "pjrt/strides.h"

struct PJRT_Layouts_SerializedLayout {
  std::string text;
};

namespace kermes::pjrt {
namespace {

LayoutPtr checked_order(const ir::Type& type, ir::Dims order) {
  if (!std::ranges::is_permutation(order, ir::sequence(0, type.rank()))) {
    invalid_argument("The layout ", order, " is no order of the dimensions of ", type);
  }
  if (std::ranges::is_sorted(order, std::greater())) return nullptr;
  return std::make_shared<const Layout>(std::move(order));
}

void serialize(PJRT_Layouts_MemoryLayout_Serialize_Args& args) {
  args.serialized_layout = new PJRT_Layouts_SerializedLayout{
      cat('{', join(required(args.layout, "layout").minor_to_major, ","), '}')};
  lend(args.serialized_layout->text, args.serialized_bytes, args.serialized_bytes_size);
  args.serialized_layout_deleter = [](auto* serialized) { delete serialized; };
}

}  // namespace

Layout layout_or_default(const LayoutPtr& layout, int64_t rank) {
  if (layout) return *layout;
  Layout row_major{ir::sequence(0, rank)};
  std::ranges::reverse(row_major.minor_to_major);
  return row_major;
}

LayoutPtr read_layout(const ir::Type& type, std::string_view text) {
  if (text.empty() || text == "default" || text == "auto") return nullptr;
  ir::Dims order;
  const char *at = text.data(), *end = at + text.size();
  for (int64_t dim = 0; at != end && *at == (order.empty() ? '{' : ','); order.push_back(dim)) {
    auto [next, error] = std::from_chars(at + 1, end, dim);
    at = next;
    if (error != std::errc()) break;
  }
  if (std::string_view(at, end) != "}") {
    unimplemented("Kermes does not support the layout ", text, " of ", type,
                  ". Give only an order of dimensions, with no tiling");
  }
  return checked_order(type, std::move(order));
}

LayoutPtr read_layout(const ir::Type& type, const PJRT_Buffer_MemoryLayout* layout) {
  if (!layout || layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled) {
    require_row_major(type, layout);
    return nullptr;
  }
  read_strides(type, layout);  // It checks the rest.
  const int64_t* order = layout->tiled.minor_to_major;
  return checked_order(type, {order, order + type.rank()});
}

PJRT_Extension_Base* layouts_extension(PJRT_Extension_Base* next) {
  static PJRT_Layouts_Extension api{
      .base = {PJRT_Layouts_Extension_STRUCT_SIZE, PJRT_Extension_Type_Layouts, next}};
  auto give_default = [](auto& args) {
    args.layout =
        new Layout(layout_or_default(nullptr, list(args.dims, args.num_dims, "dims").size()));
  };
  define(api.PJRT_Layouts_MemoryLayout_Destroy, [](auto& args) { delete args.layout; });
  define(api.PJRT_Layouts_MemoryLayout_Serialize, [](auto& args) { serialize(args); });
  define(api.PJRT_Layouts_PJRT_Client_GetDefaultLayout, give_default);
  define(api.PJRT_Layouts_PJRT_Topology_GetDefaultLayout, give_default);
  define(api.PJRT_Layouts_PJRT_Buffer_MemoryLayout, [](auto& args) {
    args.layout = new Layout(layout_or_default(args.buffer->layout(), args.buffer->type().rank()));
  });
  define(api.PJRT_Layouts_PJRT_Executable_GetOutputLayouts, [](auto& args) {
    lend(args.executable->results.layouts, args.layouts, args.num_outputs);
  });
  define(api.PJRT_Layouts_PJRT_Executable_GetParameterLayouts, [](auto& args) {
    lend(args.executable->parameters.layouts, args.layouts, args.num_parameters);
  });
  return &api.base;
}

}  // namespace kermes::pjrt
