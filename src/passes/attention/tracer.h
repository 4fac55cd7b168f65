// Reads a program's arithmetic one element at a time, whatever views lie between its ops.
#pragma once

#include "passes/attention/loop_axes.h"

namespace kermes::passes {

bool is_attention_type(ir::ElementType type);
// Whether each element of its result comes from one element of each operand.
bool is_followed(const ir::Op& op);

// An element of a Dot's result is the sum of query * key over `depth`.
struct ScoreProduct {
  Element scores, query, key;
  ir::Dims depth;
};

class Tracer {
 public:
  static constexpr int kMaxSteps = 4096;  // Of one search, which so takes constant time.

  explicit Tracer(LoopAxes& its_axes) : axes(its_axes) {}

  bool may_go_on();
  Element operand(const Element& x, int i) { return axes.source({x.value.operand(i), x.offset}); }
  bool is_moved(const ir::Index& index, const ir::Dims& by) const {
    return !axes.moving(index, by).empty();
  }

  std::optional<ir::Scalar> constant(const Element& x);
  bool equals(const Element& x, double number);
  // Looks behind what leaves a number as it is and, if `may_round`, behind roundings too.
  Element bare(Element x, bool may_round = false);
  bool same(const Element& x, const Element& y);
  // If `x` is a sum or a maximum over all of `keys`, its term for each.
  std::optional<Element> term_of(const Element& x, ir::Opcode opcode, const ir::Dims& keys);
  // If `x` is `number` wherever a condition says so, the operand that it is elsewhere.
  std::optional<int> unless_constant(const Element& x, std::optional<double> number = {});

  // The parts of exp(logit - row_max), where that is the maximum of the logits over `keys`.
  struct Power {
    Element logit, row_max;
  };
  std::optional<Power> as_power(const Element& x, const ir::Dims& keys);

  // Its depth goes in `extended`, a copy of the axes, so that a new try does not inherit it. The
  // left operand is given as the query.
  std::optional<ScoreProduct> as_product(const Element& dot, LoopAxes& extended);

  LoopAxes& axes;
  bool has_failed = false;

 private:
  int steps_ = 0;
};

// The longest of `candidates`, until they make enough rows for a tile, in their own order. The rest
// are better taken as a batch, which keeps a position a plain number.
ir::Dims enough_for_a_tile(const LoopAxes& axes, const ir::Dims& candidates);

}  // namespace kermes::passes
