// A vector ALU instruction: one or two operations, with all that happens to their operands on the
// way in and out. Every encoding comes down to this form.
#pragma once

#include "isa/instruction.h"
#include "isa/lane_map.h"
#include "isa/vector_ops.h"

namespace kermes::sim::isa {

// Part of a 32-bit register.
struct Field {
  uint8_t shift = 0;
  uint8_t width = 32;
  bool sign_extend = false;
};

struct VectorSource {
  ScalarSource scalar;  // unless it is a VGPR
  bool is_vgpr = false;
  bool wide = false;
  bool plain = true;  // none of what follows applies
  bool is_f32 = false;
  bool from_half = false;  // an f16 that the operation takes as f32
  Field field;
  uint16_t index = 0;
  U32 clear = 0;  // abs and neg, on the highest word
  U32 flip = 0;
};

struct VectorResult {
  Format format = Format::None;
  bool plain = true;  // none of what follows applies
  bool clamp = false;
  bool preserve = false;  // the bits outside the field
  Field field;
  uint16_t index = 0;
  float factor = 1;  // omod
};

struct Step {
  U64 (*loop)(const Ports& ports, U32 lanes) = nullptr;
  U32 variant = 0;
  uint8_t source_count = 0;
  uint8_t flag_index = kNull;  // where the flags go
  bool sets_exec = false;
  bool plain = false;  // set by make_vector_alu if nothing is modified
  std::array<VectorSource, 3> sources;
  VectorResult result;
  ScalarSource mask;
};

// Bits for the operands that M0 counts on, as in s_set_gpr_idx_on. Source i has bit i.
inline constexpr U32 kIndexedSource0 = 1;
inline constexpr U32 kIndexedResult = 8;

InstructionPtr make_vector_alu(const Step& step, U32 indexed_operands);
InstructionPtr make_vector_alu(const Step& step, const LaneMap& dpp);

// The step's sources are scalar, and so is its result. A flag goes to SCC.
InstructionPtr make_scalar_float(const Step& step);

// Both steps read their sources before either writes.
InstructionPtr make_vector_alu(const Step& first, const Step& second);

}  // namespace kermes::sim::isa
