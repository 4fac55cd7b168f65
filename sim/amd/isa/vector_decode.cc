// From the text of a vector ALU instruction to its Steps.
#include "isa/stop.h"
#include "isa/vector_alu.h"

namespace kermes::sim::isa {
namespace {

constexpr Field kLowHalf = {0, 16};
constexpr Field kHighHalf = {16, 16};

bool is_float(Format format) {
  return format == Format::F16 || format == Format::F32 || format == Format::F64;
}

bool bit(uint32_t bits, size_t position) { return bits >> position & 1; }

// An SDWA selector: BYTE_n, WORD_n or DWORD.
Field selected(std::string_view selector) {
  if (selector == "DWORD") return {};
  const uint8_t width = selector.starts_with("BYTE") ? 8 : 16;
  return {static_cast<uint8_t>((selector.back() - '0') * width), width};
}

VectorSource make_source(const Operand& operand, Format format, Field field = {}) {
  VectorSource source;
  source.is_vgpr = operand.kind == Operand::kVgpr;
  source.index = operand.index;
  if (!source.is_vgpr) source.scalar = ScalarSource(operand, format);
  source.wide = is_64_bit(format);
  source.is_f32 = format == Format::F32;
  source.field = operand.part == Part::High ? kHighHalf : field;
  source.field.sign_extend = operand.sign_extend;
  const U32 sign = is_16_bit(format) ? 0x8000 : 0x80000000;
  source.clear = operand.absolute ? sign : 0;
  source.flip = operand.negate ? sign : 0;
  // A 16-bit operation ignores the high half by itself.
  const bool whole = source.field.shift == 0 && source.field.width >= (is_16_bit(format) ? 16 : 32);
  source.plain = whole && !operand.absolute && !operand.negate;
  return source;
}

void write_only(Field field, bool preserve, VectorResult& result) {
  result.field = field;
  result.preserve = preserve;
  result.plain = false;
}

// The operation `name`, with the modifiers of its result.
std::optional<std::pair<VectorOp, Step>> start(const Assembly& assembly, const std::string& name) {
  const VectorOp* op = VectorOps::all().find(name);
  if (op == nullptr) return std::nullopt;
  const bool clamp = assembly.has("clamp");
  const bool floating = is_float(op->result);
  if (clamp && !floating) op = VectorOps::all().find(name + "+clamp");
  if (op == nullptr) unsupported("clamp on this instruction");

  Step step{op->loop, op->variant};
  while (op->sources[step.source_count] != Format::None) ++step.source_count;
  step.result.format = op->result;
  if (op->result != Format::None) step.result.index = assembly.operand(0).index;
  if (floating) {
    step.result.clamp = clamp;
    step.result.factor = static_cast<float>(assembly.number("mul", 1)) / assembly.number("div", 1);
    step.result.plain = !clamp && step.result.factor == 1;
  }
  return std::pair(*op, step);
}

void decode_result_field(const Assembly& assembly, Step& step) {
  if (const auto selector = assembly.modifier("dst_sel")) {
    Field field = selected(*selector);
    field.sign_extend = assembly.modifier("dst_unused") == "UNUSED_SEXT";
    write_only(field, assembly.modifier("dst_unused") == "UNUSED_PRESERVE", step.result);
  } else if (is_16_bit(step.result.format)) {
    if (assembly.family->zeroes_high_half && (assembly.vop1_or_vop2 || assembly.has_word("legacy")))
      return;
    const bool high = assembly.operand(0).part == Part::High || assembly.has_word("mixhi") ||
                      bit(assembly.bits("op_sel"), step.source_count);
    write_only(high ? kHighHalf : kLowHalf, true, step.result);
  }
}

// In fma_mix and mad_mix, op_sel_hi says that a source is f16, and op_sel which half it is.
VectorSource mixed_source(const Assembly& assembly, const Operand& operand, size_t i) {
  if (!bit(assembly.bits("op_sel_hi"), i)) return make_source(operand, Format::F32);
  VectorSource source =
      make_source(operand, Format::F16, bit(assembly.bits("op_sel"), i) ? kHighHalf : kLowHalf);
  source.from_half = true;
  source.plain = false;
  return source;
}

VectorSource dot_source(const Assembly& assembly, Operand operand, Format format, size_t i) {
  if (assembly.has("op_sel") || assembly.has("op_sel_hi")) unsupported("op_sel on a dot product");
  const bool low = bit(assembly.bits("neg_lo"), i);
  const bool high = bit(assembly.bits("neg_hi"), i);
  if (format == Format::F32) {
    operand.negate = low;
    operand.absolute = high;
  }
  VectorSource source = make_source(operand, format);
  if (format == Format::F16Pair) {
    source.flip = U32{low} << 15 | U32{high} << 31;
    source.plain = source.flip == 0;
  }
  return source;
}

VectorSource decode_source(const Assembly& assembly, const Operand& operand, Format format,
                           size_t i) {
  if (is_one_of(split(assembly.name, "_").at(2), "mix mixlo mixhi"))
    return mixed_source(assembly, operand, i);
  if (assembly.name.starts_with("v_dot")) {
    if (operand.kind == Operand::kReal && format != Format::F32 && assembly.has_word("bf16"))
      unsupported("an inline bf16 constant");
    const bool is_packed =
        !assembly.vop1_or_vop2 && !is_one_of(assembly.name, "v_dot2_f16_f16 v_dot2_bf16_bf16");
    if (is_packed) return dot_source(assembly, operand, format, i);
  }
  const bool high = is_16_bit(format) && bit(assembly.bits("op_sel"), i);
  const auto selector = assembly.modifier("src" + std::to_string(i) + "_sel");
  return make_source(operand, format, selector ? selected(*selector) : high ? kHighHalf : Field{});
}

// The text lists the result, the flags, the sources and the mask, as far as there are any. An
// accumulating instruction leaves out its last source, and some leave out a mask that is VCC.
std::optional<Step> decode_step(const Assembly& assembly) {
  auto started = start(assembly, assembly.name);
  if (!started) return std::nullopt;
  auto& [op, step] = *started;
  const size_t count = assembly.operands.size();
  size_t next = op.result == Format::None ? 0 : 1;
  step.sets_exec = assembly.name.starts_with("v_cmpx");
  if (op.gives_flag && !(step.sets_exec && count == 2))
    step.flag_index = assembly.operand(next++).index;
  const bool accumulates =
      is_one_of(split(assembly.name, "_")[1], "fmac mac dot2c dot2acc dot4c dot8c");
  for (size_t i = 0; i < step.source_count; ++i) {
    const Operand& operand = assembly.operand(accumulates && i == 2 ? 0 : next++);
    step.sources[i] = decode_source(assembly, operand, op.sources[i], i);
  }
  if (op.reads_mask) {
    const Operand mask = next < count ? assembly.operand(next) : Operand{Operand::kSgpr, kVcc};
    step.mask = ScalarSource(mask, Format::U64);
  }
  if (assembly.has_word("iu8") || assembly.has_word("iu4")) step.variant = assembly.bits("neg_lo");
  if (assembly.has_word("bitop3")) step.variant = assembly.number("bitop3");
  decode_result_field(assembly, step);
  return step;
}

// One half of a packed operand: a register of a pair for 32-bit elements, else half a register.
VectorSource packed_source(Operand operand, Format format, bool high) {
  if (is_16_bit(format)) return make_source(operand, format, high ? kHighHalf : kLowHalf);
  if (high && operand.is_constant()) {
    operand.integer = operand.constant(format) >> 32;
    operand.kind = Operand::kInteger;
  } else {
    operand.index += high;
  }
  return make_source(operand, format);
}

// v_pk_X is v_X on the low elements and again on the high ones.
InstructionPtr decode_packed(const Assembly& assembly) {
  const auto started = start(assembly, "v_" + assembly.name.substr(std::size("v_pk")));
  if (!started) return nullptr;
  const auto& [op, common] = *started;
  const bool is_move = assembly.name == "v_pk_mov_b32";
  std::array<Step, 2> steps = {common, common};
  for (const size_t high : {0, 1}) {
    Step& step = steps[high];
    const uint32_t picks =
        high && !is_move ? assembly.bits("op_sel_hi", 7) : assembly.bits("op_sel");
    for (size_t i = 0; i < step.source_count; ++i) {
      const size_t position = is_move ? high : i;
      Operand operand = assembly.operand(assembly.has_word("fmac") && i == 2 ? 0 : 1 + position);
      operand.negate = bit(assembly.bits(high ? "neg_hi" : "neg_lo"), position);
      step.sources[i] = packed_source(operand, op.sources[i], bit(picks, position));
    }
    if (is_16_bit(op.result)) {
      write_only(high ? kHighHalf : kLowHalf, true, step.result);
    } else {
      step.result.index += high;
    }
  }
  return make_vector_alu(steps[0], steps[1]);
}

InstructionPtr decode_pair(const Assembly& first, Assembly second) {
  second.family = first.family;
  const std::optional<Step> steps[] = {decode_step(first), decode_step(second)};
  return steps[0] && steps[1] ? make_vector_alu(*steps[0], *steps[1]) : nullptr;
}

InstructionPtr decode_swap(Assembly move) {
  move.name.replace(2, 4, "mov");
  Assembly back = move;
  back.operands = {move.operand(1), move.operand(0)};
  return decode_pair(move, back);
}

// s_X and v_s_X on floats are v_X on one value.
InstructionPtr decode_scalar_float(Assembly assembly) {
  assembly.name.replace(0, assembly.name.find("s_") + 1, "v");
  if (assembly.has_word("cmp")) assembly.operands.insert(assembly.operands.begin(), Operand{});
  if (assembly.name == "v_cvt_hi_f32_f16") {
    assembly.name = "v_cvt_f32_f16";
    assembly.operands.back().part = Part::High;
  }
  const std::optional<Step> step = decode_step(assembly);
  return step ? make_scalar_float(*step) : nullptr;
}

InstructionPtr decode_any(const Assembly& assembly) {
  if (assembly.has_word("s")) {
    const bool on_floats = assembly.has_word("f32") || assembly.has_word("f16");
    return on_floats ? decode_scalar_float(assembly) : nullptr;
  }
  if (!assembly.name.starts_with("v_")) return nullptr;
  if (!assembly.dual.empty()) return decode_pair(assembly, assembly.dual[0]);
  if (assembly.name.starts_with("v_pk_")) return decode_packed(assembly);
  if (assembly.name.starts_with("v_swap_")) return decode_swap(assembly);
  const std::optional<Step> step = decode_step(assembly);
  if (!step) return nullptr;
  if (const std::optional<LaneMap> dpp = decode_dpp(assembly)) return make_vector_alu(*step, *dpp);
  return make_vector_alu(*step, (assembly.has_word("movrels") ? kIndexedSource0 : 0) |
                                    (assembly.has_word("movreld") ? kIndexedResult : 0));
}

}  // namespace

InstructionPtr decode_vector_alu(const Assembly& assembly) {
  InstructionPtr instruction = decode_any(assembly);
  if (instruction) instruction->needs_all(assembly);
  return instruction;
}

}  // namespace kermes::sim::isa
