#include "passes/hoist_invariants.h"

#include <algorithm>
#include <unordered_map>

#include "ir/rewrite.h"
#include "passes/expand_thin_dots.h"

namespace kermes::passes {

using namespace ir;

namespace {

// Of what is kept for a loop, in all. It could otherwise have shared memory with the loop's arrays.
constexpr int64_t kMaxBytes = 4 << 20;
constexpr int64_t kMaxShortRow = 24, kMinLongSide = 96;

bool is_expensive(Opcode opcode) {
  OpKind of = kind(opcode);
  return of == OpKind::Function || of == OpKind::Call ||
         (of == OpKind::Anchor && !traits(opcode).in_place);
}

class Hoister {
 public:
  Hoister(Builder& b, Op loop) : b_(b), loop_(std::move(loop)), body_(*loop_.regions[1]) {}

  Values run() {
    Builder inner;
    Values parameters = inner.parameters(types_of(body_.parameters));
    for (size_t i = body_.results.size(); i < parameters.size(); ++i)
      outside_[parameters[i]] = loop_.operands[i];
    Values results = inline_region(inner, body_, parameters,
                                   [&](Builder&, Op op) { return add(inner, std::move(op)); });
    if (loop_.operands.size() == parameters.size()) return keep(b_, std::move(loop_));

    Builder test;
    Values all = test.parameters(types_of(loop_.operands));
    all.resize(parameters.size());
    loop_.regions = {test.finish(inline_region(test, *loop_.regions[0], all)),
                     inner.finish(results)};
    return keep(b_, std::move(loop_));
  }

 private:
  Values add(Builder& inner, Op op) {
    bool is_fixed = (!is_step(op.opcode) || kind(op.opcode) == OpKind::Call) &&
                    std::ranges::all_of(op.operands, [&](Value x) { return outside_.contains(x); });
    if (!is_fixed) {
      if (op.opcode == Opcode::Dot && is_thin(op)) turn_matrix(inner, op);
      return keep(inner, std::move(op));
    }
    // What nothing outside comes to need is dead code there.
    Op copy = op;
    for (Value& x : copy.operands) x = outside_.at(x);
    Values before = keep(b_, std::move(copy)), results;
    if (is_expensive(op.opcode) && has_room(op.types)) {
      for (Value x : before) results.push_back(pass(inner, x));
    } else {
      results = keep(inner, std::move(op));
    }
    for (size_t i = 0; i < results.size(); ++i) outside_[results[i]] = before[i];
    return results;
  }

  void turn_matrix(Builder& inner, Op& dot) {
    Contraction labels = dot.get<Contraction>();
    for (auto [x, own] :
         {std::pair(&dot.operands[0], &labels.lhs), std::pair(&dot.operands[1], &labels.rhs)}) {
      if (!outside_.contains(*x) || x->rank() != 2 || x->dims()[0] < kMinLongSide ||
          x->dims()[1] == 1 || x->dims()[1] > kMaxShortRow) {
        continue;
      }
      if (!turned_.contains(*x)) {
        if (!has_room({x->type()})) continue;
        turned_[*x] = pass(inner, b_.transpose(outside_.at(*x), {1, 0}));
      }
      *x = turned_.at(*x);
      std::ranges::reverse(*own);
    }
    dot.attribute = labels;
  }

  bool has_room(const std::vector<Type>& types) const {
    int64_t bytes = bytes_;
    for (const Type& type : types) bytes += type.bytes();
    return bytes <= kMaxBytes;
  }

  Value pass(Builder& inner, Value x) {
    bytes_ += x.type().bytes();
    loop_.operands.push_back(x);
    return inner.parameter(x.type());
  }

  Builder& b_;
  Op loop_;
  const Region& body_;
  std::unordered_map<Value, Value> outside_, turned_;  // By the new body's values.
  int64_t bytes_ = 0;
};

}  // namespace

RegionPtr hoist_invariants(const Region& region) {
  RegionPtr with_dead_code = rewrite_nested(region, [](Builder& b, Op op) {
    bool repeats = op.opcode == Opcode::While && op.get<Trips>().count.value_or(2) > 1;
    return repeats ? Hoister(b, std::move(op)).run() : keep(b, std::move(op));
  });
  return rewrite_nested(*with_dead_code, keep);
}

}  // namespace kermes::passes
