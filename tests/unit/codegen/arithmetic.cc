// Every element-wise op on every pair of awkward values, against plain C++.

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/harness.h"

namespace kermes::codegen {
namespace {

Scalars awkward_values(ElementType type) {
  Scalars values{Scalar::lowest(type), Scalar::highest(type)};
  if (is_float(type)) {
    for (double size :
         {0.0, 0.3, 0.49999997, 0.5, 1.0, 1.5, 2.5, 127.5, 128.0, 255.5, 256.0, 65504.0, 65520.0,
          0x1p31, 0x1p32, 0x1p63, 0x1p64, 1e300, 1e-7, 1e-40, 1e-320,
          // Just past a tie of F16 and of BF16, by less than F32 can hold.
          1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-11, 1 + 0x3p-8}) {
      values.push_back(Scalar::of(type, size));
      values.push_back(Scalar::of(type, -size));
    }
    values.push_back(Scalar::of(type, NAN));
  } else {
    for (int64_t value : {0L, 1L, -1L, 2L, 7L, -7L, 8L, 15L, 16L, 31L, 32L, 63L, 64L, 100L, 70000L,
                          0x123456789abcdefL}) {
      values.push_back(Scalar::of_integer(type, value));
    }
  }
  return values;
}

__int128 exact(Scalar x) { return is_signed(x.type) ? __int128{x.as_integer()} : __int128{x.bits}; }

__int128 integer_result(Opcode op, Scalar a, Scalar b) {
  __int128 x = exact(a);
  __int128 y = exact(b);
  int width = 8 * byte_size(a.type);
  int shift = static_cast<int>(std::min<uint64_t>(b.bits, width));
  // clang-format off
  switch (op) {
    case Opcode::Abs: return x < 0 ? -x : x;
    case Opcode::Neg: return -x;
    case Opcode::Not: return a.type == ElementType::Bool ? !x : ~x;
    case Opcode::Popcount: return std::popcount(a.bits);
    case Opcode::LeadingZeros: return width - std::bit_width(a.bits);
    case Opcode::Add: return x + y;
    case Opcode::Sub: return x - y;
    case Opcode::Mul: return a.bits * b.bits;
    case Opcode::Div: return y == 0 ? -1 : x / y;
    case Opcode::Rem: return y == 0 ? x : x % y;
    case Opcode::Min: return std::min(x, y);
    case Opcode::Max: return std::max(x, y);
    case Opcode::And: return x & y;
    case Opcode::Or: return x | y;
    case Opcode::Xor: return x ^ y;
    case Opcode::ShiftLeft: return x << shift;
    case Opcode::ShiftRight: return __int128{a.bits} >> shift;
    case Opcode::ShiftRightSigned: return exact({ir::signed_type(width / 8), a.bits}) >> shift;
    case Opcode::Equal: return x == y;
    case Opcode::NotEqual: return x != y;
    case Opcode::Less: return x < y;
    case Opcode::LessEqual: return x <= y;
    default: throw std::logic_error(to_string(op));
  }
  // clang-format on
}

template <typename T>
T minimum(T x, T y) {
  if (std::isnan(x) || std::isnan(y)) return NAN;
  return x < y || (x == y && std::signbit(x)) ? x : y;
}

template <typename T>
T float_result(Opcode op, T x, T y) {
  // clang-format off
  switch (op) {
    case Opcode::Abs: return std::abs(x);
    case Opcode::Neg: return -x;
    case Opcode::Floor: return std::floor(x);
    case Opcode::Ceil: return std::ceil(x);
    case Opcode::RoundEven: return std::nearbyint(x);
    case Opcode::RoundAway: return std::round(x);
    case Opcode::Add: return x + y;
    case Opcode::Sub: return x - y;
    case Opcode::Mul: return x * y;
    case Opcode::Div: return x / y;
    case Opcode::Rem: return std::fmod(x, y);
    case Opcode::Min: return minimum(x, y);
    case Opcode::Max: return -minimum(-x, -y);
    case Opcode::Equal: return x == y;
    case Opcode::NotEqual: return x != y;
    case Opcode::Less: return x < y;
    case Opcode::LessEqual: return x <= y;
    case Opcode::Sqrt: return std::sqrt(x);
    case Opcode::Rsqrt: return 1 / std::sqrt(x);
    case Opcode::Cbrt: return std::cbrt(x);
    case Opcode::Exp: return std::exp(x);
    case Opcode::Expm1: return std::expm1(x);
    case Opcode::Log: return std::log(x);
    case Opcode::Log1p: return std::log1p(x);
    case Opcode::Tanh: return std::tanh(x);
    case Opcode::Sin: return std::sin(x);
    case Opcode::Cos: return std::cos(x);
    case Opcode::Tan: return std::tan(x);
    case Opcode::Erf: return std::erf(x);
    case Opcode::Pow: return std::pow(x, y);
    case Opcode::Atan2: return std::atan2(x, y);
    default: throw std::logic_error(to_string(op));
  }
  // clang-format on
}

Scalar expected(Opcode op, Scalar x, Scalar y) {
  ElementType type = kind(op) == ir::OpKind::Comparison ? ElementType::Bool : x.type;
  if (!is_float(x.type)) return Scalar::of_integer(type, integer_result(op, x, y));
  if (x.type == ElementType::F64) {
    return Scalar::of(type, float_result(op, x.as_double(), y.as_double()));
  }
  return Scalar::of(type, float_result<float>(op, x.as_double(), y.as_double()));
}

Scalar converted(Scalar x, ElementType to) {
  if (to == ElementType::Bool) return {to, x.as_double() != 0};
  if (!is_float(x.type)) {
    if (!is_float(to)) return Scalar::of_integer(to, x.as_integer());
    return Scalar::of(to, to == ElementType::F64 ? x.as_double() : static_cast<float>(exact(x)));
  }
  double value = x.as_double();
  if (is_float(to)) return Scalar::of(to, value);
  __int128 whole = std::isnan(value) ? 0 : std::clamp(value, -1e30, 1e30);
  return Scalar::of_integer(
      to, std::clamp(whole, exact(Scalar::lowest(to)), exact(Scalar::highest(to))));
}

// Stops at the first wrong element. Any NaN will do for another.
void expect_each(const std::string& what, const Scalars& actual, const Scalars& x, const Scalars& y,
                 const std::function<Scalar(Scalar, Scalar)>& reference, int ulps = 0) {
  for (size_t i = 0; i < x.size(); ++i) {
    Scalar wanted = reference(x[i], y[i]);
    if (std::isnan(wanted.as_double()) && std::isnan(actual[i].as_double())) continue;
    ASSERT_LE(std::max(actual[i].bits, wanted.bits) - std::min(actual[i].bits, wanted.bits), ulps)
        << what << " of " << to_string(x[i]) << " and " << to_string(y[i]) << " gave "
        << to_string(actual[i]) << ", not " << to_string(wanted);
  }
}

// With one thread a GPU's values are uniform, and go to its scalar unit where they can.
void for_each_setting(const std::function<void(const Setting&)>& check) {
  kernel::Cpu native = host::detect_cpu();
  for (const Setting& setting :
       {on_host(native, 1), on_host(native, 3), on_host(native, 8), on_host(sse2(), 1),
        on_host(sse2(), 4), on_card("gfx942", 1, 1), on_card("gfx942", 2, 64),
        on_card("gfx1100", 1, 1), on_card("gfx1100", 2, 64), on_card("gfx950", 2, 64)}) {
    SCOPED_TRACE(setting.name());
    EXPECT_NO_THROW(check(setting));
  }
}

// The host calls the very functions that give the expected values, and a GPU has its own.
int allowed_ulps(Opcode op, const Setting& setting) {
  bool is_exact = op == Opcode::Rem || op == Opcode::Sqrt || op == Opcode::Rsqrt;
  return setting.is_gpu() && kind(op) == ir::OpKind::Function && !is_exact ? 2 : 0;
}

class EveryType : public testing::TestWithParam<ElementType> {};

INSTANTIATE_TEST_SUITE_P(Arithmetic, EveryType, testing::ValuesIn(kAllTypes),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(EveryType, GivesDefinedResults) {
  Scalars values = awkward_values(GetParam());
  Scalars x, y;
  for (Scalar first : values) {
    x.insert(x.end(), values.size(), first);
    y.insert(y.end(), values.begin(), values.end());
  }
  for_each_setting([&](const Setting& setting) {
    std::vector<Scalars> results = map(setting, x, y, every_op);
    auto next = results.begin();
    for (Opcode op : ops_on(GetParam())) {
      expect_each(
          to_string(op), *next++, x, y, [&](Scalar a, Scalar b) { return expected(op, a, b); },
          allowed_ulps(op, setting));
    }
    expect_each("select", *next++, x, y,
                [](Scalar a, Scalar b) { return expected(Opcode::Less, a, b).bits ? a : b; });
    for (ElementType to : kAllTypes) {
      expect_each("convert to " + to_string(to), *next++, x, y,
                  [&](Scalar a, Scalar) { return converted(a, to); });
    }
  });
}

TEST_P(EveryType, CompilesForAvx512) {
  kernel::Kernel kernel = map_kernel(GetParam(), 64, 16, every_op);
  EXPECT_GT(count(assembly(kernel, avx512()), "zmm"), 0);
}

TEST(Arithmetic, MinAndMaxOfAConstantKeepNanAndOrderZeros) {
  Scalars x = awkward_values(ElementType::F32);
  std::vector<std::pair<Opcode, Scalar>> cases;
  for (Opcode op : {Opcode::Min, Opcode::Max}) {
    for (float bound : {0.0F, -0.0F, 1.5F, -INFINITY, NAN}) {
      cases.emplace_back(op, Scalar::of(ElementType::F32, bound));
    }
  }
  for_each_setting([&](const Setting& setting) {
    std::vector<Scalars> results = map(setting, x, x, [&](Builder& b, Value a, Value) {
      Values values;
      for (auto [op, bound] : cases) values.push_back(b.math(op, {b.constant(bound), a}));
      return values;
    });
    for (auto next = results.begin(); auto [op, bound] : cases) {
      expect_each(to_string(op), *next++, x, Scalars(x.size(), bound),
                  [&](Scalar a, Scalar b) { return expected(op, a, b); });
    }
  });
}

TEST(Arithmetic, NarrowFloatsRoundToNearestEvenEverywhere) {
  for (ElementType narrow : {ElementType::F16, ElementType::BF16}) {
    Scalars all, ties;
    for (uint64_t bits = 0; bits < 0xffff; ++bits) {
      all.push_back({narrow, bits});
      double tie = (all.back().as_double() + Scalar{narrow, bits + 1}.as_double()) / 2;
      uint64_t middle = Scalar::of(ElementType::F32, tie).bits;
      for (uint64_t near : {middle - 1, middle, middle + 1})
        ties.push_back({ElementType::F32, near});
    }
    for (const kernel::Cpu& cpu : {host::detect_cpu(), sse2()}) {
      for (const auto& [x, to] : {std::pair(all, ElementType::F32), {ties, narrow}}) {
        auto convert = [&](Builder& b, Value a, Value) { return Values{b.convert(a, to)}; };
        expect_each("convert", map(on_host(cpu, 8), x, x, convert)[0], x, x,
                    [&](Scalar a, Scalar) { return converted(a, to); });
      }
    }
  }
}

}  // namespace
}  // namespace kermes::codegen
