#include "passes/sink_masks.h"

#include <algorithm>
#include <unordered_map>

#include "ir/rewrite.h"
#include "ir/substitute.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr int kMaxMaskOps = 48;
constexpr int64_t kMinSize = 1 << 12;
constexpr int64_t kMuchSmaller = 16;

// The small arrays that `x` is made from, or false if it needs a large one or too much work.
bool find_sources(Value x, int64_t size, bool may_compute, int& budget, Values& sources) {
  Opcode opcode = x.op->opcode;
  if (opcode == Opcode::Constant || opcode == Opcode::Iota) return true;
  if (x.type().size() * kMuchSmaller <= size) {
    if (std::ranges::count(sources, x) == 0) sources.push_back(x);
    return true;
  }
  bool is_cheap = kind(opcode) == OpKind::Comparison ||
                  (kind(opcode) == OpKind::Arithmetic && opcode != Opcode::Div);
  if (!(kind(opcode) == OpKind::View || (may_compute && is_cheap)) || --budget < 0) return false;
  return std::ranges::all_of(x.op->operands, [&](Value operand) {
    return find_sources(operand, size, may_compute, budget, sources);
  });
}

void sink_into(Op& loop) {
  Values operands, sources;
  Dims places;  // Of each old operand among the new, or -1 if it is sunk.
  for (Value x : loop.operands) {
    int budget = kMaxMaskOps;
    Values more = sources;
    bool sinks = places.size() >= loop.types.size() && x.type().size() >= kMinSize &&
                 find_sources(x, x.type().size(), x.element() == ElementType::Bool, budget, more);
    places.push_back(sinks ? -1 : std::ssize(operands));
    sinks ? void(sources = more) : operands.push_back(x);
  }
  if (!contains(places, -1)) return;
  for (RegionPtr& region : loop.regions) {
    Builder b;
    Values parameters = b.parameters(types_of(operands)), arguments;
    std::unordered_map<Value, Value> known;
    for (Value x : sources) known[x] = b.parameter(x.type());
    for (size_t i = 0; i < places.size(); ++i) {
      arguments.push_back(places[i] < 0 ? recompute(b, loop.operands[i], known)
                                        : parameters[places[i]]);
    }
    region = b.finish(inline_region(b, *region, arguments));
  }
  loop.operands = joined(operands, sources);
}

}  // namespace

// From the outside in, so that a mask reaches the innermost loop.
RegionPtr sink_masks(const Region& region) {
  return rewrite(region, [](Builder& b, Op op) {
    if (op.opcode == Opcode::While) sink_into(op);
    if (op.opcode == Opcode::While || op.opcode == Opcode::Case) {
      for (RegionPtr& inner : op.regions) inner = sink_masks(*inner);
    }
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
