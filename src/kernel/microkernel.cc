#include "kernel/microkernel.h"

namespace kermes::kernel {
namespace {

using enum ir::ElementType;

// The fastest for a type is first. AVX2's own instruction for bytes saturates, so it is not here.
constexpr LaneProduct kLaneProducts[] = {
    {"avx512bf16", "vdpbf16ps", 64, BF16, F32},  {"avx512vnni", "vpdpbusd", 64, I8, I32},
    {"avx512vnni", "vpdpwssd", 64, I16, I32},    {"avx512bw", "vpmaddwd", 64, I16, I32, false},
    {"avx512f", "vpmulld", 64, I32, I32, false}, {"avx512f", "vfmadd231ps", 64, F32, F32},
    {"avx512f", "vfmadd231pd", 64, F64, F64},    {"avxvnni", "{vex} vpdpbusd", 32, I8, I32},
    {"avxvnni", "{vex} vpdpwssd", 32, I16, I32}, {"avx2", "vpmaddwd", 32, I16, I32, false},
    {"avx2", "vpmulld", 32, I32, I32, false},    {"fma", "vfmadd231ps", 32, F32, F32},
    {"fma", "vfmadd231pd", 32, F64, F64},
};

// Whether every value of `type` is one of `wide` too.
bool fits_in(ir::ElementType type, ir::ElementType wide) {
  bool is_akin = is_float(type) ? is_float(wide) : is_integer(type) && is_signed(wide);
  return type == wide || (is_akin && byte_size(type) < byte_size(wide));
}

}  // namespace

const LaneProduct* lane_product(const Cpu& cpu, ir::ElementType operand, ir::ElementType sum) {
  for (const LaneProduct& row : kLaneProducts) {
    if (row.vector_bytes == cpu.vector_bytes && fits_in(operand, row.operand) && sum == row.sum &&
        cpu.has(row.feature))
      return &row;
  }
  return nullptr;
}

}  // namespace kermes::kernel
