// The inline functions of schedule/maths.h, which can only be tested by running them.

#include "schedule/maths.h"

#include <cfloat>
#include <cmath>
#include <random>

#include "codegen/harness.h"

namespace kermes::codegen {
namespace {

using Exact = long double;

struct Function {
  Opcode opcode;
  Exact (*exact)(Exact, Exact);
  double f32_ulps, f64_ulps;
};

template <Exact (*function)(Exact)>
Exact unary(Exact x, Exact) {
  return function(x);
}

constexpr Function kFunctions[] = {
    {Opcode::Exp, unary<expl>, 1.5, 1.5},
    {Opcode::Log, unary<logl>, 1.5, 1.5},
    {Opcode::Log1p, unary<log1pl>, 2, 2},
    {Opcode::Expm1, unary<expm1l>, 2, 2},
    {Opcode::Sin, unary<sinl>, 2.5, 1},
    {Opcode::Cos, unary<cosl>, 2.5, 1},
    {Opcode::Tan, unary<tanl>, 2.5, 2.5},
    {Opcode::Tanh, unary<tanhl>, 3, 3},
    {Opcode::Erf, unary<erfl>, 2, 2},
    {Opcode::Cbrt, unary<cbrtl>, 1, 1},
    {Opcode::Pow, powl, 1, 1},
    {Opcode::Atan2, atan2l, 2, 2},
    {Opcode::Rsqrt, [](Exact x, Exact) { return 1 / sqrtl(x); }, 1.5, 1.5}};

std::vector<Setting> settings() {
  return {on_host(host::detect_cpu(), 8), on_host(sse2(), 4), on_card("gfx942", 2, 64),
          on_card("gfx1100", 1, 64)};
}

// Infinite unless NaN, infinities and the sign are all as they should be.
double error_in_ulps(Scalar result, Exact exact) {
  bool is_wide = result.type == ElementType::F64;
  double actual = result.as_double();
  if (std::isnan(exact) || std::isnan(actual)) {
    return std::isnan(exact) && std::isnan(actual) ? 0 : INFINITY;
  }
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (std::isinf(is_wide ? static_cast<double>(exact) : static_cast<float>(exact)))
    return std::isinf(actual) ? 0 : INFINITY;
  int last_place =
      is_wide ? std::max(std::ilogb(exact), -1022) - 52 : std::max(std::ilogb(exact), -126) - 23;
  return std::abs(actual - exact) / std::ldexp(1.0L, last_place);
}

struct Samples {
  ElementType type;
  Scalars x = {}, y = {};

