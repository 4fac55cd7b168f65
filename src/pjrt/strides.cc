#include "pjrt/strides.h"

#include <algorithm>
#include <cstring>

#include "pjrt/arguments.h"

namespace kermes::pjrt {
namespace {

Strides dense_strides(const ir::Type& type, const ir::Dims& minor_to_major) {
  Strides strides(type.rank());
  int64_t stride = ir::byte_size(type.element);
  for (int64_t dim : minor_to_major) {
    strides[dim] = stride;
    stride *= type.dims[dim];
  }
  return strides;
}

struct Axis {
  int64_t size, from_stride, to_stride;
};

// `bytes` is a constant for single elements, which turns memcpy into one move.
void copy_axes(std::span<const Axis> axes, const std::byte* from, std::byte* to, auto bytes) {
  auto [size, from_stride, to_stride] = axes.front();
  if (axes.size() == 1) {
    for (int64_t i = 0; i < size; ++i) {
      std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
    }
    return;
  }
  for (int64_t i = 0; i < size; ++i) {
    copy_axes(axes.subspan(1), from + i * from_stride, to + i * to_stride, bytes);
  }
}

template <int64_t kBytes>
constexpr std::integral_constant<int64_t, kBytes> kConstant;

}  // namespace

Strides row_major_strides(const ir::Type& type) {
  ir::Dims order = ir::sequence(0, type.rank());
  std::ranges::reverse(order);
  return dense_strides(type, order);
}

Strides read_strides(const ir::Type& type, std::span<const int64_t> given) {
  if (given.empty()) return row_major_strides(type);
  Strides strides(given.begin(), given.end());
  if (std::ssize(strides) != type.rank()) {
    invalid_argument("The strides ", strides, " do not match the rank of ", type);
  }
  return strides;
}

Strides read_strides(const ir::Type& type, const PJRT_Buffer_MemoryLayout* layout) {
  if (!layout) return row_major_strides(type);
  if (layout->type == PJRT_Buffer_MemoryLayout_Type_Strides) {
    const auto& strided = layout->strides;
    return read_strides(type, list(strided.byte_strides, strided.num_byte_strides, "byte_strides"));
  }
  if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled) {
    misuse("the layout has the unknown type ", static_cast<int>(layout->type));
  }
  const auto& tiled = layout->tiled;
  if (tiled.num_tiles != 0) unimplemented("Kermes does not support layouts with tiles");
  auto given = list(tiled.minor_to_major, tiled.minor_to_major_size, "minor_to_major");
  ir::Dims order(given.begin(), given.end());
  if (!std::ranges::is_permutation(order, ir::sequence(0, type.rank()))) {
    invalid_argument("The layout ", order, " is no order of the dimensions of ", type);
  }
  return dense_strides(type, order);
}

bool is_row_major(const ir::Type& type, const Strides& strides) {
  if (type.size() == 0) return true;
  int64_t dense = ir::byte_size(type.element);
  for (int64_t dim = type.rank() - 1; dim >= 0; --dim) {
    if (type.dims[dim] != 1 && strides[dim] != dense) return false;
    dense *= type.dims[dim];
  }
  return true;
}

void require_row_major(const ir::Type& type, const PJRT_Buffer_MemoryLayout* layout) {
  if (layout && !is_row_major(type, read_strides(type, layout))) {
    unimplemented("Kermes keeps arrays row-major, and another device layout was asked for ", type);
  }
}

int64_t spanned_bytes(const ir::Type& type, const Strides& strides) {
  if (type.size() == 0) return 0;
  int64_t bytes = ir::byte_size(type.element);
  for (int64_t dim = 0, extent = 0; dim < type.rank(); ++dim) {
    if (strides[dim] < 0 || __builtin_mul_overflow(type.dims[dim] - 1, strides[dim], &extent) ||
        __builtin_add_overflow(bytes, extent, &bytes)) {
      invalid_argument("The strides ", strides, " put part of ", type, " outside any buffer");
    }
  }
  return bytes;
}

void copy_strided(const ir::Type& type, const std::byte* from, const Strides& from_strides,
                  std::byte* to, const Strides& to_strides) {
  if (type.size() == 0) return;
  std::vector<Axis> axes = {{1, 0, 0}};
  for (int64_t dim = 0; dim < type.rank(); ++dim) {
    if (type.dims[dim] != 1) axes.push_back({type.dims[dim], from_strides[dim], to_strides[dim]});
  }
  // Inner axes that are contiguous on both sides make one run of bytes.
  int64_t run = ir::byte_size(type.element);
  for (; axes.back().from_stride == run && axes.back().to_stride == run; axes.pop_back()) {
    run *= axes.back().size;
  }
  switch (run) {
    case 1:
      return copy_axes(axes, from, to, kConstant<1>);
    case 2:
      return copy_axes(axes, from, to, kConstant<2>);
    case 4:
      return copy_axes(axes, from, to, kConstant<4>);
    case 8:
      return copy_axes(axes, from, to, kConstant<8>);
    default:
      return copy_axes(axes, from, to, run);
  }
}

}  // namespace kermes::pjrt
