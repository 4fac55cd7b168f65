#include "passes/apply_dot_algorithms.h"

#include <algorithm>
#include <cmath>

#include "ir/dot.h"
#include "ir/rewrite.h"
#include "ir/term.h"
#include "passes/expand_thin_dots.h"

namespace kermes::passes {

using namespace ir;

using enum ElementType;

namespace {

constexpr int64_t kParts = 3;
constexpr double kLargestBf16 = 0x1.fep127;
// Splitting takes a pass over each operand, which the cost model's figure leaves out.
constexpr double kClearGain = 0.6;

Value narrowed(Builder& b, Value x, ElementType type) {
  return x.is(Opcode::Convert) && x.operand(0).element() == type ? x.operand(0)
                                                                 : b.convert(x, type);
}

// [kParts, ...]: the high part, and then the two in the order asked. Those leave out infinities,
// which would meet a low part of zero.
Value split(Builder& b, Value value, bool low_first) {
  Term x(b, b.reshape(value, joined({1}, value.dims())));
  Term is_finite = abs(x) < INFINITY, finite = is_finite.select(x, x.like(0));
  Term high = max(min(finite, kLargestBf16), -kLargestBf16).convert(BF16);
  Term low = (finite - high.convert(F32)).convert(BF16);
  return b.concatenate(
      {is_finite.select(high, x.convert(BF16)), low_first ? low : high, low_first ? high : low}, 0);
}

Value apply(Builder& b, const Op& op, const Options& options) {
  const auto& [lhs, rhs, precision] = op.get<Contraction>();
  using Format = Precision::Format;
  auto has = [&](ElementType type) { return std::ranges::count(options.dot_types, type) > 0; };
  if (precision.algorithm && precision.algorithm->products == 1 &&
      precision.algorithm->parts != Format::TF32) {
    ElementType type = precision.algorithm->parts == Format::F16 ? F16 : BF16;
    if (!has(type)) return {};
    return b.dot(narrowed(b, op.operands[0], type), narrowed(b, op.operands[1], type), {lhs, rhs},
                 op.type());
  }
  DotLabels labels(op);
  ProductSizes whole{F32,
                     F32,
                     labels.extent(labels.batch),
                     labels.extent(labels.lhs_only),
                     labels.extent(labels.rhs_only),
                     labels.extent(labels.summed)};
  ProductSizes parts = whole;
  parts.operand = BF16;
  parts.depth *= kParts;
  if (!has(BF16) ||
      options.product_seconds(parts, 1) > kClearGain * options.product_seconds(whole, 1))
    return {};
  // The first label that is summed over is the new one.
  auto relabelled = [&](const Dims& old) {
    Dims all{op.type().rank()};
    for (int64_t label : old) all.push_back(label + (label >= op.type().rank()));
    return all;
  };
  return b.dot(split(b, op.operands[0], false), split(b, op.operands[1], true),
               {relabelled(lhs), relabelled(rhs)}, op.type());
}

}  // namespace

bool allows_less(const Op& op) {
  if (op.opcode != Opcode::Dot || op.operands[0].element() != F32 || is_thin(op) ||
      std::ranges::any_of(op.operands, slides))
    return false;
  using Format = Precision::Format;
  const auto& [level, algorithm] = op.get<Contraction>().precision;
  if (!algorithm) return level == Precision::Level::High;
  return (algorithm->parts == Format::BF16 && algorithm->products <= kParts) ||
         ((algorithm->parts == Format::F16 || algorithm->parts == Format::TF32) &&
          algorithm->products == 1);
}

RegionPtr apply_dot_algorithms(const Region& region, const Options& options) {
  return rewrite_nested(region, [&](Builder& b, Op op) {
    Value faster = allows_less(op) ? apply(b, op, options) : Value{};
    return faster ? Values{faster} : keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