  void add(double first, double second = 0) {
    x.push_back(Scalar::of(type, first));
    y.push_back(Scalar::of(type, second));
  }
  // The number whose bits are so far through all that there are.
  double at(uint64_t place) const {
    return Scalar{type, type == ElementType::F64 ? place : place >> 32}.as_double();
  }
};

// A spread over all floats, a finer one where the functions bend, and the neighbours of each place
// where a function or its method changes.
Samples single_samples(ElementType type) {
  Samples s{type};
  for (uint64_t i = 0; i < 65551; ++i) s.add(s.at(i * (UINT64_MAX / 65550)));
  for (int i = -50000; i < 50000; ++i) s.add(i * 0.000213);
  std::vector<double> edges{FLT_MIN, FLT_MAX, 0x1p-25, 1, 4, 10, 20, 88.72284, 103.97, 176, 8192};
  if (type == ElementType::F64) {
    edges = {DBL_MIN, DBL_MAX, 0x1p-54, 1, 20, 40, 709.782712893384, 745.13, 1418, 0x1p24};
    for (int quarter = 5300; quarter < 11e6; quarter += 9973) edges.push_back(quarter * M_PI_2l);
  }
  for (int quarter = 1; quarter < 5300; ++quarter) edges.push_back(quarter * M_PI_2l);
  for (double edge : edges) {
    for (int step = -2; step <= 2; ++step) {
      double near = Scalar{type, Scalar::of(type, edge).bits + step}.as_double();
      s.add(near);
      s.add(-near);
    }
  }
  return s;
}

// Any two floats, two of a size, and powers that reach every exponent from bases near 1 and far.
Samples paired_samples(ElementType type) {
  Samples s{type};
  std::mt19937_64 bits(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  auto within = [&](double size) { return size * std::ldexp(static_cast<int64_t>(bits()), -63); };
  double widest = type == ElementType::F64 ? 750 : 105;
  for (int i = 0; i < 12000; ++i) {
    double any = s.at(bits()), small = within(4), other = within(4);
    s.add(any, s.at(bits()));
    s.add(any, any * other);
    s.add(small, other);
    s.add(small, std::round(8 * other));
    for (double base : {std::abs(any), std::abs(small), 1 + std::ldexp(other, -2 - i % 20)})
      s.add(base, within(widest) / std::log(base));
  }
  return s;
}

class Maths : public testing::TestWithParam<Function> {
 protected:
  static bool is_binary() { return arity(GetParam().opcode) == 2; }

  static Values compute(Builder& b, Value x, Value y) {
    return {schedule::element_op(b, GetParam().opcode, is_binary() ? Values{x, y} : Values{x})};
  }

  // `bound` takes the exact result. Cards, whose interpreter is slow, take one sample in `stride`.
  static void check(const Samples& s, const std::function<double(Exact)>& bound, size_t stride) {
    std::vector<Exact> exact;
    for (size_t i = 0; i < s.x.size(); ++i)
      exact.push_back(GetParam().exact(s.x[i].as_double(), s.y[i].as_double()));
    for (const Setting& setting : settings()) {
      size_t step = setting.is_gpu() ? stride : 1;
      Samples some{s.type};
      for (size_t i = 0; i < s.x.size(); i += step)
        some.add(s.x[i].as_double(), s.y[i].as_double());
      Scalars results = map(setting, some.x, some.y, compute)[0];
      for (size_t i = 0; i < results.size(); ++i) {
        ASSERT_LE(error_in_ulps(results[i], exact[i * step]), bound(exact[i * step]))
            << to_string(some.x[i]) << ", " << to_string(some.y[i]) << " gave "
            << to_string(results[i]) << " in " << to_string(s.type) << " on " << setting.name();
      }
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Inline, Maths, testing::ValuesIn(kFunctions),
                         [](const auto& info) { return to_string(info.param.opcode); });

TEST_P(Maths, StaysWithinItsBound) {
  auto samples = is_binary() ? paired_samples : single_samples;
  check(samples(ElementType::F32), [](Exact) { return GetParam().f32_ulps; }, 1);
  check(samples(ElementType::F64), [](Exact) { return GetParam().f64_ulps; }, 11);
}

TEST_P(Maths, IsExactAtZerosAndInfinities) {
  std::vector<double> special{0.0, -0.0, INFINITY, -INFINITY, NAN};
  for (auto type : {ElementType::F16, ElementType::BF16, ElementType::F32, ElementType::F64}) {
    Samples s{type};
    for (double x : special) {
      for (double y : ir::joined(special, {1, -1, 0.5, -0.5, 2, -2, 3, -3, 0x1p-14, -0x1p15})) {
        s.add(x, y);
        if (is_binary()) s.add(y, x);
      }
    }
    // Angles are not exact, but are the nearest that the type has.
    auto rounding = [&](Exact x) {
      return std::isfinite(x) ? error_in_ulps(Scalar::of(type, x), x) : 0;
    };
    check(s, rounding, 1);
  }
}

TEST_P(Maths, DoesNotDependOnOtherLanes) {
  for (ElementType type : {ElementType::F32, ElementType::F64}) {
    Samples s{type};
    for (int i = 0; i < 500; ++i) s.add(i % 17 == 0 ? 1e9 + i * 1e3 : i * 0.37, 2 - i * 0.01);
    auto results = [&](int lanes) {
      return map(on_host(host::detect_cpu(), lanes), s.x, s.y, compute)[0];
    };
    Scalars alone = results(1);
    for (int lanes : {3, 7, 16}) EXPECT_TRUE(results(lanes) == alone) << lanes;
  }
}

TEST_P(Maths, CompilesForAvx512) {
  for (ElementType type : {ElementType::F32, ElementType::F64})
    EXPECT_GT(count(assembly(map_kernel(type, 64, 16, compute), avx512()), "zmm"), 0);
}

TEST(Power, IsExactIfTheTypeCanHoldIt) {
  for (ElementType type : {ElementType::F32, ElementType::F64}) {
    Samples s{type};
    Scalars expected;
    for (int base = 2; base < 3000; ++base) {
      Exact power = 1;
      for (int n = 0;; ++n) {
        if (Scalar::of(type, power).as_double() != power) break;
        s.add(base, n);
        expected.push_back(Scalar::of(type, power));
        power *= base;
      }
      s.add(base * base, 0.5);
      expected.push_back(Scalar::of(type, base));
    }
    auto raise = [](Builder& b, Value x, Value y) -> Values {
      return {schedule::element_op(b, Opcode::Pow, {x, y})};
    };
    for (const Setting& setting : settings())
      EXPECT_TRUE(map(setting, s.x, s.y, raise)[0] == expected) << setting.name();
  }
}

}  // namespace
}  // namespace kermes::codegen
