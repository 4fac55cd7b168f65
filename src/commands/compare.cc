#include "commands/compare.h"

#include <cmath>

#include "support/text.h"

namespace kermes::commands {
namespace {

using import::Check;

// How many floats apart two are. A finite one is as far as can be from one that is not.
uint64_t ulps_between(ir::Scalar a, ir::Scalar b) {
  double x = a.as_double(), y = b.as_double();
  if (a == b || (std::isnan(x) && std::isnan(y))) return 0;
  if (!std::isfinite(x) || !std::isfinite(y)) return UINT64_MAX;
  uint64_t i = ir::Scalar::of(a.type, std::abs(x)).bits;
  uint64_t j = ir::Scalar::of(b.type, std::abs(y)).bits;
  return std::signbit(x) != std::signbit(y) ? i + j : std::max(i, j) - std::min(i, j);
}

bool parts_agree(const Check& check, ir::Scalar a, ir::Scalar b) {
  if (!ir::is_float(a.type)) return a == b;
  double x = a.as_double(), y = b.as_double();
  if (x == y || check.kind == Check::Kind::Equal) return x == y;
  if (!std::isfinite(x) || !std::isfinite(y)) return std::isnan(x) && std::isnan(y);
  return std::abs(x - y) <= check.tolerance;
}

bool elements_agree(const Check& check, const Array& actual, const Array& expected, int64_t i) {
  uint64_t ulps = 0;
  for (int part = 0; part < actual.parts(); ++part) {
    ir::Scalar a = actual.part(i, part), b = expected.part(i, part);
    if (check.kind == Check::Kind::Close) {
      ulps = std::max(ulps, ulps_between(a, b));
    } else if (!parts_agree(check, a, b)) {
      return false;
    }
  }
  return ulps >= check.min_ulps && ulps <= check.max_ulps;
}

ir::Dims index_of(int64_t element, const ir::Dims& dims) {
  ir::Dims index(dims.size());
  for (size_t dim = dims.size(); dim-- > 0; element /= dims[dim]) index[dim] = element % dims[dim];
  return index;
}

std::string what_fails(const Check& check) {
  if (check.kind == Check::Kind::Equal) return "differ";
  if (check.kind == Check::Kind::AlmostEqual) return cat("differ by more than ", check.tolerance);
  if (check.min_ulps == 0) return cat("differ by more than ", check.max_ulps, " ulp");
  return cat("are not ", check.min_ulps, " to ", check.max_ulps, " ulp apart");
}

}  // namespace

std::optional<std::string> compare(const Check& check, const Array& actual, const Array& expected) {
  int64_t size = actual.type.size(), wrong = 0, first = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (!elements_agree(check, actual, expected, i) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return std::nullopt;
  return cat(check.location ? *check.location + ": " : "", check.name, ": ", wrong, " of ", size,
             " elements ", what_fails(check), "; at ", index_of(first, actual.type.dims), ", got ",
             actual.show(first), " but expected ", expected.show(first));
}

}  // namespace kermes::commands
