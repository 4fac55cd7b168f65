// Arrays in the caller's memory, which need not be row-major. Strides count bytes.
#pragma once

#include <pjrt_c_api.h>

#include <cstddef>
#include <span>

#include "ir/type.h"

namespace kermes::pjrt {

using Strides = std::vector<int64_t>;

Strides row_major_strides(const ir::Type& type);

// Both check what they are given against `type`. None given, or null, means row-major.
Strides read_strides(const ir::Type& type, std::span<const int64_t> given);
Strides read_strides(const ir::Type& type, const PJRT_Buffer_MemoryLayout* layout);

bool is_row_major(const ir::Type& type, const Strides& strides);
// For a layout in device memory, which may be null. Throws Unimplemented for any other.
void require_row_major(const ir::Type& type, const PJRT_Buffer_MemoryLayout* layout);

// From the first element to the end of the last. Throws InvalidArgument for a negative stride.
int64_t spanned_bytes(const ir::Type& type, const Strides& strides);

// `from` and `to` point at the element whose indices are all 0. Strides may have any sign.
void copy_strided(const ir::Type& type, const std::byte* from, const Strides& from_strides,
                  std::byte* to, const Strides& to_strides);

}  // namespace kermes::pjrt
