// The vector ALU's floating-point minima and maxima, under each of the three rules for NaNs.
#include "isa/float_math.h"
#include "isa/vector_ops.h"

namespace kermes::sim::isa {
namespace {

// Unary plus turns a Half into a float, and leaves the other types alone.
template <Nans kRule, typename T>
T min(T a, T b) {
  return extreme<false, kRule>(+a, +b);
}

template <Nans kRule, typename T>
T max(T a, T b) {
  return extreme<true, kRule>(+a, +b);
}

template <Nans kRule, typename T>
T median(T a, T b, T c) {
  const T least = min<kRule>(a, b);
  if (a != a || b != b || c != c) return min<kRule>(least, c);
  return max<kRule>(least, min<kRule>(max<kRule>(a, b), c));
}

template <Nans kRule, typename T>
void add_rule(VectorOps& ops, const std::string& low, const std::string& high,
              const std::string& suffix) {
  ops.add(low + suffix, [](T a, T b) { return min<kRule>(a, b); });
  ops.add(high + suffix, [](T a, T b) { return max<kRule>(a, b); });
  if constexpr (!std::is_same_v<T, double>) {
    ops.add(low + "3" + suffix, [](T a, T b, T c) { return min<kRule>(min<kRule>(a, b), c); });
    ops.add(high + "3" + suffix, [](T a, T b, T c) { return max<kRule>(max<kRule>(a, b), c); });
    ops.add(low + high + suffix, [](T a, T b, T c) { return max<kRule>(min<kRule>(a, b), c); });
    ops.add(high + low + suffix, [](T a, T b, T c) { return min<kRule>(max<kRule>(a, b), c); });
    if constexpr (kRule != Nans::NanWins) {
      ops.add("med3" + suffix, [](T a, T b, T c) { return median<kRule>(a, b, c); });
    }
  }
}

template <typename T>
void add_rules(VectorOps& ops, const std::string& type) {
  add_rule<Nans::SignallingWins, T>(ops, "min", "max", "_" + type);
  add_rule<Nans::NumberWins, T>(ops, "min", "max", "_num_" + type);
  add_rule<Nans::NanWins, T>(ops, "minimum", "maximum", "_" + type);
}

}  // namespace

void add_extrema(VectorOps& ops) {
  add_rules<Half>(ops, "f16");
  add_rules<float>(ops, "f32");
  add_rules<double>(ops, "f64");
}

}  // namespace kermes::sim::isa
