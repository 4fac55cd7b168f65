#include "runtime/profile/peaks.h"

namespace kermes::runtime {
namespace {

std::optional<double> unless_zero(double peak) {
  return peak > 0 ? std::optional(peak) : std::nullopt;
}

}  // namespace

std::optional<double> peak_operations(const kernel::Gpu& gpu, const Ratings& ratings,
                                      ir::ElementType operand) {
  using enum ir::ElementType;
  if (ratings.chip != gpu.name) return std::nullopt;  // It runs another chip's code.
  auto [f32, f16, bf16, i8, f64] = gpu.peak;
  int operations = operand == F32    ? f32
                   : operand == F16  ? f16
                   : operand == BF16 ? bf16
                   : operand == I8   ? i8
                                     : 0;
  return unless_zero(ratings.clock_hz * gpu.compute_units * operations);
}

std::optional<double> peak_bytes_per_second(const kernel::Gpu& gpu, const Ratings& ratings) {
  return unless_zero(ratings.memory_clock_hz * gpu.memory_transfers * ratings.memory_bits / 8);
}

}  // namespace kermes::runtime
