#include "passes/attention/attention_pattern.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "ir/dot.h"
#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

constexpr int kMaxSteps = 4096;    // Of one search, which so takes constant time.
constexpr size_t kMaxInputs = 16;  // Of a formula.
constexpr int kMaxMaskCost = 64;   // Of what is computed again for each head, in instructions.
constexpr int64_t kMinRows = 64;   // With fewer, a group of heads is taken as more queries.

bool is_supported(ElementType type) { return type == F16 || type == BF16 || type == F32; }

// Whether each element of its result comes from one element of each operand.
bool is_followed(const Op& op) {
  return is_elementwise(op.opcode) || op.opcode == Opcode::Reshape ||
         op.opcode == Opcode::Transpose || op.opcode == Opcode::Broadcast;
}

// What is known of a region's ops, by id.
struct Graph {
  explicit Graph(const Region& region)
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

  std::vector<std::vector<const Op*>> users;
  std::vector<bool> is_result;
  std::vector<bool> has_total;  // Whether it is made from a reduction of exponentials.
};

// A Formula being written.
struct Writer {
  Formula finish(Values results) { return {b.finish(std::move(results)), inputs}; }

  Builder b;
  Value argument = b.parameter({F32});
  std::vector<Element> inputs;
  std::vector<std::pair<Element, Value>> known;
};

// One try at a dot whose operand `side` may be probabilities. It works back from there.
class Matcher {
 public:
  Matcher(const Graph& graph, const Op& dot, int side, LoopAxes& axes)
      : graph_(graph), dot_(dot), side_(side), axes_(axes) {}

  std::optional<AttentionPattern> match() {
    const auto& [lhs, rhs, precision] = dot_.get<Contraction>();
    auto factor = [&](int i) {
      return Element{dot_.operands[i], axes_.offset(axes_.of_loops(i == 0 ? lhs : rhs))};
    };
    found_.keys = axes_.of_loops(DotLabels(dot_).summed);
    found_.result = axes_.of_loops(sequence(0, dot_.type().rank()));
    found_.value = factor(1 - side_);

    std::vector<Element> weighings{axes_.source(factor(side_))};
    std::optional<Element> logit;
    while (!(logit = softmax_input(weighings.back()))) {
      std::optional<int> next = proportional_operand(weighings.back());
      if (!next) return std::nullopt;
      weighings.push_back(operand(weighings.back(), *next));
    }
    weighings.pop_back();
    if (!find_scores(*logit) || !find_dependents()) return std::nullopt;
    assign_roles(factor(side_));

    Writer w;
    found_.logit = w.finish({w.b.convert(write(w, *logit), F32)});
    // A weight that is infinite or NaN would make something of a probability of zero.
    if (!write_weight(weighings)) find_mask(*logit);
    if (has_failed_ || is_dependent(found_.value)) return std::nullopt;
    return found_;
  }

 private:
  bool may_go_on() {
    has_failed_ |= ++steps_ > kMaxSteps;
    return !has_failed_;
  }

  Element operand(const Element& x, int i) { return axes_.source({x.value.operand(i), x.offset}); }
  bool is_moved(const Index& index, const Dims& axes) { return !axes_.moving(index, axes).empty(); }
  bool is_dependent(const Element& x) const { return dependents_.contains(&x.op()); }

  std::optional<Scalar> constant(const Element& x) {
    if (!x.is(Opcode::Convert) || !is_float(x.value.element())) return constant_value(x.value);
    std::optional<Scalar> from = constant(operand(x, 0));
    if (!from || (byte_size(from->type) == 8 && !is_float(from->type))) return std::nullopt;
    return Scalar::of(x.value.element(), from->as_double());
  }

  bool equals(const Element& x, double number) {
    std::optional<Scalar> value = constant(x);
    return value && value->as_double() == number;
  }

