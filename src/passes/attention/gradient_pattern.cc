#include "passes/attention/gradient_pattern.h"

#include <algorithm>
#include <cmath>

#include "ir/dot.h"
#include "passes/attention/gradient_formula.h"
#include "passes/attention/shortcut.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr size_t kMaxProducts = 2;

bool is_score_product(const Op& op) {
  if (op.opcode != Opcode::Dot) return false;
  DotLabels labels(op);
  int64_t depth = labels.extent(labels.summed);
  return depth >= kMinHead && depth <= kMaxHead && is_attention_type(op.type().element) &&
         is_attention_type(op.operands[0].element());
}

// The products as large as `weights` that it is made from, and the ops on the way.
std::unordered_set<const Op*> ops_from_products(Value weights) {
  std::map<int, const Op*> behind;
  for (std::vector<const Op*> open{weights.op};
       !open.empty() && std::ssize(behind) < Tracer::kMaxSteps;) {
    const Op* op = open.back();
    open.pop_back();
    if (op->type().size() != weights.type().size() || !behind.emplace(op->id, op).second ||
        !is_followed(*op))
      continue;
    for (Value operand : op->operands) open.push_back(operand.op);
  }
  std::unordered_set<const Op*> made;
  for (const auto& [id, op] : behind) {
    bool follows = is_followed(*op) &&
                   std::ranges::any_of(op->operands, [&](Value x) { return made.contains(x.op); });
    if (follows || is_score_product(*op)) made.insert(op);
  }
  return made;
}

class Matcher : Tracer {
 public:
  Matcher(const Op& sum, int side, Relatives relatives, LoopAxes& its_axes)
      : Tracer(its_axes), sum_(sum), side_(side), relatives_(relatives) {}

  std::optional<GradientPattern> match() {
    if (!(sum_.opcode == Opcode::Dot ? read_dot() : read_reduce())) return std::nullopt;
    scores_.dependents = ops_from_products(sum_.operands[side_]);
    found_.axes = axes;
    find_products(axes.source(found_.outputs[0].weights));
    if (has_failed || found_.products.empty() || !assign_roles()) return std::nullopt;
    if (relatives_.sibling && !adopt(*relatives_.sibling)) return std::nullopt;
    write_gradient_formula(*this, scores_, found_);
    if (has_failed) return std::nullopt;
    if (relatives_.forward) found_.shortcut = find_shortcut(*this, found_, *relatives_.forward);
    return found_;
  }

 private:
  bool read_dot() {
    const auto& [lhs, rhs, precision] = sum_.get<Contraction>();
    auto factor = [&](int i) {
      return Element{sum_.operands[i], axes.offset(axes.of_loops(i == 0 ? lhs : rhs))};
    };
    found_.summed = axes.of_loops(DotLabels(sum_).summed);
    kept_ = axes.of_loops(sequence(0, sum_.type().rank()));
    found_.outputs = {{factor(side_), factor(1 - side_), {sum_.result(), axes.offset(kept_)}}};
    return true;
  }

  bool read_reduce() {
    std::optional<Opcode> combiner = binary_opcode(*sum_.regions[0]);
    found_.is_maximum = combiner == Opcode::Max;
    if ((combiner != Opcode::Add && !found_.is_maximum) ||
        !equals(axes.source({sum_.operands[1]}), found_.is_maximum ? -INFINITY : 0)) {
      return false;
    }
    Value terms = sum_.operands[0];
    const Dims& reduced = sum_.get<ReducedDims>().dims;
    found_.summed = axes.of_loops(reduced);
    kept_ = axes.of_loops(complement(reduced, terms.rank()));
    Element weights{terms, axes.offset(axes.of_loops(sequence(0, terms.rank())))};
    found_.outputs = {{.weights = weights, .result = {sum_.result(), axes.offset(kept_)}}};
    return true;
  }

