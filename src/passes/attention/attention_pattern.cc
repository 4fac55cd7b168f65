#include "passes/attention/attention_pattern.h"

#include <algorithm>
#include <cmath>

#include "ir/dot.h"
#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

Graph::Graph(const Region& region)
    : users(region.ops.size()), is_result(users.size()), has_total(users.size()) {
  std::vector<bool> needed = needed_by(region, region.results), has_exp(users.size());
  for (Value result : region.results) is_result[result.op->id] = true;
  for (const auto& op : region.ops) {
    if (!needed[op->id]) continue;
    has_exp[op->id] = op->opcode == Opcode::Exp;
    for (Value operand : op->operands) {
      int from = operand.op->id;
      users[from].push_back(op.get());
      if (is_followed(*op) && has_exp[from]) has_exp[op->id] = true;
      if (is_followed(*op) ? has_total[from] : op->opcode == Opcode::Reduce && has_exp[from])
        has_total[op->id] = true;
    }
  }
}

namespace {

// One try at a dot whose operand `side` may be probabilities. It works back from there.
class Matcher : Tracer {
 public:
  Matcher(const Graph& graph, const Op& dot, int side, LoopAxes& its_axes)
      : Tracer(its_axes), graph_(graph), dot_(dot), side_(side) {}

  std::optional<AttentionPattern> match() {
    const auto& [lhs, rhs, precision] = dot_.get<Contraction>();
    auto factor = [&](int i) {
      return Element{dot_.operands[i], axes.offset(axes.of_loops(i == 0 ? lhs : rhs))};
    };
    found_.keys = axes.of_loops(DotLabels(dot_).summed);
    found_.result_axes = axes.of_loops(sequence(0, dot_.type().rank()));
    found_.result = {dot_.result(), axes.offset(found_.result_axes)};
    found_.weights = factor(side_);
    found_.value = factor(1 - side_);

    std::vector<Element> weighings{axes.source(found_.weights)};
    std::optional<Element> logit;
    while (!(logit = softmax_input(weighings.back()))) {
      std::optional<int> next = proportional_operand(weighings.back());
      if (!next) return std::nullopt;
      weighings.push_back(operand(weighings.back(), *next));
    }
    weighings.pop_back();
    if (!find_scores(*logit)) return std::nullopt;
    assign_roles();
    find_dependents();

    FormulaWriter w(*this, scores_, 1);
    w.bind(found_.product.scores, w.arguments[0]);
    found_.logit = w.finish({w.b.convert(w.write(*logit), F32)});
    // A weight that is infinite or NaN would make something of a probability of zero.
    if (write_weight(weighings)) found_.mask = find_mask(*this, scores_, *logit);
    if (has_failed || scores_.made(found_.value)) return std::nullopt;
    return found_;
  }

 private:
  // The s of exp(s - max(s)) / sum(exp(s - max(s))).
  std::optional<Element> softmax_input(const Element& x) {
    if (!x.is(Opcode::Div)) return std::nullopt;
    Element power = bare(operand(x, 0), true);
    found_.keys = axes.by_stride(power.offset, found_.keys);  // As the reductions have them.
    found_.total = bare(operand(x, 1), true);
    std::optional<Element> term = term_of(found_.total, Opcode::Add, found_.keys);
    std::optional<Power> parts = as_power(power, found_.keys);
    if (!term || !parts) return std::nullopt;
    found_.row_max = parts->row_max;
    term = bare(*term, true);
    std::optional<int> kept = unless_constant(*term, 0);
    found_.guards_total = kept && kept == unless_constant(parts->logit, -INFINITY) &&
                          same(operand(*term, 0), operand(parts->logit, 0));
    if (kept && found_.guards_total) term = bare(operand(*term, *kept), true);
    return same(*term, power) ? std::optional(parts->logit) : std::nullopt;
  }

  // Between the softmax and the dot there may be roundings, dropout and masks.
  std::optional<int> proportional_operand(const Element& x) {
    if (!is_attention_type(x.value.element()) || !may_go_on()) return std::nullopt;
    if (x.is(Opcode::Mul)) return graph_.has_total[x.value.operand(0).op->id] ? 0 : 1;
    return x.is(Opcode::Convert) || x.is(Opcode::Div) ? 0 : unless_constant(x, 0);
  }