  // Looks behind what leaves a number as it is and, if `may_round`, behind roundings too.
  Element bare(Element x, bool may_round = false) {
    if (x.is(Opcode::Convert) && is_supported(x.value.operand(0).element()) &&
        (x.value.element() == F32 || (may_round && is_supported(x.value.element())))) {
      return bare(operand(x, 0), may_round);
    }
    for (int i = 0; i < 2 && (x.is(Opcode::Add) || x.is(Opcode::Max)); ++i) {
      if (equals(operand(x, i), x.is(Opcode::Add) ? 0 : -INFINITY))
        return bare(operand(x, 1 - i), may_round);
    }
    return x;
  }

  bool same(const Element& x, const Element& y) {
    if (x == y) return true;
    if (constant(x)) return constant(x) == constant(y);
    if (!is_elementwise(x.op().opcode) || !y.is(x.op().opcode) ||
        x.value.element() != y.value.element() || !may_go_on()) {
      return false;
    }
    for (int i = 0; i < std::ssize(x.op().operands); ++i) {
      if (!same(operand(x, i), operand(y, i))) return false;
    }
    return true;
  }

  // If `x` is a sum or a maximum over all the keys, its term for each.
  std::optional<Element> term_of(const Element& x, Opcode opcode) {
    if (!x.is(Opcode::Reduce) || binary_opcode(*x.op().regions[0]) != opcode ||
        !equals(axes_.source({x.value.operand(1)}), opcode == Opcode::Add ? 0 : -INFINITY) ||
        is_moved(x.offset, found_.keys)) {
      return std::nullopt;
    }
    Value terms = x.value.operand(0);
    const Dims& reduced = x.op().get<ReducedDims>().dims;
    Dims sizes = pick(terms.dims(), reduced);
    std::optional<Indices> kept = axes_.indices(x.offset, x.value.dims());
    if (!kept || product(sizes) != axes_.extent(found_.keys)) return std::nullopt;
    std::optional<Indices> along = axes_.indices(axes_.offset(found_.keys), sizes);
    if (!along) return std::nullopt;
    Dims order = inverse(joined(complement(reduced, terms.rank()), reduced));
    return axes_.source({terms, linearize(pick(joined(*kept, *along), order), terms.dims())});
  }

  // If `x` is `number` wherever a condition says so, the operand that it is elsewhere.
  std::optional<int> unless_constant(const Element& x, std::optional<double> number = {}) {
    for (int i = 1; i < 3 && x.is(Opcode::Select); ++i) {
      if (number ? equals(operand(x, i), *number) : constant(operand(x, i)).has_value())
        return 3 - i;
    }
    return std::nullopt;
  }

  // The s of exp(s - max(s)) / sum(exp(s - max(s))).
  std::optional<Element> softmax_input(const Element& x) {
    if (!x.is(Opcode::Div)) return std::nullopt;
    Element power = bare(operand(x, 0), true);
    found_.keys = axes_.by_stride(power.offset, found_.keys);  // As the reductions have them.
    std::optional<Element> term = term_of(bare(operand(x, 1), true), Opcode::Add);
    if (!term || !power.is(Opcode::Exp)) return std::nullopt;
    Element difference = bare(operand(power, 0), true);
    if (!difference.is(Opcode::Sub)) return std::nullopt;
    Element logit = bare(operand(difference, 0));
    std::optional<Element> rival = term_of(bare(operand(difference, 1)), Opcode::Max);
    if (!rival || !is_supported(logit.value.element()) || !same(bare(*rival), logit))
      return std::nullopt;
    term = bare(*term, true);
    // The sum may leave out what is zero anyway.
    if (std::optional<int> kept = unless_constant(*term, 0);
        kept && kept == unless_constant(logit, -INFINITY) &&
        same(operand(*term, 0), operand(logit, 0))) {
      term = bare(operand(*term, *kept), true);
    }
    return same(*term, power) ? std::optional(logit) : std::nullopt;
  }

