// The instructions that multiply small matrices, as data. A whole wave runs each one, and every
// lane holds a few elements of each matrix:
//
//     sums[row, column] += left[row, k] * right[column, k], for every k below depth
//
// Packed dot products and plain multiply-adds are described in the same way, so that one schedule
// serves cards with matrix cores and cards without.
#pragma once

#include <vector>

#include "ir/index.h"
#include "kernel/hardware.h"

namespace kermes::kernel {

// How far one bit of a number moves a place in a matrix. A list has the lowest bit first.
struct Step {
  int row = 0, column = 0;
  bool operator==(const Step&) const = default;
};
using Steps = std::vector<Step>;

// The bits of a number that counts `count` rows or columns, `step` apart.
Steps down(int count, int step = 1);
Steps across(int count, int step = 1);
Steps copies(int count);  // Of one place.
Steps operator+(Steps low, const Steps& high);

// Where the elements in a wave's registers lie in a matrix: at the sum of the steps of the bits
// that are set in the number of the lane, and in that of the element within the lane's vector.
struct Layout {
  struct Place {
    ir::Index row, column;
  };

  int elements() const { return 1 << element_bits.size(); }
  Place place(const ir::Index& lane, int element) const;

  Steps lane_bits, element_bits;
};

struct MatrixInstruction {
  std::string_view name;  // LLVM's intrinsic, less "llvm.TARGET.". Empty for a multiply-add.
  ir::ElementType operand, sum;
  int rows = 1, columns = 1, depth = 1;
  Layout left;   // Of [rows, depth].
  Layout right;  // Of [columns, depth], with the same steps along depth as `left`.
  Layout sums;   // Of [rows, columns].

  // Whether lanes pool their operands. If not, each multiplies only what it holds.
  bool uses_matrix_core() const { return sums.elements() > 1; }
};

// All that the card has, but the multiply-adds. Of those for one type, the smallest is first.
std::vector<MatrixInstruction> matrix_instructions(const Gpu& gpu);

// The card's fastest way to sum products of `operand` as `sum`, which has 32 or 64 bits. If it has
// none for that type, this is a multiply-add whose operands are of type `sum`.
MatrixInstruction matrix_instruction(const Gpu& gpu, ir::ElementType operand, ir::ElementType sum);

}  // namespace kermes::kernel
