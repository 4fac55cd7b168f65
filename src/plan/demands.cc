#include "plan/demands.h"

#include <algorithm>

#include "ir/attention_gradient.h"

namespace kermes::plan {

using namespace ir;

namespace {

// Whether a tile of a product reads it again for each tile of its other operand.
bool is_factor(const Op& op, Value operand) {
  if (op.opcode == Opcode::Attention) return operand == op.operands[1] || operand == op.operands[2];
  if (op.opcode != Opcode::AttentionGradient) return op.opcode == Opcode::Dot;
  AttentionGradient parts = AttentionGradient::of(op);
  return std::ranges::count(joined(parts.keys, parts.values), operand) > 0;
}

bool repeats(const Op& op, Value operand) {
  if (is_step(op.opcode) || kind(op.opcode) == OpKind::Anchor) return false;
  if (op.opcode == Opcode::Concatenate || (op.opcode == Opcode::Pad && operand.rank() > 0))
    return false;
  return op.type().size() > operand.type().size();
}

}  // namespace

bool is_transparent(const Op& op) {
  return kind(op.opcode) == OpKind::View || op.opcode == Opcode::DynamicSlice;
}

std::vector<Demand> find_demands(const Region& region, const std::vector<bool>& is_root) {
  std::vector<Demand> demands(region.ops.size());
  for (int id = static_cast<int>(region.ops.size()); id-- > 0;) {
    const Op& op = *region.ops[id];
    const Demand& own = demands[id];
    Demand passed_on =
        is_transparent(op) && !is_root[id] ? own : Demand{.readers = 1, .last_reader = id};
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (i > 0 && op.operands[i] == op.operands[i - 1] && is_elementwise(op.opcode)) continue;
      Demand& demand = demands[op.operands[i].op->id];
      bool is_gathered = own.is_virtual && op.opcode == Opcode::Gather && i == 0;
      demand.readers = std::min(demand.readers + passed_on.readers, kManyReaders);
      demand.is_repeated |= passed_on.is_repeated || (repeats(op, op.operands[i]) && !is_gathered);
      demand.is_factor |= passed_on.is_factor || is_factor(op, op.operands[i]) || is_gathered;
      demand.is_virtual |=
          op.opcode == Opcode::RaggedDot
              ? i < 2
              : own.is_virtual && !is_root[id] && !is_gathered && op.opcode != Opcode::Broadcast;
      bool is_fused = !is_root[id] && (is_elementwise(op.opcode) || is_transparent(op));
      demand.feeds_a_factor |= demand.is_factor || (is_fused && own.feeds_a_factor);
      demand.last_dependent = std::max(demand.last_dependent, is_fused ? own.last_dependent : id);
      demand.other_reader = std::max({demand.other_reader, passed_on.other_reader,
                                      std::min(demand.last_reader, passed_on.last_reader)});
      demand.last_reader = std::max(demand.last_reader, passed_on.last_reader);
    }
  }
  return demands;
}

}  // namespace kermes::plan
