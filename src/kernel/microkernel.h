// The innermost loop of a product on the host, and the instructions that it is made of.
#pragma once

#include <string_view>

#include "ir/type.h"
#include "kernel/hardware.h"

namespace kermes::kernel {

// Each lane of the sums takes a word of either operand, as wide as itself, and adds the products
// of the elements in them.
struct LaneProduct {
  std::string_view feature, mnemonic;
  int vector_bytes;
  ir::ElementType operand, sum;
  bool accumulates = true;  // Or else it needs an addition, and a register for that.

  int per_word() const { return byte_size(sum) / byte_size(operand); }
  // Though the right is signed.
  bool left_is_unsigned() const { return operand == ir::ElementType::I8; }
};

// The fastest for the types, whose operands may be wider than `operand`. Null if there is none.
const LaneProduct* lane_product(const Cpu& cpu, ir::ElementType operand, ir::ElementType sum);

// Multiplies `rows` of the left by a panel of the right that is `vectors` wide, in registers.
// Distances count words.
struct Microkernel {
  const LaneProduct* instruction;
  int rows, vectors;
  int unroll;                    // Steps along the depth in each trip.
  int64_t row_step, depth_step;  // Within the left.
  int64_t pitch;                 // Between rows of the sums.
  bool prefetches_sums;
};

}  // namespace kermes::kernel
