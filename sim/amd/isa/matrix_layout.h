// What a dense matrix instruction multiplies, and where in a wave's registers it finds it.
//
// The layouts are those of the ISA manuals and of AMD's matrix instruction calculator.
#pragma once

#include <vector>

#include "isa/assembly.h"

namespace kermes::sim::isa {

enum class Element : uint8_t { I4, I8, Fp8, Bf8, F16, Bf16, I32, F32, F64 };

constexpr uint32_t width_of(Element element) {
  constexpr uint32_t kBits[] = {4, 8, 8, 8, 16, 16, 32, 32, 64};
  return kBits[static_cast<int>(element)];
}

// Every layout keeps a column of A, and a row of B, C or D, at the same bits of adjacent lanes.
struct Line {
  uint32_t bit;   // counted through the operand's registers
  uint32_t lane;  // the first
};

// D = A B + C, once for each block. C and D are square.
struct MatrixLayout {
  // Stops the kernel if the instruction's name has a type that is not simulated.
  static MatrixLayout of(const Assembly& assembly);

  Element a;
  Element b;
  Element result;
  uint32_t side = 0;
  uint32_t depth = 0;
  uint32_t blocks = 1;
  bool repeats_inputs = false;  // every 16 lanes must hold the same A and B
  std::vector<Line> inputs;     // for each block and each k, alike for A and B
  std::vector<Line> results;    // for each block and each row, alike for C and D
};

}  // namespace kermes::sim::isa