  // The first dot behind `x` that has the keys from one operand alone.
  bool find_scores(const Element& x) {
    if (!is_moved(x.offset, found_.keys) || !may_go_on()) return false;
    for (int i = 0; is_elementwise(x.op().opcode) && i < std::ssize(x.op().operands); ++i) {
      if (find_scores(operand(x, i))) return true;
    }
    if (!x.is(Opcode::Dot) || !is_attention_type(x.value.element()) ||
        !is_attention_type(x.value.operand(0).element())) {
      return false;
    }
    found_.axes = axes;
    std::optional<ScoreProduct> product = as_product(x, found_.axes);
    if (!product) return false;
    if (is_moved(product->query.offset, found_.keys)) std::swap(product->query, product->key);
    found_.product = *product;
    return !is_moved(product->query.offset, found_.keys);
  }

  // What is made from the scores before the second dot.
  void find_dependents() {
    const Op* scores = &found_.product.scores.op();
    for (std::vector<const Op*> open{scores}; !open.empty() && may_go_on();) {
      const Op* op = open.back();
      open.pop_back();
      bool is_step = op == scores || is_followed(*op) || op->opcode == Opcode::Reduce;
      if (is_step && op->id < dot_.id && scores_.dependents.insert(op).second)
        open = joined(std::move(open), graph_.users[op->id]);
    }
  }

  void assign_roles() {
    Dims rows = axes.moving(found_.weights.offset, found_.result_axes), own = rows;
    std::erase_if(own, [&](int64_t axis) {
      return is_moved(found_.product.key.offset, {axis}) || is_moved(found_.value.offset, {axis});
    });
    scores_.queries = found_.queries = enough_for_a_tile(axes, own);
    scores_.keys = found_.keys;
    for (int64_t axis : found_.result_axes) {
      if (!contains(found_.queries, axis))
        (contains(rows, axis) ? found_.batch : found_.features).push_back(axis);
    }
  }

  // Takes the steps, the last first, in F32. Returns whether they are sure to keep a zero.
  bool write_weight(const std::vector<Element>& steps) {
    FormulaWriter w(*this, scores_, 1);
    Value weight = w.arguments[0], is_kept = w.b.constant(Scalar::of(Bool, 1));
    bool keeps_zero = true;
    for (auto x = steps.rbegin(); x != steps.rend() && !has_failed; ++x) {
      std::optional<int> side = proportional_operand(*x);
      if (!side || x->is(Opcode::Convert)) continue;
      if (x->is(Opcode::Select)) {
        Value condition = w.write_condition(*x, *side);
        weight = w.b.apply(Opcode::Select, {condition, weight, w.b.constant(Scalar{F32})});
        is_kept = w.b.apply(Opcode::And, {is_kept, condition});
      } else {
        Element factor = operand(*x, 1 - *side);
        weight = w.b.apply(x->op().opcode, {weight, w.b.convert(w.write_independent(factor), F32)});
        keeps_zero &= std::isnormal(constant(factor).value_or(Scalar{F32}).as_double());
      }
    }
    found_.weight = w.finish({weight, is_kept});
    return keeps_zero;
  }

  const Graph& graph_;
  const Op& dot_;
  int side_;
  AttentionPattern found_;
  Scores scores_;
};

}  // namespace

std::optional<AttentionPattern> match_attention(const Graph& graph, const Op& dot) {
  std::optional<AttentionPattern> found;
  for (int side = 0; side < 2 && !found && is_attention_type(dot.type().element); ++side) {
    if (!graph.has_total[dot.operands[side].op->id]) continue;
    LoopAxes axes;
    for (int64_t size : DotLabels(dot).sizes) axes.add_loop(size);
    do {
      found = Matcher(graph, dot, side, axes).match();
    } while (axes.refine());
  }
  return found;
}

}  // namespace kermes::passes
