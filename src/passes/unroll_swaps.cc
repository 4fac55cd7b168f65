#include "passes/unroll_swaps.h"

#include <algorithm>

#include "ir/resident.h"
#include "ir/rewrite.h"
#include "ir/uses.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr int64_t kMaxTurns = 4, kMaxOps = 4000;

// The trips after which every large array is where it was, or has been replaced there.
int64_t turns_of(const Region& body) {
  int64_t carries = std::ssize(body.results), turns = 1;
  for (int64_t first = 0; first < carries && turns <= kMaxTurns; ++first) {
    if (body.results[first].type().size() <= kResidentElements) continue;
    int64_t length = 1;
    for (int64_t at = first; length <= kMaxTurns; ++length) {
      Value x = behind_reshapes(body.results[at]);
      at = x.is(Opcode::Parameter) ? x.op->get<Position>().index : carries;
      if (at == first || at >= carries) break;
    }
    turns = std::max(turns, length);
  }
  return turns;
}

Values run_trips(Builder& b, const Region& body, Values state, int64_t trips) {
  for (; trips > 0; --trips) std::ranges::copy(inline_region(b, body, state), state.begin());
  return state;
}

// For each carry, the one whose place it takes on a trip. An array that moves stays where it is,
// and a new one takes a place that is left.
Dims places_taken(const Region& body) {
  Dims from(body.results.size(), -1);
  for (size_t i = 0; i < from.size(); ++i) {
    Value x = body.results[i];
    int64_t at = x.is(Opcode::Parameter) ? x.op->get<Position>().index : INT64_MAX;
    if (at < std::ssize(from) && !contains(from, at)) from[i] = at;
  }
  for (int64_t i = 0; i < std::ssize(from); ++i) {
    if (from[i] >= 0) continue;
    int64_t left = i;
    while (contains(from, left)) left = position(from, left);
    from[i] = left;
  }
  return from;
}

// A loop with no count may end after any trip. So its state begins with whether it goes on and with
// the turn that it has reached, which says where each array is.
class Turns {
 public:
  explicit Turns(const Op& loop) : loop_(loop), places_{sequence(0, std::ssize(loop.types))} {
    Dims from = places_taken(*loop.regions[1]);
    while (std::ssize(places_) < turns_of(*loop.regions[1]))
      places_.push_back(pick(places_.back(), from));
  }

  Values run(Builder& b) const {
    Values start = joined(progress(b, loop_.operands, 0), loop_.operands);
    auto region = [](const Values& like, const std::function<Values(Builder&, Values)>& fill) {
      Builder inner;
      return inner.finish(fill(inner, inner.parameters(types_of(like))));
    };
    RegionPtr ended =
        region(start, [&](Builder&, Values state) { return carried(std::move(state)); });
    RegionPtr body = region(start, [&](Builder& inner, Values state) {
      std::ranges::copy(trip(inner, state, 0), state.begin());
      for (size_t turn = 1; turn < places_.size(); ++turn) {
        RegionPtr next =
            region(start, [&](Builder& on, const Values& now) { return trip(on, now, turn); });
        Value goes_on = inner.convert(state[0], ElementType::I32);
        std::ranges::copy(inner.case_of(goes_on, state, {ended, next}), state.begin());
      }
      return carried(std::move(state));
    });
    Values end = b.while_loop(
        start, region(start, [](Builder&, const Values& state) { return Values{state[0]}; }), body);
    Values arrays(end.begin() + kOwn, end.end());
    std::vector<RegionPtr> orders;
    for (const Dims& places : places_)
      orders.push_back(region(arrays, [&](Builder&, const Values& x) { return pick(x, places); }));
    return b.case_of(end[1], arrays, orders);
  }

 private:
  static constexpr int kOwn = 2;

  Values progress(Builder& b, const Values& state, size_t turn) const {
    return {inline_region(b, *loop_.regions[0], state)[0],
            b.constant(Scalar::of_integer(ElementType::I32, turn), {})};
  }

  Values carried(Values state) const {
    state.resize(kOwn + loop_.types.size());
    return state;
  }

  Values trip(Builder& b, const Values& state, size_t turn) const {
    Values own(state.begin() + kOwn, state.end());
    std::ranges::copy(pick(own, places_[turn]), own.begin());
    own = run_trips(b, *loop_.regions[1], std::move(own), 1);
    turn = (turn + 1) % places_.size();
    return joined(progress(b, own, turn), pick(own, inverse(places_[turn])));
  }

  const Op& loop_;
  std::vector<Dims> places_;  // By turn, and by carry.
};

}  // namespace

bool swaps_carries(const Op& op) {
  if (op.opcode != Opcode::While) return false;
  int64_t turns = turns_of(*op.regions[1]);
  return turns > 1 && turns <= kMaxTurns &&
         op.get<Trips>().count.value_or(INT64_MAX) >= 2 * turns &&
         turns * std::ssize(op.regions[1]->ops) <= kMaxOps;
}

RegionPtr unroll_swaps(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    if (!swaps_carries(op)) return keep(b, std::move(op));
    if (!op.get<Trips>().count) return Turns(op).run(b);
    const Region& body = *op.regions[1];
    int64_t turns = turns_of(body), trips = op.get<Trips>().count.value_or(0);
    Builder inner;
    Values next = run_trips(inner, body, inner.parameters(types_of(op.operands)), turns);
    next.resize(op.types.size());
    return b.while_loop(run_trips(b, body, op.operands, trips % turns), op.regions[0],
                        inner.finish(next), trips / turns);
  });
}

}  // namespace kermes::passes
