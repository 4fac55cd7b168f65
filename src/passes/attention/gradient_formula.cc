#include "passes/attention/gradient_formula.h"

#include <algorithm>
#include <cmath>

#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

// What a hidden score makes of a weight.
enum class Zero { Unknown, IfSettled, Always };

class Writer {
 public:
  Writer(Tracer& t, const Scores& scores, GradientPattern& p)
      : t_(t), scores_(scores), p_(p), w_(t, scores, 1 + static_cast<int>(p.products.size())) {
    for (size_t i = 0; i < p.products.size(); ++i) {
      w_.bind(p.products[i].scores, w_.arguments[1 + i]);
      known_.emplace_back(p.products[i].scores, w_.arguments[1 + i]);
    }
  }

  void write() {
    for (const GradientPattern::Output& output : p_.outputs)
      find_power(t_.axes.source(output.weights));
    Values results;
    for (const GradientPattern::Output& output : p_.outputs) {
      Element weights = t_.axes.source(output.weights);
      results.push_back(p_.is_maximum ? as_written(weights) : in_f32(weights));
    }
    // The logit is rounded as the program says, since that is what the maximum was taken of.
    results.push_back(
        power_ ? w_.b.apply(Opcode::Sub, {as_written(parts_.logit), as_written(parts_.row_max)})
               : w_.b.constant(Scalar{F32}));
    split(w_.finish(results));
    if (power_ && !p_.is_maximum) find_hidden();
  }

 private:
  Value as_written(const Element& x) { return w_.b.convert(w_.write(x), F32); }

  // The softmax runs along the keys, or for the gradients of keys and values along the queries.
  void find_power(const Element& x) {
    if (power_ || !scores_.made(x) || !is_elementwise(x.op().opcode) || !t_.may_go_on()) return;
    for (const Dims& along : {scores_.keys, scores_.queries}) {
      std::optional<Tracer::Power> parts = t_.as_power(x, along);
      if (!parts) continue;
      power_ = x;
      parts_ = *parts;
      along_ = t_.axes.by_stride(x.offset, along);
    }
    for (int i = 0; i < std::ssize(x.op().operands); ++i) find_power(t_.operand(x, i));
  }

  // It lies between 1 and the count of keys, so its reciprocal is safe.
  bool is_total(const Element& x) {
    std::optional<Element> term = power_ ? t_.term_of(x, Opcode::Add, along_) : std::nullopt;
    return term && t_.bare(*term, true) == power_;
  }

  Value in_f32(const Element& x) {
    auto found = std::ranges::find(known_, x, &std::pair<Element, Value>::first);
    if (found != known_.end()) return found->second;
    Value value = new_in_f32(x);
    known_.emplace_back(x, value);
    return value;
  }

  // Roundings between the products cost instructions, and only lose digits.
  Value new_in_f32(const Element& x) {
    if (!scores_.made(x) || !t_.may_go_on()) return as_written(x);
    if (x == power_) return w_.arguments[0];
    auto in = [&](int i) { return in_f32(t_.operand(x, i)); };
    Opcode opcode = x.op().opcode;
    if (opcode == Opcode::Convert && is_attention_type(x.value.operand(0).element())) return in(0);
    if (opcode == Opcode::Neg) return w_.b.apply(opcode, {in(0)});
    if (opcode == Opcode::Add || opcode == Opcode::Sub || opcode == Opcode::Mul)
      return w_.b.apply(opcode, {in(0), in(1)});
    if (opcode == Opcode::Select)
      return w_.b.apply(opcode, {w_.write(t_.operand(x, 0)), in(1), in(2)});
    if (opcode != Opcode::Div) return as_written(x);

    Value dividend = in(0);
    Element divisor = t_.bare(t_.operand(x, 1), true);
    if (is_total(divisor)) return w_.b.apply(Opcode::Mul, {dividend, w_.write_reciprocal(divisor)});
    auto reciprocal =
        static_cast<float>(1 / t_.constant(t_.operand(x, 1)).value_or(Scalar{F32}).as_double());
    return std::isnormal(reciprocal)
               ? w_.b.apply(Opcode::Mul, {dividend, w_.b.constant(Scalar::of(F32, reciprocal))})
               : w_.b.apply(opcode, {dividend, in(1)});
  }

  // The last result is the exponent, which does not take the power.
  void split(const Formula& whole) {
    std::vector<Type> types = types_of(whole.region->parameters);
    Builder weigh, exponent;
    Values weights = inline_region(weigh, *whole.region, weigh.parameters(types));
    weights.pop_back();
    p_.weigh = {rewrite(*weigh.finish(weights)), whole.inputs};
    Values arguments = exponent.parameters({types.begin() + 1, types.end()});
    arguments.insert(arguments.begin(), exponent.constant(Scalar{F32}));
    p_.exponent =
        rewrite(*exponent.finish({inline_region(exponent, *whole.region, arguments).back()}));
  }

  void find_hidden() {
    std::optional<int> side = t_.unless_constant(parts_.logit);
    if (!side) return;
    visible_side_ = *side;
    Zero all = Zero::Always;
    for (const GradientPattern::Output& output : p_.outputs)
      all = std::min(all, when_hidden(t_.axes.source(output.weights)));
    if (all != Zero::Unknown) p_.mask = find_mask(t_, scores_, parts_.logit);
    if (all == Zero::IfSettled) p_.row_max = parts_.row_max;
  }

  Zero when_hidden(const Element& x) {
    if (t_.equals(x, 0)) return Zero::Always;
    if (x == power_) return Zero::IfSettled;
    if (!scores_.made(x) || !t_.may_go_on()) return Zero::Unknown;
    auto of = [&](int i) { return when_hidden(t_.operand(x, i)); };
    if (x.is(Opcode::Convert) || x.is(Opcode::Neg) || x.is(Opcode::Div)) return of(0);
    if (x.is(Opcode::Mul)) return std::max(of(0), of(1));
    if (x.is(Opcode::Add) || x.is(Opcode::Sub)) return std::min(of(0), of(1));
    if (!x.is(Opcode::Select)) return Zero::Unknown;
    return t_.same(t_.operand(x, 0), t_.operand(parts_.logit, 0)) ? of(3 - visible_side_)
                                                                  : std::min(of(1), of(2));
  }

  Tracer& t_;
  const Scores& scores_;
  GradientPattern& p_;
  FormulaWriter w_;
  std::vector<std::pair<Element, Value>> known_;
  std::optional<Element> power_;
  Tracer::Power parts_;
  Dims along_;
  int visible_side_ = 1;
};

}  // namespace

void write_gradient_formula(Tracer& tracer, const Scores& scores, GradientPattern& pattern) {
  Writer(tracer, scores, pattern).write();
}

}  // namespace kermes::passes
