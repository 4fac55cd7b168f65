#include "passes/attention/unstack_scores.h"

#include <algorithm>
#include <unordered_map>

#include "ir/rewrite.h"
#include "ir/substitute.h"
#include "ir/uses.h"
#include "passes/attention/policy.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr int kMaxMaskDepth = 8;  // Of the element-wise work on a mask that is done again.
constexpr int64_t kMuchSmaller = 16;

bool is_integer(Value x, int64_t number) {
  return constant_value(x) == Scalar::of_integer(x.element(), number);
}

bool is_made_alone(Value x) {
  return kind(x.op->opcode) == OpKind::Source && !x.is(Opcode::Parameter);
}

bool is_cheap(Value x, int depth) {
  OpKind of = kind(x.op->opcode);
  return x.is(Opcode::Reshape) || x.is(Opcode::Broadcast) ||
         ((of == OpKind::Arithmetic || of == OpKind::Comparison) && depth < kMaxMaskDepth &&
          x.element() == ElementType::Bool);
}

int64_t position_of(Value parameter) { return parameter.op->get<Position>().index; }

// If trip i of a loop writes row i of this carry and none reads it, the Update that does so.
const Op* stacking(const Op& loop, const Graph& body_graph, int64_t carry) {
  const Region& body = *loop.regions[1];
  Value stack = body.parameters[carry], next = body.results[carry];
  if (!next.is(Opcode::Update) || next.operand(0) != stack || stack.rank() == 0) return nullptr;
  Value counter = next.operand(2);
  if (!counter.is(Opcode::Parameter) || position_of(counter) >= std::ssize(body.results))
    return nullptr;
  Value stepped = body.results[position_of(counter)];
  bool counts = is_integer(loop.operands[position_of(counter)], 0) && stepped.is(Opcode::Add) &&
                stepped.operand(0) == counter && is_integer(stepped.operand(1), 1);
  bool fills = loop.get<Trips>().count == stack.dims()[0] && next.operand(1).dims()[0] == 1 &&
               next.operand(1).type().size() * stack.dims()[0] == stack.type().size();
  bool is_unread = body_graph.users[stack.op->id].size() == 1 &&
                   !body_graph.is_result[stack.op->id] && body_graph.users[next.op->id].empty();
  return counts && fills && is_unread ? next.op : nullptr;
}

// A long softmax's scores, and what is made from them before they meet the values.
std::unordered_set<const Op*> made_from_scores(const Region& body, const Graph& graph) {
  std::unordered_set<const Op*> made;
  for (const auto& op : body.ops) {
    auto p = op->opcode == Opcode::Dot ? match_attention(graph, *op) : std::nullopt;
    if (p && may_pay_in_a_gradient(*p)) made.insert(&p->product.scores.op());
  }
  for (const auto& op : body.ops) {
    if ((is_followed(*op) || (op->opcode == Opcode::Reduce && op->types.size() == 1)) &&
        std::ranges::any_of(op->operands, [&](Value x) { return made.contains(x.op); })) {
      made.insert(op.get());
    }
  }
  return made;
}

Value row_of(Builder& b, Value stack, Value index, const Dims& dims) {
  Values starts(stack.rank(), b.constant(Scalar{index.element()}));
  starts[0] = index;
  Dims sizes = stack.dims();
  sizes[0] = 1;
  return b.reshape(b.dynamic_slice(stack, starts, sizes), dims);
}

class Unstacker {
 public:
  Unstacker(const Op& forward, const Graph& outer)
      : forward_(forward), body_(*forward.regions[1]), outer_(outer) {}

  // Empty if there is nothing to do, or if anything else needs the stacks.
  std::vector<Substitution> plan(const Values& results) {
    Graph graph(body_);
    made_ = made_from_scores(body_, graph);
    for (int64_t carry = 0; !made_.empty() && carry < std::ssize(body_.results); ++carry) {
      const Op* update = stacking(forward_, graph, carry);
      if (!update) continue;
      counter_ = update->operands[2];
      Value row = update->operands[1];
      if (made_.contains(row.op) || (row.element() == ElementType::Bool && is_mask(row, row, 0))) {
        dropped_.push_back(carry);
      } else {
        stacks_[behind_reshapes(row)] = carry;
      }
    }
    auto is_lost = [&](Value x) { return is_dropped(x); };
    if (dropped_.empty() || std::ranges::any_of(results, is_lost) || !find_backward()) return {};
    for (int64_t carry : dropped_) find_sources(body_.results[carry].operand(1), 0);
    return {{forward_.results(), std::bind_front(&Unstacker::write_forward, this)},
            {backward_->results(), std::bind_front(&Unstacker::write_backward, this)}};
  }

