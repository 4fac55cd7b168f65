#include "isa/small_floats.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "isa/instruction.h"
#include "isa/operation.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

constexpr uint8_t kSign = 0x80;
constexpr uint8_t kAllOnes = 0x7f;
constexpr uint8_t kBf8Infinity = 0x7c;

uint32_t read(const Wave& wave, const Operand& operand, uint32_t lane) {
  return operand.kind == Operand::kVgpr ? wave.vgpr[operand.index][lane]
                                        : ScalarSource(operand, Format::F32).read(wave);
}

// One byte or two become as many floats. gfx9 picks them with SDWA, and gfx12 with op_sel.
InstructionPtr decode_widening(const Assembly& assembly, const Float8& format) {
  const Operand to = assembly.operand(0);
  const Operand from = assembly.operand(1);
  uint32_t first = assembly.number("byte_sel");
  if (from.part == Part::High || assembly.bits("op_sel") & 1) first = 2;
  if (const auto selector = assembly.modifier("src0_sel"); selector && selector != "DWORD") {
    first = (selector->back() - '0') * (selector->starts_with("WORD") ? 2 : 1);
  }
  return make_instruction(assembly, [=, &format](Wave& wave) {
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint32_t bytes = read(wave, from, lane) >> 8 * first;
      for (uint32_t i = 0; i < to.count; ++i) {
        wave.vgpr[to.index + i][lane] = to_bits(format.widen(bytes >> 8 * i));
      }
    });
  });
}

// Two floats become one half of a register.
InstructionPtr decode_narrowing(const Assembly& assembly, const Float8& format) {
  const Operand to = assembly.operand(0);
  const std::array sources = {assembly.operand(1), assembly.operand(2)};
  const uint32_t shift = to.part == Part::High || assembly.bits("op_sel") & 4 ? 16 : 0;
  return make_instruction(assembly, [=, &format](Wave& wave) {
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const auto narrow = [&](const Operand& source) -> uint32_t {
        float value = from_bits<float>(read(wave, source, lane));
        if (source.absolute) value = std::abs(value);
        return format.narrow(source.negate ? -value : value);
      };
      const uint32_t pair = narrow(sources[0]) | narrow(sources[1]) << 8;
      uint32_t& word = wave.vgpr[to.index][lane];
      word = (word & ~(0xffffU << shift)) | pair << shift;
    });
  });
}

}  // namespace

Float8::Float8(int fraction_bits, int bias, uint8_t largest)
    : fraction_bits_(fraction_bits), bias_(bias), largest_(largest) {
  using Limits = std::numeric_limits<float>;
  for (int bits = 0; bits < kSign; ++bits) {
    const int exponent = std::max(bits >> fraction_bits, 1);
    const int units = bits - ((exponent - 1) << fraction_bits);
    values_[bits] = bits <= largest        ? std::ldexp(units, exponent - bias - fraction_bits)
                    : bits == kBf8Infinity ? Limits::infinity()
                                           : Limits::quiet_NaN();
    values_[bits | kSign] = -values_[bits];
  }
  if (largest == kAllOnes) values_[kSign] = Limits::quiet_NaN();
}

const Float8& Float8::ocp(bool is_bf8) {
  static const Float8 kFormats[] = {{3, 7, kAllOnes - 1}, {2, 15, kBf8Infinity - 1}};
  return kFormats[is_bf8];
}

const Float8& Float8::of(const Family& family, bool is_bf8) {
  static const Float8 kFormats[] = {{3, 8, kAllOnes}, {2, 16, kAllOnes}};
  return family.has_own_float8 ? kFormats[is_bf8] : ocp(is_bf8);
}

uint8_t Float8::narrow(float value) const {
  const bool has_negative_zero = largest_ != kAllOnes;
  const uint8_t sign = std::signbit(value) ? kSign : 0;
  if (value != value) return has_negative_zero ? sign | kAllOnes : kSign;
  const float magnitude = std::min(std::abs(value), 2 * values_[largest_]);
  const int exponent = std::max(std::ilogb(magnitude), 1 - bias_);
  const int units = std::lrint(std::ldexp(magnitude, fraction_bits_ - exponent));
  // The pattern after the largest value is what each format gives for an overflow.
  const int bits = std::min(((exponent + bias_ - 1) << fraction_bits_) + units, largest_ + 1);
  return bits == 0 && !has_negative_zero ? 0 : sign | bits;
}

InstructionPtr decode_float8_conversion(const Assembly& assembly) {
  const bool widens =
      is_one_of(assembly.name, "v_cvt_f32_fp8 v_cvt_f32_bf8 v_cvt_pk_f32_fp8 v_cvt_pk_f32_bf8");
  if (!widens && !is_one_of(assembly.name, "v_cvt_pk_fp8_f32 v_cvt_pk_bf8_f32")) return nullptr;
  for (const Modifier& modifier : assembly.modifiers) {
    if (!is_one_of(modifier.name, "op_sel byte_sel src0_sel"))
      unsupported(modifier.name + " on this conversion");
  }
  const Float8& format = Float8::of(*assembly.family, assembly.has_word("bf8"));
  return widens ? decode_widening(assembly, format) : decode_narrowing(assembly, format);
}

}  // namespace kermes::sim::isa
