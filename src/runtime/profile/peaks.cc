#include "runtime/profile/peaks.h"

#include <algorithm>
#include <array>

namespace kermes::runtime {
namespace {

// For each compute unit and cycle, in the order of kOperands. 0 where the chip has no instruction
// for a type, or where the rate differs between the products that are made of one chip.
struct Rates {
  std::string_view chip;  // The first row whose name begins the chip's applies.
  std::array<int, 4> operations;
};

constexpr std::array kOperands = {ir::ElementType::F32, ir::ElementType::F16, ir::ElementType::BF16,
                                  ir::ElementType::I8};

// clang-format off
constexpr Rates kRates[] = {
    {"gfx906", {128, 256,  0,    512}},
    {"gfx908", {256, 1024, 512,  1024}},
    {"gfx90a", {256, 1024, 1024, 1024}},
    {"gfx90",  {128, 256,  0,    0}},
    {"gfx942", {256, 2048, 2048, 4096}},
    {"gfx950", {256, 4096, 4096, 8192}},
    {"gfx101", {128, 256,  0,    0}},
    {"gfx103", {128, 256,  0,    512}},
    {"gfx110", {256, 512,  512,  512}},
    {"gfx115", {256, 512,  512,  512}},
    {"gfx120", {256, 1024, 1024, 2048}},
    {"sm_70",  {128, 1024, 0,    512}},
    {"sm_75",  {128, 0,    0,    2048}},
    {"sm_80",  {128, 2048, 2048, 4096}},
    {"sm_86",  {256, 0,    0,    2048}},
    {"sm_89",  {256, 0,    0,    0}},
    {"sm_90",  {256, 4096, 4096, 8192}},
};
// clang-format on

// AMD's driver gives the clock of the memory's controller, and not the kind of memory. 0 for an
// integrated card, whose memory may be of any kind.
int transfers_per_cycle(const kernel::Gpu& gpu, const Ratings& ratings) {
  using enum kernel::GpuFamily;
  constexpr int kNarrowestHbm = 1024;
  constexpr std::string_view kGddr6[] = {"gfx1010", "gfx1012", "gfx1030", "gfx1031",
                                         "gfx1032", "gfx1034", "gfx1100", "gfx1101",
                                         "gfx1102", "gfx1200", "gfx1201"};
  if (gpu.is_nvidia()) return 2;
  if (ratings.memory_bits >= kNarrowestHbm)
    return gpu.family == Cdna3 || gpu.family == Cdna4 ? 4 : 2;
  return std::ranges::count(kGddr6, ratings.chip) > 0 ? 16 : 0;
}

std::optional<double> unless_zero(double peak) {
  return peak > 0 ? std::optional(peak) : std::nullopt;
}

}  // namespace

std::optional<double> peak_operations(const kernel::Gpu& gpu, const Ratings& ratings,
                                      ir::ElementType operand) {
  size_t column = std::ranges::find(kOperands, operand) - kOperands.begin();
  for (const Rates& row : kRates) {
    if (column == kOperands.size() || !ratings.chip.starts_with(row.chip)) continue;
    return unless_zero(ratings.clock_hz * gpu.compute_units * row.operations[column]);
  }
  return std::nullopt;
}

std::optional<double> peak_bytes_per_second(const kernel::Gpu& gpu, const Ratings& ratings) {
  return unless_zero(ratings.memory_clock_hz * transfers_per_cycle(gpu, ratings) *
                     ratings.memory_bits / 8);
}

}  // namespace kermes::runtime