  void find_products(const Element& x) {
    if (!scores_.made(x) || std::ranges::count(seen_, x) > 0 || !may_go_on()) return;
    seen_.push_back(x);
    if (is_elementwise(x.op().opcode)) {
      for (int i = 0; i < std::ssize(x.op().operands); ++i) find_products(operand(x, i));
      return;
    }
    std::optional<ScoreProduct> product;
    if (x.is(Opcode::Dot) && found_.products.size() < kMaxProducts)
      product = as_product(x, found_.axes);
    has_failed |= !product;
    if (product) found_.products.push_back(*product);
    std::ranges::sort(found_.products, {}, [](const ScoreProduct& p) { return p.scores.op().id; });
  }

  bool assign_roles() {
    const GradientPattern::Output& output = found_.outputs[0];
    const Index& order = found_.products[0].scores.offset;
    Dims rows = axes.by_stride(order, axes.moving(output.weights.offset, kept_));
    Dims keys = axes.by_stride(order, found_.summed), queries = rows;
    if (keys.empty()) return false;
    int64_t longest = std::ranges::max(keys, {}, [&](int64_t axis) { return axes.extent({axis}); });
    for (ScoreProduct& p : found_.products) {
      if (is_moved(p.query.offset, {longest})) std::swap(p.query, p.key);
      std::erase_if(keys, [&](int64_t axis) { return is_moved(p.query.offset, {axis}); });
      std::erase_if(queries, [&](int64_t axis) {
        return is_moved(p.key.offset, {axis}) || is_moved(output.value.offset, {axis});
      });
    }
    scores_.keys = found_.keys = enough_for_a_tile(axes, keys);
    scores_.queries = found_.queries = enough_for_a_tile(axes, queries);
    for (int64_t axis : axes.by_stride(order, joined(rows, found_.summed))) {
      if (!contains(found_.keys, axis) && !contains(found_.queries, axis))
        found_.batch.push_back(axis);
    }
    for (int64_t axis : kept_) {
      if (!contains(rows, axis)) found_.features.push_back(axis);
    }
    return contains(keys, longest) && !queries.empty() && !scores_.made(output.value);
  }

  // The sibling must sum the same scores over the same axes.
  bool adopt(const GradientPattern& sibling) {
    auto translate =
        axes.translation(found_.products[0].scores, sibling.axes, sibling.products[0].scores);
    if (!translate || sibling.features.size() != 1 ||
        sibling.axes.sizes(sibling.features) != axes.sizes(found_.features))
      return false;
    translate->places[sibling.features[0]] = axes.offset(found_.features);
    const GradientPattern::Output& theirs = sibling.outputs[0];
    std::optional<Element> weights = (*translate)(theirs.weights),
                           value = (*translate)(theirs.value), result = (*translate)(theirs.result);
    if (!weights || !value || !result ||
        axes.moving(result->offset, joined(kept_, found_.summed)) != kept_ ||
        is_moved(value->offset, found_.queries)) {
      return false;
    }
    found_.outputs.push_back({*weights, *value, *result});
    scores_.dependents.merge(ops_from_products(weights->value));
    return true;
  }

  const Op& sum_;
  int side_;
  Relatives relatives_;
  GradientPattern found_;
  Scores scores_;
  Dims kept_;  // The axes of the result.
  std::vector<Element> seen_;
};

}  // namespace

std::optional<GradientPattern> match_gradient(const Op& sum, int side, Relatives relatives) {
  bool is_dot = sum.opcode == Opcode::Dot;
  if (sum.types.size() != 1 || !is_attention_type(sum.type().element) ||
      !is_attention_type(sum.operands[0].element()))
    return std::nullopt;
  LoopAxes axes;
  for (int64_t size : is_dot ? DotLabels(sum).sizes : sum.operands[0].dims()) axes.add_loop(size);
  std::optional<GradientPattern> found;
  do {
    found = Matcher(sum, side, relatives, axes).match();
  } while (axes.refine());
  return found;
}

}  // namespace kermes::passes
