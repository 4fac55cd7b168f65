// The arithmetic between attention's products, as a region of scalars.
#pragma once

#include <functional>
#include <unordered_set>

#include "passes/attention/tracer.h"

namespace kermes::passes {

// It takes some F32 arguments, and then an element of each of `inputs`.
struct Formula {
  struct Input : Element {
    bool is_inverted = false;  // The formula takes its reciprocal, as an F32.
  };
  ir::RegionPtr region;
  std::vector<Input> inputs;
};

// Where `is_visible` is false the logit is `fill`, whatever the score.
struct Mask {
  Formula is_visible;  // It ignores its one argument.
  double fill = 0;
};

// The scores of one search, and the ops that are made from them.
struct Scores {
  bool made(const Element& x) const { return dependents.contains(&x.op()); }

  ir::Dims queries, keys;
  std::unordered_set<const ir::Op*> dependents;
};

// If it cannot write something, the tracer has failed.
class FormulaWriter {
 public:
  FormulaWriter(Tracer& tracer, const Scores& scores, int argument_count);

  void bind(const Element& x, ir::Value argument);
  // In the program's own type, with its roundings.
  ir::Value write(const Element& x);
  ir::Value write_independent(const Element& x);
  // Where a Select takes its operand `side`.
  ir::Value write_condition(const Element& select, int side);
  ir::Value write_reciprocal(const Element& x);
  Formula finish(ir::Values results) { return {b.finish(std::move(results)), inputs_}; }

  ir::Builder b;
  ir::Values arguments;

 private:
  bool is_computed(const Element& x) const;
  bool is_within(const Element& x, int& budget);
  ir::Value write_new(const Element& x);
  ir::Value add_input(const Formula::Input& input);

  Tracer& t_;
  const Scores& scores_;
  std::vector<Formula::Input> inputs_;
  std::vector<std::pair<Element, ir::Value>> known_, reciprocals_;
};

std::optional<Mask> find_mask(Tracer& tracer, const Scores& scores, const Element& logit);

}  // namespace kermes::passes
