// AMD's maths library, run by the interpreter, is as accurate as OpenCL asks it to be.
#include <bit>
#include <cmath>

#include "sim_isa/differential.h"

namespace kermes::sim::isa {
namespace {

using Real = long double;

struct Function {
  std::string name;
  double ulps;
  Real (*unary)(Real);
  Real (*binary)(Real, Real) = nullptr;
};

std::vector<Function> functions() {
  return {{"exp", 3, expl},
          {"exp2", 3, exp2l},
          {"expm1", 3, expm1l},
          {"log", 3, logl},
          {"log2", 3, log2l},
          {"log10", 3, log10l},
          {"log1p", 2, log1pl},
          {"sin", 4, sinl},
          {"cos", 4, cosl},
          {"tan", 5, tanl},
          {"asin", 4, asinl},
          {"acos", 4, acosl},
          {"atan", 5, atanl},
          {"sinh", 4, sinhl},
          {"cosh", 4, coshl},
          {"tanh", 5, tanhl},
          {"asinh", 4, asinhl},
          {"acosh", 4, acoshl},
          {"atanh", 5, atanhl},
          {"erf", 16, erfl},
          {"erfc", 16, erfcl},
          {"cbrt", 2, cbrtl},
          {"sqrt", 0.5, sqrtl},
          {"rsqrt", 2, [](Real x) { return 1 / sqrtl(x); }},
          {"pow", 16, nullptr, powl},
          {"atan2", 6, nullptr, atan2l},
          {"hypot", 4, nullptr, hypotl},
          {"fmod", 0, nullptr, fmodl},
          {"remainder", 0, nullptr, remainderl}};
}

constexpr char kKernel[] = R"(
declare $T @__ocml_$name($T $parameter)
define amdgpu_kernel void @$name(ptr addrspace(1) %pa, ptr addrspace(1) %pb, ptr addrspace(1) %pr) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %qa = getelementptr $T, ptr addrspace(1) %pa, i32 %i
  %qb = getelementptr $T, ptr addrspace(1) %pb, i32 %i
  %qr = getelementptr $T, ptr addrspace(1) %pr, i32 %i
  %a = load $T, ptr addrspace(1) %qa
  %b = load $T, ptr addrspace(1) %qb
  %r = call $T @__ocml_$name($T %a $parameter)
  store $T %r, ptr addrspace(1) %qr
  ret void
})";

template <typename T>
bool is_within(T actual, Real exact, double ulps) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact)) return std::isnan(actual);
  if (actual == static_cast<T>(exact)) return true;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::abs(actual - exact) <= std::ldexp(Real{ulps}, exponent - Limits::digits + 1);
}

template <typename T, typename Bits>
void check_functions(Card& card, const std::string& type, const std::string& suffix) {
  std::string ir;
  for (const Function& function : functions()) {
    ir += fill_in(kKernel, {{"name", function.name + suffix},
                            {"parameter", function.binary ? ", " + type + " %b" : ""},
                            {"T", type}});
  }
  card.compile(ir);
  std::vector<T> a, b;
  for (const Bits bits : sample_bits(type, 1024, 1)) a.push_back(std::bit_cast<T>(bits));
  for (size_t i = 0; i < a.size(); ++i) b.push_back(a[i * 7 % a.size()]);
  const std::span out = card.upload(a);
  const std::vector<const void*> arguments = {card.upload(a).data(), card.upload(b).data(),
                                              out.data()};
  for (const Function& function : functions()) {
    ASSERT_TRUE(card.runs(function.name + suffix, {1024, 1024}, arguments));
    for (size_t i = 0; i < a.size(); ++i) {
      const Real exact = function.binary ? function.binary(a[i], b[i]) : function.unary(a[i]);
      EXPECT_TRUE(is_within(out[i], exact, function.ulps))
          << function.name << std::hexfloat << " of " << a[i] << " (and " << b[i] << ") is "
          << exact << ", not " << out[i];
    }
  }
}

class Ocml : public CardTest {};
KERMES_TEST_ON_FAMILIES(Ocml, "gfx942", "gfx1100");

TEST_P(Ocml, Float) { check_functions<float, uint32_t>(card_, "float", "_f32"); }
TEST_P(Ocml, Double) { check_functions<double, uint64_t>(card_, "double", "_f64"); }

}  // namespace
}  // namespace kermes::sim::isa
