// The order of an array's dimensions in a device's memory, as a client asks for it and is told it.
//
// It is only a label. The bytes are always row-major, since kernels read any order by indexing. So
// the calls that would show the bytes refuse an array whose label says otherwise.
#pragma once

#include <xla/pjrt/c/pjrt_c_api_layouts_extension.h>

#include <memory>

#include "ir/type.h"

struct PJRT_Layouts_MemoryLayout {
  kermes::ir::Dims minor_to_major;
};

namespace kermes::pjrt {

using Layout = PJRT_Layouts_MemoryLayout;
using LayoutPtr = std::shared_ptr<const Layout>;  // Null for row-major.

Layout layout_or_default(const LayoutPtr& layout, int64_t rank);
// These throw Unimplemented for tiles or padding.
LayoutPtr read_layout(const ir::Type& type, std::string_view text);  // As in import::Placement.
LayoutPtr read_layout(const ir::Type& type, const PJRT_Buffer_MemoryLayout* layout);

PJRT_Extension_Base* layouts_extension(PJRT_Extension_Base* next);

}  // namespace kermes::pjrt
