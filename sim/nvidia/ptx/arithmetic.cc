// The instructions that compute one register from others. The approximate ones are exact here.

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <map>
#include <span>

#include "ptx/program.h"

namespace ptx {
namespace {

using X = const Sources&;
using Wide = __int128;

struct Entry {
  std::string_view name;
  Function function;
};

enum Relation { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

int bits(X x) { return x.instruction.widths[1].bits; }
bool is_signed(X x) { return x.instruction.widths[1].kind == 's'; }
Wide number(X x, Word word) { return is_signed(x) ? Wide{static_cast<int64_t>(word)} : Wide{word}; }
Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

Word high_product(X x) {
  using Unsigned = unsigned __int128;
  return static_cast<Unsigned>(number(x, x.a)) * static_cast<Unsigned>(number(x, x.b)) >> bits(x);
}

Word product_part(X x) { return x.instruction.has("hi") ? high_product(x) : x.a * x.b; }

// For `add.cc`, `subc` and their kin. With a `sign` of -1, the flag is a borrow.
Word with_carry(X x, Word a, Word b, int sign) {
  Word mask = x.instruction.widths[0].mask;
  bool carried = x.instruction.name[0].ends_with('c') && x.carry;
  Wide sum = Wide{a & mask} + sign * (Wide{b & mask} + carried);
  if (x.instruction.has("cc")) x.carry = sum < 0 || sum > mask;
  return sum;
}

Word extract_field(X x) {
  Word position = x.b & 0xff, length = x.c & 0xff;
  if (length == 0) return 0;
  Word field = number(x, x.a) >> std::min<Word>(position, 64);
  return length >= 64 ? field : Type(is_signed(x) ? 's' : 'u', length).extend(field);
}

Word insert_field(X x) {
  Word position = x.c & 0xff;
  if (position >= 64) return x.b;
  Word mask = low_bits(x.d & 0xff) << position;
  return (x.b & ~mask) | (x.a << position & mask);
}

Word permute(X x) {
  Word bytes = x.b << 32 | x.a, result = 0;
  for (int i = 0; i < 4; ++i) {
    Word selector = x.c >> 4 * i, byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

Word funnel_shift(X x) {
  Word count = x.instruction.has("clamp") ? std::min<Word>(x.c, 32) : x.c & 31;
  Word both = x.b << 32 | x.a;
  return x.instruction.has("l") ? both << count >> 32 : both >> count;
}

template <typename T>
Word compare(X x, T a, T b) {
  Relation found = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (x.instruction.relations & found) != 0;
}

// On the two halves of a word, for names such as `max.s16x2`.
Word by_halves(X x) {
  Type half(x.instruction.name.back()[0], 16);
  const std::string& name = x.instruction.name[0];
  auto apply = [&](int shift) {
    int64_t a = half.extend(x.a >> shift), b = half.extend(x.b >> shift);
    int64_t result = name == "add" ? a + b : name == "min" ? std::min(a, b) : std::max(a, b);
    return (x.instruction.has("relu") && result < 0 ? 0 : result) & half.mask;
  };
  return apply(16) << 16 | apply(0);
}

constexpr Entry kIntegerFunctions[] = {
    {"mov", [](X x) { return x.a; }},
    {"selp", [](X x) { return x.c ? x.a : x.b; }},
    {"add", [](X x) { return x.a + x.b; }},
    {"sub", [](X x) { return x.a - x.b; }},
    {"neg", [](X x) { return -x.a; }},
    {"abs", [](X x) { return number(x, x.a) < 0 ? -x.a : x.a; }},
    {"mul.lo", [](X x) { return x.a * x.b; }},
    {"mul.wide", [](X x) { return x.a * x.b; }},
    {"mul.hi", high_product},
    {"mad.lo", [](X x) { return x.a * x.b + x.c; }},
    {"mad.wide", [](X x) { return x.a * x.b + x.c; }},
    {"add.cc", [](X x) { return with_carry(x, x.a, x.b, 1); }},
    {"addc", [](X x) { return with_carry(x, x.a, x.b, 1); }},
    {"addc.cc", [](X x) { return with_carry(x, x.a, x.b, 1); }},
    {"sub.cc", [](X x) { return with_carry(x, x.a, x.b, -1); }},
    {"subc", [](X x) { return with_carry(x, x.a, x.b, -1); }},
    {"subc.cc", [](X x) { return with_carry(x, x.a, x.b, -1); }},
    {"mad.lo.cc", [](X x) { return with_carry(x, product_part(x), x.c, 1); }},
    {"madc.lo.cc", [](X x) { return with_carry(x, product_part(x), x.c, 1); }},
    {"madc.hi", [](X x) { return with_carry(x, product_part(x), x.c, 1); }},
    {"madc.hi.cc", [](X x) { return with_carry(x, product_part(x), x.c, 1); }},
    // What a division by zero gives is not specified.
    {"div", [](X x) -> Word { return x.b ? number(x, x.a) / number(x, x.b) : 0xdead; }},
    {"rem", [](X x) -> Word { return x.b ? number(x, x.a) % number(x, x.b) : 0xdead; }},
    {"min", [](X x) { return number(x, x.a) < number(x, x.b) ? x.a : x.b; }},
    {"max", [](X x) { return number(x, x.a) > number(x, x.b) ? x.a : x.b; }},
    {"min.relu",
     [](X x) -> Word { return std::max<Wide>(std::min(number(x, x.a), number(x, x.b)), 0); }},
    {"max.relu", [](X x) -> Word { return std::max<Wide>({number(x, x.a), number(x, x.b), 0}); }},
    {"and", [](X x) { return x.a & x.b; }},
    {"or", [](X x) { return x.a | x.b; }},
    {"xor", [](X x) { return x.a ^ x.b; }},
    {"not", [](X x) { return ~x.a; }},
    {"shl", [](X x) { return x.b >= 64 ? 0 : x.a << x.b; }},
    {"shr", [](X x) -> Word { return number(x, x.a) >> std::min<Word>(x.b, 64); }},
    {"shf.l.wrap", funnel_shift},
    {"shf.r.wrap", funnel_shift},
    {"shf.l.clamp", funnel_shift},
    {"shf.r.clamp", funnel_shift},
    {"popc", [](X x) -> Word { return std::popcount(x.a); }},
    {"clz", [](X x) -> Word { return std::countl_zero(x.a) - (64 - bits(x)); }},
    {"bfe", extract_field},
    {"bfi", insert_field},
    {"prmt", permute},
    {"setp", [](X x) { return compare(x, number(x, x.a), number(x, x.b)); }},
};

// Floats.

template <typename T>
T flushed(X x, T value) {
  return x.instruction.flushes && std::fpclassify(value) == FP_SUBNORMAL ? value * 0 : value;
}

float as_f32(X x, Word word) {
  return flushed(x, std::bit_cast<float>(static_cast<uint32_t>(word)));
}

double as_real(X x, Word word) {
  if (bits(x) == 16) return std::bit_cast<_Float16>(static_cast<uint16_t>(word));
  return bits(x) == 32 ? as_f32(x, word) : flushed(x, std::bit_cast<double>(word));
}

// Below 64 bits, every NaN that an instruction makes is the same one, whatever went in.
Word from_real(X x, double value) { return std::bit_cast<Word>(flushed(x, value)); }
Word from_real(X x, float value) {
  return std::isnan(value) ? 0x7fff'ffff : std::bit_cast<uint32_t>(flushed(x, value));
}
Word to_f16(double value) {
  return std::isnan(value) ? 0x7fff : std::bit_cast<uint16_t>(static_cast<_Float16>(value));
}

template <auto kFunction>
Word real(X x) {
  if (bits(x) == 64)
    return from_real(x, kFunction(as_real(x, x.a), as_real(x, x.b), as_real(x, x.c)));
  return from_real(x, kFunction(as_f32(x, x.a), as_f32(x, x.b), as_f32(x, x.c)));
}

// A number wins over NaN, and -0 is less than 0.
template <typename T>
T least(T a, T b) {
  return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b);
}

constexpr Entry kFloatFunctions[] = {
    {"add", real<[](auto a, auto b, auto) { return a + b; }>},
    {"sub", real<[](auto a, auto b, auto) { return a - b; }>},
    {"mul", real<[](auto a, auto b, auto) { return a * b; }>},
    {"div", real<[](auto a, auto b, auto) { return a / b; }>},
    {"fma", real<[](auto a, auto b, auto c) { return std::fma(a, b, c); }>},
    {"neg", real<[](auto a, auto, auto) { return -a; }>},
    {"abs", real<[](auto a, auto, auto) { return std::abs(a); }>},
    {"rcp", real<[](auto a, auto, auto) { return 1 / a; }>},
    {"sqrt", real<[](auto a, auto, auto) { return std::sqrt(a); }>},
    {"rsqrt", real<[](auto a, auto, auto) { return 1 / std::sqrt(a); }>},
    {"ex2", real<[](auto a, auto, auto) { return std::exp2(a); }>},
    {"lg2", real<[](auto a, auto, auto) { return std::log2(a); }>},
    {"min", real<[](auto a, auto b, auto) { return least(a, b); }>},
    {"max", real<[](auto a, auto b, auto) { return -least(-a, -b); }>},
    {"min.NaN", real<[](auto a, auto b, auto) { return a != a || b != b ? a + b : least(a, b); }>},
    {"max.NaN",
     real<[](auto a, auto b, auto) { return a != a || b != b ? a + b : -least(-a, -b); }>},
    {"copysign",
     [](X x) { return (x.b & low_bits(bits(x) - 1)) | (x.a & ~low_bits(bits(x) - 1)); }},
    {"setp", [](X x) { return compare(x, as_real(x, x.a), as_real(x, x.b)); }},
};

// Rounding is done by the host, in the instruction's mode.
Word convert(X x) {
  const Instruction& instruction = x.instruction;
  Type to = instruction.widths[0];
  if (instruction.widths[1].kind != 'f') {
    if (to.kind != 'f') return x.a;
    long double exact = number(x, x.a);
    if (to.bits == 16) return to_f16(static_cast<double>(exact));
    return to.bits == 32 ? from_real(x, static_cast<float>(exact))
                         : from_real(x, static_cast<double>(exact));
  }
  double value = as_real(x, x.a);
  if (instruction.name[1].size() == 3 && instruction.name[1].ends_with('i'))
    value = std::rint(value);
  if (to.kind != 'f') {
    if (std::isnan(value)) return to.bits == 64 || bits(x) == 64 ? Word{1} << (to.bits - 1) : 0;
    return static_cast<Wide>(std::clamp<long double>(value, -Wide{to.sign}, to.mask - to.sign));
  }
  if (instruction.name[1] == "sat") value = value > 0 ? std::min(value, 1.0) : 0;
  if (to.bits == 16) return to_f16(value);
  return to.bits == 32 ? from_real(x, static_cast<float>(value)) : from_real(x, value);
}

// Takes the modifiers that are data out of the name, and returns what is left of it.
std::string read_modifiers(Instruction& x) {
  static const std::map<std::string_view, int> roundings = {
      {"rn", FE_TONEAREST},  {"rz", FE_TOWARDZERO},  {"rm", FE_DOWNWARD},  {"rp", FE_UPWARD},
      {"rni", FE_TONEAREST}, {"rzi", FE_TOWARDZERO}, {"rmi", FE_DOWNWARD}, {"rpi", FE_UPWARD}};
  constexpr std::array kComparisons = {"",    "lt",  "eq",  "le",  "gt",  "ne",  "ge", "num",
                                       "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
  std::string key = x.name[0];
  for (size_t i = 1; i < x.name.size() - x.types.size(); ++i) {
    const std::string& part = x.name[i];
    if (auto found = std::ranges::find(kComparisons, part); found != kComparisons.end()) {
      x.relations = static_cast<int>(found - kComparisons.begin());
    } else if (roundings.contains(part)) {
      x.rounding = roundings.at(part);
    } else if (part == "ftz") {
      x.flushes = true;
    } else if (part != "approx") {
      key += '.' + part;
    }
  }
  return key;
}

Function find_function(Instruction& x) {
  std::string key = read_modifiers(x);
  if (key == "cvt.f16x2")
    return [](X in) { return to_f16(as_real(in, in.a)) << 16 | to_f16(as_real(in, in.b)); };
  if (x.has("s16x2") || x.has("u16x2")) {
    return key == "add" || key.starts_with("min") || key.starts_with("max") ? by_halves : nullptr;
  }
  if (x.types.size() == 2) {
    return key == "cvt" || (key == "cvt.sat" && x.types[0].kind == 'f') ? convert : nullptr;
  }
  bool is_float = x.types[0].kind == 'f' && key != "mov" && key != "selp";
  if (is_float && x.types[0].bits == 16) return nullptr;
  // With no rounding named, the assembler is free to fuse these, and the result is not known.
  if (is_float && x.name.size() == 2 && (key == "add" || key == "sub" || key == "mul"))
    return nullptr;
  using Table = std::span<const Entry>;
  Table table = is_float ? Table(kFloatFunctions) : Table(kIntegerFunctions);
  auto found = std::ranges::find(table, key, &Entry::name);
  return found == table.end() ? nullptr : found->function;
}

}  // namespace

void decode_arithmetic(Instruction& x) {
  if (!x.types.empty() && x.operands.size() <= x.registers.size()) x.function = find_function(x);
  if (!x.function) throw Unreadable("an unknown instruction: " + x.text);
  for (size_t i = 0; i < x.operands.size(); ++i) x.registers[i] = x.operands[i][0];

  const std::string& name = x.name[0];
  x.widths.fill(x.types.back());
  x.widths[0] = x.types[0];
  if (x.has("wide")) x.widths[0] = x.widths[3] = Type(x.types[0].kind, 2 * x.types[0].bits);
  if (name == "setp") x.widths[0] = Type('b', 1);
  if (name == "selp") x.widths[3] = Type('b', 1);
  if (name == "shl" || name == "shr") x.widths[2] = Type('u', 32);
}

}  // namespace ptx