  // Between the softmax and the dot there may be roundings, dropout and masks.
  std::optional<int> proportional_operand(const Element& x) {
    if (!is_supported(x.value.element()) || !may_go_on()) return std::nullopt;
    if (x.is(Opcode::Mul)) return graph_.has_total[x.value.operand(0).op->id] ? 0 : 1;
    return x.is(Opcode::Convert) || x.is(Opcode::Div) ? 0 : unless_constant(x, 0);
  }

  // The first dot behind `x` that has the keys from one operand alone.
  bool find_scores(const Element& x) {
    if (!is_moved(x.offset, found_.keys) || !may_go_on()) return false;
    for (int i = 0; is_elementwise(x.op().opcode) && i < std::ssize(x.op().operands); ++i) {
      if (find_scores(operand(x, i))) return true;
    }
    if (!x.is(Opcode::Dot) || !is_supported(x.value.element()) ||
        !is_supported(x.value.operand(0).element())) {
      return false;
    }
    std::optional<Indices> at = axes_.indices(x.offset, x.value.dims());
    if (!at) return false;
    found_.axes = axes_;
    DotLabels labels(x.op());
    Dims summed;
    at->resize(labels.sizes.size());
    for (int64_t label : labels.summed) {
      summed.push_back(found_.axes.add_loop(labels.sizes[label]));
      (*at)[label] = found_.axes.offset(found_.axes.of_loops({summed.back()}));
    }
    found_.depth = found_.axes.of_loops(summed);
    auto factor = [&](int i, const Dims& its_labels) {
      return Element{x.value.operand(i),
                     linearize(pick(*at, its_labels), x.value.operand(i).dims())};
    };
    found_.query = factor(0, x.op().get<Contraction>().lhs);
    found_.key = factor(1, x.op().get<Contraction>().rhs);
    if (is_moved(found_.query.offset, found_.keys)) std::swap(found_.query, found_.key);
    scores_ = x;
    return !is_moved(found_.query.offset, found_.keys);
  }

  // All that is made from the scores. False unless it ends at the second dot, and nowhere else.
  bool find_dependents() {
    for (std::vector<const Op*> open{&scores_.op()}; !open.empty();) {
      const Op* op = open.back();
      open.pop_back();
      if (op == &dot_ || !dependents_.insert(op).second) continue;
      bool is_step = op == &scores_.op() || is_followed(*op) || op->opcode == Opcode::Reduce;
      if (!is_step || graph_.is_result[op->id] || !may_go_on()) return false;
      open = joined(std::move(open), graph_.users[op->id]);
    }
    return true;
  }

  // Heads that share their keys are a batch, which keeps a query's position a plain number.
  void assign_roles(const Element& weights) {
    Dims rows = axes_.moving(weights.offset, found_.result), own = rows, chosen;
    std::erase_if(own, [&](int64_t axis) {
      return is_moved(found_.key.offset, {axis}) || is_moved(found_.value.offset, {axis});
    });
    std::ranges::stable_sort(own, std::greater{}, [&](int64_t a) { return axes_.extent({a}); });
    for (int64_t axis : own) {
      if (axes_.extent(chosen) < kMinRows) chosen.push_back(axis);
    }
    for (int64_t axis : found_.result) {
      Dims& role = !contains(rows, axis)    ? found_.features
                   : contains(chosen, axis) ? found_.queries
                                            : found_.batch;
      role.push_back(axis);
    }
  }

  // Work on masks and biases goes into a formula, or they would be stored at their full size.
  bool is_computed(const Element& x) {
    return is_elementwise(x.op().opcode) && is_moved(x.offset, found_.keys) &&
           is_moved(x.offset, found_.queries);
  }

  bool is_within(const Element& x, int& budget) {
    if (!is_computed(x)) return true;
    budget -= kind(x.op().opcode) == OpKind::Function ? kMaxMaskCost / 2 : 1;
    for (int i = 0; budget >= 0 && i < std::ssize(x.op().operands); ++i) {
      is_within(operand(x, i), budget);
    }
    return budget >= 0;
  }