 private:
  bool is_dropped(Value x) const { return x.op == &forward_ && contains(dropped_, x.index); }
  bool is_invariant(Value x) const {
    return x.is(Opcode::Parameter) && position_of(x) >= std::ssize(body_.results);
  }

  // Whether `x` can be made again from arrays that are much smaller than `mask`, or never change.
  bool is_mask(Value x, Value mask, int depth) const {
    if (is_invariant(x) || is_made_alone(x) || x.type().size() * kMuchSmaller <= mask.type().size())
      return true;
    return is_cheap(x, depth) && std::ranges::all_of(x.op->operands, [&](Value operand) {
             return is_mask(operand, mask, depth + 1);
           });
  }

  // One other loop alone must read the stacks, a row at a time.
  bool find_backward() {
    for (const Op* user : outer_.users[forward_.id]) {
      if (std::ranges::none_of(user->operands, [&](Value x) { return is_dropped(x); })) continue;
      if ((backward_ && backward_ != user) || user->opcode != Opcode::While) return false;
      backward_ = user;
    }
    if (!backward_ || !backward_->get<Trips>().count || backward_->types.empty()) return false;
    Graph graph(*backward_->regions[1]);
    for (size_t i = 0; i < backward_->operands.size(); ++i) {
      if (!is_dropped(backward_->operands[i])) continue;
      Value stack = backward_->regions[1]->parameters[i];
      if (i < backward_->types.size() || graph.is_result[stack.op->id]) return false;
      for (const Op* user : graph.users[stack.op->id]) {
        if (user->opcode != Opcode::DynamicSlice || user->type().dims[0] != 1 ||
            user->type().size() * stack.dims()[0] != stack.type().size())
          return false;
        slices_[user->id] = backward_->operands[i].index;
      }
    }
    return true;
  }

  // What the second loop must be given. It computes the rest again.
  void find_sources(Value x, int depth) {
    if (!seen_.insert(x).second) return;
    bool is_again =
        made_.contains(x.op) || is_made_alone(x) || (!stacks_.contains(x) && is_cheap(x, depth));
    if (!is_again) return sources_.push_back(x);
    for (Value operand : x.op->operands)
      find_sources(operand, made_.contains(x.op) ? 0 : depth + 1);
  }

  // A region's arguments. `places` has the new parameter for each old one, or -1 if that is unused.
  static Values enter(Builder& b, const Region& region, const Values& parameters,
                      const Dims& places) {
    Values arguments;
    for (Value old : region.parameters) {
      int64_t place = places[position_of(old)];
      arguments.push_back(place < 0 ? b.constant(Scalar{old.element()}, old.dims())
                                    : parameters[place]);
    }
    return arguments;
  }

  static RegionPtr condition(const Op& loop, const Values& operands, const Dims& places) {
    Builder b;
    Values parameters = b.parameters(types_of(operands));
    return b.finish(
        inline_region(b, *loop.regions[0], enter(b, *loop.regions[0], parameters, places)));
  }

