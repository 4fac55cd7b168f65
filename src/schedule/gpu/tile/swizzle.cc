#include "schedule/gpu/tile/swizzle.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>

#include "schedule/gpu/grid.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Step;
using kernel::Steps;
using kernel::Value;

namespace {

constexpr int kBanks = 32, kBankBytes = 4;

}  // namespace

Swizzle::Swizzle(int rows, int depth, int element_bytes, const Steps& readers, const Steps& writers,
                 int write_bytes) {
  int cell = kVectorBytes / element_bytes, all_banks = kBanks * kBankBytes / element_bytes;
  for (Step step : kernel::across(cell) + readers + kernel::across(depth) + kernel::down(rows)) {
    if (step == Step{} || std::ranges::count(order_, step) > 0) continue;
    flips_.push_back(1 << order_.size());
    order_.push_back(step);
  }

  unsigned served = kBanks * kBankBytes / std::max(write_bytes, kBankBytes);
  auto together = std::span(writers).first(std::countr_zero(served));
  int spare = all_banks - cell;
  for (Step step : together) spare &= ~flips(step);
  // Lowest first. AMD serves reads from lanes 0 to 3 with 20 to 23, so the bit that tells lane 16
  // from lane 0 must not flip the one that tells lane 4 from it.
  for (size_t bit = 0; bit < order_.size(); ++bit) {
    if (flips_[bit] < all_banks || std::ranges::count(together, order_[bit]) == 0) continue;
    flips_[bit] |= spare & -spare;
    spare &= spare - 1;
  }
}

int Swizzle::flips(Step step) const {
  return step == Step{} ? 0 : flips_[std::ranges::find(order_, step) - order_.begin()];
}

Index Swizzle::offset(kernel::Builder& b, const std::vector<Digit>& digits, int lanes) const {
  // All in vectors, not in elements.
  int known = 0, varying = 0;
  Value mixed = b.value_of(0);
  for (const auto& [steps, number] : digits) {
    std::map<int, int> masks;  // The bits of the number that move left by each distance.
    for (int bit = 0; bit < std::ssize(steps); ++bit) {
      int flipped = flips(steps[bit]) / lanes;
      if (number.terms().empty()) {
        if (number.offset() >> bit & 1) known ^= flipped;
        continue;
      }
      varying |= flipped;
      for (unsigned rest = flipped; rest != 0; rest &= rest - 1) {
        masks[std::countr_zero(rest) - bit] |= 1 << bit;
      }
    }
    for (auto [distance, mask] : masks) {
      Value picked = b.math(Opcode::And, {b.value_of(number), b.value_of(mask)});
      Value moved = b.math(distance < 0 ? Opcode::ShiftRight : Opcode::ShiftLeft,
                           {picked, b.value_of(std::abs(distance))});
      mixed = b.math(Opcode::Xor, {mixed, moved});
    }
  }
  // Known bits that nothing else flips are added, so that they go in the instruction.
  mixed = b.math(Opcode::Xor, {mixed, b.value_of(known & varying)});
  return (b.index_of(mixed, 0, varying) + (known & ~varying)) * lanes + b.lanes(lanes);
}

}  // namespace kermes::schedule::gpu
