// Ops that never mix elements along a dimension with a size, so that padding meets only padding.
#include "import/bounded/rules.h"

namespace kermes::import::bounded {
namespace {

using ir::Term;
using ir::Value;
using ir::Values;

// An operand with no size is a broadcast that was written at the bound. Of sizes that differ the
// least holds, as where TensorFlow's `unique` compares two slices that end at the bound. But in a
// dimension that the program calls dynamic, a size of 1 is broadcast, as in XLA.
Value common_size(SizedSite& op, int64_t dim) {
  std::vector<size_t> sized;
  Value common;
  for (size_t i = 0; i < op.sizes.size(); ++i) {
    if (op.sizes[i].empty() || !op.size(i, dim)) continue;
    sized.push_back(i);
    if (!common) common = op.size(i, dim);
    if (common == op.size(i, dim)) continue;
    Term one(op.b, common), other = op.extent(i, dim), least = min(one, other);
    common =
        op.is_declared(dim) ? (one == 1).select(other, (other == 1).select(one, least)) : least;
  }
  for (size_t i : sized) {
    if (op.size(i, dim) == common || !op.is_declared(dim)) continue;
    Value& x = op.site.operands[i];
    x = edge_padded(op.b, x, dim, op.size(i, dim));
  }
  return common;
}

Values elementwise(SizedSite& op) {
  Sizes sizes = op.no_sizes();
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) sizes[dim] = common_size(op, dim);
  return op.finish(sizes);
}

Values bitcast_convert(SizedSite& op) {
  Sizes sizes = op.sizes[0];
  int64_t rank = op.site.result_type().rank();
  if (rank < std::ssize(sizes)) op.refuse(0, rank, "the parts of one element");
  sizes.resize(rank);
  return op.finish(sizes);
}

Values barrier(SizedSite& op) {
  Values results = op.ordinary(op.site);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = with_sizes(op.b, results[i], op.sizes[i]);
  return results;
}

Values batch_norm_inference(SizedSite& op) { return op.finish(op.sizes[0]); }

// Only the dimensions before the last `rank` of the first operand may have sizes.
Values batched(SizedSite& op, int64_t rank) {
  Sizes batch(op.sizes[0].size() - rank);
  for (size_t i = 0; i < op.sizes.size(); ++i) {
    for (int64_t dim = 0; dim < std::ssize(op.sizes[i]); ++dim) {
      if (dim >= std::ssize(batch)) op.refuse(i, dim, "a dimension outside the batch");
      if (op.size(i, dim)) batch[dim] = op.size(i, dim);
    }
  }
  Values results = op.ordinary(op.site);
  for (Value& x : results) {
    batch.resize(x.rank());
    x = with_sizes(op.b, x, batch);
  }
  return results;
}

Values matrices(SizedSite& op) { return batched(op, 2); }
Values fft(SizedSite& op) { return batched(op, std::ssize(op.site.dims("fft_length"))); }

// clang-format off
constexpr std::string_view kElementwise[] = {
    "abs", "add", "and", "atan2", "cbrt", "ceil", "chlo.acos", "chlo.acosh", "chlo.asin",
    "chlo.asinh", "chlo.atan", "chlo.atanh", "chlo.cosh", "chlo.erf", "chlo.mulhi", "chlo.sinh",
    "clamp", "compare", "complex", "convert", "cosine", "count_leading_zeros", "divide",
    "exponential", "exponential_minus_one", "floor", "hlo.stochastic_convert", "imag", "is_finite",
    "log", "log_plus_one", "logistic", "map", "maximum", "minimum", "multiply", "negate", "not",
    "or", "popcnt", "power", "real", "reduce_precision", "remainder", "round_nearest_afz",
    "round_nearest_even", "rsqrt", "select", "shift_left", "shift_right_arithmetic",
    "shift_right_logical", "sign", "sine", "sqrt", "subtract", "tan", "tanh", "xor",
};
// clang-format on

}  // namespace

SizedRules elementwise_rules() {
  static const auto* const rules = [] {
    auto* all = new std::vector<NamedSizedRule>{
        {"@Eigh", matrices},
        {"@ProductOfElementaryHouseholderReflectors", matrices},
        {"@Qr", matrices},
        {"batch_norm_inference", batch_norm_inference},
        {"bitcast_convert", bitcast_convert},
        {"cholesky", matrices},
        {"fft", fft},
        {"optimization_barrier", barrier},
        {"triangular_solve", matrices},
    };
    for (std::string_view name : kElementwise) all->emplace_back(name, elementwise);
    return all;
  }();
  return *rules;
}

}  // namespace kermes::import::bounded