  Values write_forward(Builder& b, const Substitution::Copy& copy) {
    Dims kept = complement(dropped_, std::ssize(body_.results)),
         places(forward_.operands.size(), -1);
    Values operands, added;
    auto pass = [&](int64_t i) {
      places[i] = std::ssize(operands);
      operands.push_back(copy(forward_.operands[i]));
    };
    std::ranges::for_each(kept, pass);
    for (Value x : sources_) {
      if (is_invariant(x) || stacks_.contains(x)) continue;
      added.push_back(x);
      operands.push_back(
          b.constant(Scalar{x.element()}, joined({*forward_.get<Trips>().count}, x.dims())));
    }
    std::ranges::for_each(sequence(std::ssize(body_.results), std::ssize(places)), pass);

    Builder inner;
    Values parameters = inner.parameters(types_of(operands)),
           arguments = enter(inner, body_, parameters, places);
    std::unordered_map<Value, Value> copies;
    for (Value old : body_.parameters) copies[old] = arguments[position_of(old)];
    Values results = pick(inline_region(inner, body_, arguments,
                                        [&](Builder& own, Op op) {
                                          const Op& old = *body_.ops[op.id];
                                          Values values = keep(own, std::move(op));
                                          for (Value x : values) copies[old.result(x.index)] = x;
                                          return values;
                                        }),
                          kept);
    for (Value x : added) {
      Values starts(x.rank() + 1, inner.constant(Scalar{counter_.element()}));
      starts[0] = copies.at(counter_);
      results.push_back(inner.update(parameters[results.size()],
                                     inner.reshape(copies.at(x), joined({1}, x.dims())), starts));
    }
    Values finals = b.while_loop(operands, condition(forward_, operands, places),
                                 rewrite(*inner.finish(results)), forward_.get<Trips>().count);

    for (size_t i = 0; i < added.size(); ++i) given_[added[i]] = finals[kept.size() + i];
    for (auto [x, carry] : stacks_) given_[x] = finals[places[carry]];
    Values all;
    for (Value old : forward_.results()) {
      all.push_back(is_dropped(old) ? b.constant(Scalar{old.element()}, old.dims())
                                    : finals[places[old.index]]);
    }
    return all;
  }

  Values write_backward(Builder& b, const Substitution::Copy& copy) {
    copy(forward_.result());
    Values operands;
    Dims places;
    for (Value x : backward_->operands) {
      places.push_back(is_dropped(x) ? -1 : std::ssize(operands));
      if (!is_dropped(x)) operands.push_back(copy(x));
    }
    size_t first_source = operands.size();
    for (Value x : sources_)
      operands.push_back(is_invariant(x) ? copy(forward_.operands[position_of(x)]) : given_.at(x));

    Builder inner;
    const Region& body = *backward_->regions[1];
    Values parameters = inner.parameters(types_of(operands));
    std::unordered_map<Value, std::unordered_map<Value, Value>> rows;  // By index.
    Values results = inline_region(
        inner, body, enter(inner, body, parameters, places), [&](Builder& own, Op op) -> Values {
          auto slice = slices_.find(op.id);
          if (slice == slices_.end()) return keep(own, std::move(op));
          auto [row, is_new] = rows.try_emplace(op.operands[1]);
          for (size_t i = 0; is_new && i < sources_.size(); ++i) {
            Value x = sources_[i], source = parameters[first_source + i];
            row->second[x] =
                is_invariant(x) ? source : row_of(own, source, op.operands[1], x.dims());
          }
          return {recompute(own, body_.results[slice->second].operand(1), row->second)};
        });
    return b.while_loop(operands, condition(*backward_, operands, places),
                        rewrite(*inner.finish(results)), backward_->get<Trips>().count);
  }

  const Op& forward_;
  const Region& body_;
  const Graph& outer_;
  const Op* backward_ = nullptr;
  std::unordered_set<const Op*> made_;
  Value counter_;
  Dims dropped_;                               // Carries of the first loop.
  std::unordered_map<Value, int64_t> stacks_;  // The others that it stacks, by what they hold.
  std::map<int, int64_t> slices_;              // The carry that each of the second's slices reads.
  std::unordered_set<Value> seen_;
  Values sources_;
  std::unordered_map<Value, Value> given_;  // The stack of each source.
};

RegionPtr unstack_one(const Region& region) {
  Graph graph(region);
  for (const auto& op : region.ops) {
    if (op->opcode != Opcode::While || graph.users[op->id].empty()) continue;
    Unstacker unstacker(*op, graph);
    std::vector<Substitution> substitutions = unstacker.plan(region.results);
    if (!substitutions.empty()) return substitute(region, substitutions);
  }
  return nullptr;
}

}  // namespace

RegionPtr unstack_scores(const Region& region) {
  RegionPtr result = with_bodies_rewritten(region, unstack_scores);
  while (RegionPtr next = unstack_one(*result)) result = next;
  return result;
}

}  // namespace kermes::passes
