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

}  // namespace

bool swaps_carries(const Op& op) {
  if (op.opcode != Opcode::While) return false;
  int64_t turns = turns_of(*op.regions[1]);
  return turns > 1 && turns <= kMaxTurns && op.get<Trips>().count >= 2 * turns &&
         turns * std::ssize(op.regions[1]->ops) <= kMaxOps;
}

RegionPtr unroll_swaps(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    if (!swaps_carries(op)) return keep(b, std::move(op));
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