  Value write(Writer& w, const Element& x) {
    auto known = std::ranges::find(w.known, x, &std::pair<Element, Value>::first);
    if (known != w.known.end()) return known->second;
    Value scalar = write_new(w, x);
    w.known.emplace_back(x, scalar);
    return scalar;
  }

  Value write_new(Writer& w, const Element& x) {
    ElementType type = x.value.element();
    if (std::optional<Scalar> value = constant(x)) return w.b.constant(*value);
    if (x == scores_) return w.b.convert(w.argument, type);
    int budget = kMaxMaskCost;
    if (is_elementwise(x.op().opcode) && may_go_on() &&
        (is_dependent(x) || (is_computed(x) && is_within(x, budget)))) {
      Op op{x.op().opcode, {}, {{type}}};
      for (int i = 0; i < std::ssize(x.op().operands); ++i) {
        op.operands.push_back(write(w, operand(x, i)));
      }
      return w.b.add(std::move(op)).result();
    }
    w.inputs.push_back(x);
    has_failed_ |= is_dependent(x) || w.inputs.size() > kMaxInputs;
    return w.b.parameter({type});
  }

  Value write_independent(Writer& w, const Element& x) {
    has_failed_ |= is_dependent(x);
    return write(w, x);
  }

  // Where a Select takes its operand `side`.
  Value write_condition(Writer& w, const Element& select, int side) {
    Value condition = write_independent(w, operand(select, 0));
    return side == 1 ? condition : w.b.apply(Opcode::Not, {condition});
  }

  // Takes the steps, the last first, in F32. Returns whether any of them scales.
  bool write_weight(const std::vector<Element>& steps) {
    Writer w;
    Value weight = w.argument, is_kept = w.b.constant(Scalar::of(Bool, 1));
    bool scales = false;
    for (auto x = steps.rbegin(); x != steps.rend() && !has_failed_; ++x) {
      std::optional<int> side = proportional_operand(*x);
      if (!side || x->is(Opcode::Convert)) continue;
      if (x->is(Opcode::Select)) {
        Value condition = write_condition(w, *x, *side);
        weight = w.b.apply(Opcode::Select, {condition, weight, w.b.constant(Scalar{F32})});
        is_kept = w.b.apply(Opcode::And, {is_kept, condition});
      } else {
        Value factor = w.b.convert(write_independent(w, operand(*x, 1 - *side)), F32);
        weight = w.b.apply(x->op().opcode, {weight, factor});
        scales = true;
      }
    }
    found_.weight = w.finish({weight, is_kept});
    return scales;
  }

  void find_mask(const Element& logit) {
    std::optional<int> side = unless_constant(logit);
    if (!side || is_dependent(operand(logit, 0))) return;
    Writer w;
    found_.mask = {w.finish({write_condition(w, logit, *side)}),
                   constant(operand(logit, 3 - *side)).value_or(Scalar{}).as_double()};
  }

  const Graph& graph_;
  const Op& dot_;
  int side_;
  LoopAxes& axes_;
  AttentionPattern found_;
  Element scores_;
  std::unordered_set<const Op*> dependents_;
  int steps_ = 0;
  bool has_failed_ = false;
};

std::optional<AttentionPattern> match(const Graph& graph, const Op& dot, int side) {
  LoopAxes axes;
  for (int64_t size : DotLabels(dot).sizes) axes.add_loop(size);
  std::optional<AttentionPattern> found;
  do {
    found = Matcher(graph, dot, side, axes).match();
  } while (axes.refine());
  return found;
}

}  // namespace

std::map<int, AttentionPattern> find_attention(const Region& region) {
  Graph graph(region);
  std::map<int, AttentionPattern> patterns;
  for (const auto& op : region.ops) {
    if (op->opcode != Opcode::Dot || !is_supported(op->type().element)) continue;
    for (int side : {0, 1}) {
      if (!graph.has_total[op->operands[side].op->id]) continue;
      if (auto found = match(graph, *op, side)) patterns.emplace(op->id, std::move(*found));
    }
  }
  return patterns;
}

}  // namespace kermes::passes
