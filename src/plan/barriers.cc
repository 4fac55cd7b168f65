#include "plan/barriers.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "ir/builder.h"
#include "ir/effects.h"
#include "plan/roots.h"

namespace kermes::plan {

using namespace ir;

namespace {

// Scalars that come from the parameters alone are first, so that they hold no later work back.
std::vector<const Op*> with_scalars_first(const Region& region) {
  std::vector<bool> is_early(region.ops.size());
  std::vector<const Op*> ops;
  for (const auto& op : region.ops) {
    bool is_plain = op->opcode == Opcode::Constant || op->opcode == Opcode::Reshape ||
                    is_elementwise(op->opcode);
    is_early[op->id] =
        op->opcode == Opcode::Parameter ||
        (is_plain && op->type().size() == 1 &&
         std::ranges::all_of(op->operands, [&](Value x) { return is_early[x.op->id]; }));
    ops.push_back(op.get());
  }
  std::ranges::stable_partition(ops, [&](const Op* op) { return is_early[op->id]; });
  return ops;
}

// By op. A barrier keeps alive only the operands whose own results are needed.
std::vector<bool> find_needed(const Region& region) {
  std::vector<bool> needed(region.ops.size());
  auto need = [&](Value x) {
    for (; x.is(Opcode::Barrier); x = x.operand(x.index)) needed[x.op->id] = true;
    needed[x.op->id] = true;
  };
  std::ranges::for_each(region.results, need);
  for (const auto& op : region.ops | std::views::reverse) {
    if (op->opcode == Opcode::Parameter || has_effects(*op)) needed[op->id] = true;
    if (needed[op->id] && op->opcode != Opcode::Barrier) std::ranges::for_each(op->operands, need);
  }
  return needed;
}

bool moves_to(Value x, Placement::Memory memory) {
  return x.is(Opcode::Barrier) && x.op->get<Placement>().memory == memory;
}

// The moves that need no copy of their own: arguments and results are moved by the caller, and a
// loop's stack is itself kept on the host.
std::unordered_set<Value> find_free_moves(const Region& region) {
  std::unordered_set<Value> moves;
  for (Value result : region.results) moves.insert(storage_of(result));
  for (const auto& op : region.ops) {
    if (op->opcode == Opcode::Update) moves.insert(storage_of(op->operands[1]));
    if (op->opcode == Opcode::Barrier && moves_to(op->result(), Placement::Memory::Device) &&
        storage_of(op->operands[0]).is(Opcode::Parameter))
      moves.insert(op->result());
  }
  return moves;
}

}  // namespace

Unbarred::Unbarred(const Region& barred, bool offloads) {
  std::unordered_set<Value> free_moves =
      offloads ? find_free_moves(barred) : std::unordered_set<Value>{};
  Builder b;
  std::vector<Values> copies(barred.ops.size());
  std::vector<int> floors(barred.ops.size());  // By old id.
  std::vector<bool> needed = find_needed(barred);
  auto copied = [&](Values values) {
    for (Value& x : values) x = needed[x.op->id] ? copies[x.op->id][x.index] : Value{};
    return values;
  };
  for (const Op* op : with_scalars_first(barred)) {
    if (!needed[op->id]) continue;
    int& floor = floors[op->id];
    for (Value operand : op->operands) floor = std::max(floor, floors[operand.op->id]);
    Op copy = *op;
    copy.operands = copied(op->operands);
    if (op->opcode == Opcode::Barrier) {
      for (Value operand : copy.operands) floor = std::max(floor, operand ? operand.op->id : 0);
      copies[op->id] = copy.operands;
      if (!offloads || op->get<Placement>() == Placement{} || free_moves.contains(op->result()))
        continue;
      for (Value& x : copies[op->id]) {
        if (!x) continue;
        x = moved.emplace_back(
            b.add({Opcode::Convert, {x}, {x.type()}, {}, {}, op->location}).result());
        earliest.resize(x.op->id + 1, floor);
        if (moves_to(op->result(), Placement::Memory::Host)) offloaded.insert(x);
      }
      continue;
    }
    // Filling an array is cheaper than copying one that is filled.
    for (Value& x : std::span(copy.operands).first(overwritten_by(*op))) {
      if (x.is(Opcode::Constant)) x = b.add(*x.op).result();
    }
    const Op& added = b.add(std::move(copy));
    copies[op->id] = added.results();
    earliest.resize(added.id + 1, floor);
    if (offloads && op->opcode == Opcode::Update &&
        moves_to(storage_of(op->operands[1]), Placement::Memory::Host))
      offloaded.insert(added.result());
  }
  region = b.finish(copied(barred.results));
}

}  // namespace kermes::plan
