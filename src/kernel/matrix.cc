#include "kernel/matrix.h"

#include <algorithm>

namespace kermes::kernel {
namespace {

using ir::ElementType;
using enum ir::ElementType;
using Instructions = std::vector<MatrixInstruction>;

// CDNA. Each quarter of the wave has a quarter of the depth, and four rows of the sums.
MatrixInstruction mfma(std::string_view name, ElementType operand, ElementType sum, int depth) {
  Layout factor{down(16) + across(4, depth / 4), across(depth / 4)};
  Layout sums = sum == F64 ? Layout{across(16) + down(4), down(4, 4)}
                           : Layout{across(16) + down(4, 4), down(4)};
  return {name, operand, sum, 16, 16, depth, factor, factor, sums};
}

// The same for a square of 32, which the halves of the wave share.
MatrixInstruction mfma32(std::string_view name, ElementType operand, ElementType sum, int depth) {
  Layout factor{down(32) + across(2, depth / 2), across(depth / 2)};
  Layout sums{across(32) + down(2, 4), down(4) + down(4, 8)};
  return {name, operand, sum, 32, 32, depth, factor, factor, sums};
}

// RDNA3. Both halves of the wave hold all of each operand, and they take turns at the sums' rows.
MatrixInstruction wmma3(std::string_view name, ElementType operand, ElementType sum) {
  Layout factor{down(16) + copies(2), across(16)};
  return {name, operand, sum, 16, 16, 16, factor, factor, {across(16) + down(2), down(8, 2)}};
}

// RDNA4. The halves of the wave take turns at the depth, eight bytes at a time.
MatrixInstruction wmma4(std::string_view name, ElementType operand, ElementType sum) {
  int run = 8 / byte_size(operand);
  Layout factor{down(16) + across(2, run), across(run) + across(8 / run, 2 * run)};
  return {name, operand, sum, 16, 16, 16, factor, factor, {across(16) + down(2, 8), down(8)}};
}

// NVIDIA. Four neighbouring lanes share a row, and take turns at it a register at a time.
MatrixInstruction mma(std::string_view name, ElementType operand, ElementType sum, int rows,
                      int depth) {
  int run = std::max(4 / byte_size(operand), 1);
  Steps lanes = across(4, run) + down(8), lower_rows = down(rows / 8, 8);
  Steps further = across(depth / (4 * run), 4 * run);
  Layout left{lanes, across(run) + lower_rows + further}, right{lanes, across(run) + further};
  Layout sums{across(4, 2) + down(8), across(2) + lower_rows};
  return {name, operand, sum, rows, 8, depth, left, right, sums};
}

// No matrix core: the lanes form a grid eight wide, and each makes one sum by itself.
MatrixInstruction in_lanes(const Gpu& gpu, std::string_view name, ElementType operand,
                           ElementType sum, int depth) {
  int rows = gpu.wave_size / 8;
  Layout left{copies(8) + down(rows), across(depth)}, right{down(8) + copies(rows), across(depth)};
  return {name, operand, sum, rows, 8, depth, left, right, {across(8) + down(rows), {}}};
}

Instructions packed_dots(const Gpu& gpu) {
  return {in_lanes(gpu, "fdot2", F16, F32, 2), in_lanes(gpu, "sdot4", I8, I32, 4),
          in_lanes(gpu, "udot4", U8, I32, 4)};
}

}  // namespace

Steps down(int count, int step) {
  Steps steps;
  for (int n = 1; n < count; n *= 2) steps.push_back({n * step, 0});
  return steps;
}

Steps across(int count, int step) {
  Steps steps;
  for (int n = 1; n < count; n *= 2) steps.push_back({0, n * step});
  return steps;
}

Steps copies(int count) { return down(count, 0); }

Steps operator+(Steps low, const Steps& high) { return ir::joined(std::move(low), high); }

Layout::Place Layout::place(const ir::Index& lane, int element) const {
  Place sum;
  auto add = [&](const Steps& steps, const ir::Index& number) {
    // Steps that double are taken together, which keeps the expressions short.
    for (size_t first = 0, end = 1; first < steps.size(); first = end++) {
      while (end < steps.size() && steps[end].row == 2 * steps[end - 1].row &&
             steps[end].column == 2 * steps[end - 1].column) {
        ++end;
      }
      ir::Index count = number / (1 << first) % (1 << (end - first));
      sum = {sum.row + count * steps[first].row, sum.column + count * steps[first].column};
    }
  };
  add(lane_bits, lane);
  add(element_bits, element);
  return sum;
}

Instructions matrix_instructions(const Gpu& gpu) {
  switch (gpu.matrix_unit) {
    using enum MatrixUnit;
    case None:
      break;
    case PackedDots:
      return packed_dots(gpu);
    case MfmaCdna1:
      return {mfma("mfma.f32.16x16x16f16", F16, F32, 16),
              mfma("mfma.f32.16x16x8bf16", BF16, F32, 8), mfma("mfma.i32.16x16x16i8", I8, I32, 16),
              mfma("mfma.f32.16x16x4f32", F32, F32, 4)};
    case MfmaCdna2:
      return {mfma("mfma.f32.16x16x16f16", F16, F32, 16),
              mfma("mfma.f32.16x16x16bf16.1k", BF16, F32, 16),
              mfma("mfma.i32.16x16x16i8", I8, I32, 16),
              mfma("mfma.f32.16x16x4f32", F32, F32, 4),
              mfma("mfma.f64.16x16x4f64", F64, F64, 4),
              mfma32("mfma.f32.32x32x8f16", F16, F32, 8),
              mfma32("mfma.f32.32x32x8bf16.1k", BF16, F32, 8),
              mfma32("mfma.i32.32x32x8i8", I8, I32, 8)};
    case MfmaCdna3:
      return {mfma("mfma.f32.16x16x16f16", F16, F32, 16),
              mfma("mfma.f32.16x16x16bf16.1k", BF16, F32, 16),
              mfma("mfma.i32.16x16x32.i8", I8, I32, 32),
              mfma("mfma.f32.16x16x32.fp8.fp8", F8E4M3FNUZ, F32, 32),
              mfma("mfma.f32.16x16x32.bf8.bf8", F8E5M2FNUZ, F32, 32),
              mfma("mfma.f32.16x16x4f32", F32, F32, 4),
              mfma("mfma.f64.16x16x4f64", F64, F64, 4),
              mfma32("mfma.f32.32x32x8f16", F16, F32, 8),
              mfma32("mfma.f32.32x32x8bf16.1k", BF16, F32, 8),
              mfma32("mfma.i32.32x32x16.i8", I8, I32, 16),
              mfma32("mfma.f32.32x32x16.fp8.fp8", F8E4M3FNUZ, F32, 16),
              mfma32("mfma.f32.32x32x16.bf8.bf8", F8E5M2FNUZ, F32, 16)};
    case MfmaCdna4:
      return {mfma("mfma.f32.16x16x32.f16", F16, F32, 32),
              mfma("mfma.f32.16x16x32.bf16", BF16, F32, 32),
              mfma("mfma.i32.16x16x64.i8", I8, I32, 64),
              mfma("mfma.f32.16x16x32.fp8.fp8", F8E4M3FN, F32, 32),
              mfma("mfma.f32.16x16x32.bf8.bf8", F8E5M2, F32, 32),
              mfma("mfma.f32.16x16x4f32", F32, F32, 4),
              mfma("mfma.f64.16x16x4f64", F64, F64, 4),
              mfma32("mfma.f32.32x32x16.f16", F16, F32, 16),
              mfma32("mfma.f32.32x32x16.bf16", BF16, F32, 16),
              mfma32("mfma.i32.32x32x32.i8", I8, I32, 32),
              mfma32("mfma.f32.32x32x16.fp8.fp8", F8E4M3FN, F32, 16),
              mfma32("mfma.f32.32x32x16.bf8.bf8", F8E5M2, F32, 16)};
    case WmmaRdna3:
      return {wmma3("wmma.f32.16x16x16.f16", F16, F32), wmma3("wmma.f32.16x16x16.bf16", BF16, F32),
              wmma3("wmma.i32.16x16x16.iu8", I8, I32), wmma3("wmma.i32.16x16x16.iu8", U8, I32)};
    case WmmaRdna4:
      return {wmma4("wmma.f32.16x16x16.f16", F16, F32),
              wmma4("wmma.f32.16x16x16.bf16", BF16, F32),
              wmma4("wmma.i32.16x16x16.iu8", I8, I32),
              wmma4("wmma.i32.16x16x16.iu8", U8, I32),
              wmma4("wmma.f32.16x16x16.fp8.fp8", F8E4M3FN, F32),
              wmma4("wmma.f32.16x16x16.bf8.bf8", F8E5M2, F32)};
    case MmaTuring:
      return {mma("mma.m16n8k8.row.col.f32.f32", F16, F32, 16, 8),
              mma("mma.m8n8k16.row.col.s8", I8, I32, 8, 16),
              mma("mma.m8n8k16.row.col.u8", U8, I32, 8, 16)};
    case MmaAmpere:
      return {mma("mma.m16n8k16.row.col.f32.f32", F16, F32, 16, 16),
              mma("mma.m16n8k16.row.col.bf16", BF16, F32, 16, 16),
              mma("mma.m16n8k32.row.col.s8", I8, I32, 16, 32),
              mma("mma.m16n8k32.row.col.u8", U8, I32, 16, 32),
              mma("mma.m8n8k4.row.col.f64", F64, F64, 8, 4)};
  }
  return {};
}

MatrixInstruction matrix_instruction(const Gpu& gpu, ElementType operand, ElementType sum) {
  Instructions all = matrix_instructions(gpu);
  // Integer sums wrap, so their sign makes no difference.
  ElementType wanted = sum == U32 ? I32 : sum;
  for (ElementType type : {operand, sum}) {
    auto found = std::ranges::find_if(
        all, [&](const MatrixInstruction& x) { return x.operand == type && x.sum == wanted; });
    if (found != all.end()) return *found;
  }
  return in_lanes(gpu, "", sum, sum, 1);
}

}  // namespace kermes::kernel
