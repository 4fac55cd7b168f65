#include "schedule/transposition.h"

#include <algorithm>

namespace kermes::schedule {
namespace {

// The views and other moves that `values` reach through element-wise ops, and in no other way.
ir::Values outermost_moves(const ir::Region& body, const ir::Values& values) {
  enum Use { kNone, kInPlace, kElsewhere };
  std::vector<Use> uses(body.ops.size());
  for (ir::Value value : values) uses[value.op->id] = kInPlace;
  ir::Values moves;
  for (size_t id = body.ops.size(); id-- > 0;) {
    const ir::Op& op = *body.ops[id];
    if (uses[id] == kNone) continue;
    bool keeps_place = is_elementwise(op.opcode) || op.opcode == ir::Opcode::Reshape;
    if (uses[id] == kInPlace && !keeps_place && !op.operands.empty()) moves.push_back(op.result());
    for (ir::Value operand : op.operands) {
      Use& use = uses[operand.op->id];
      use = std::max(use, keeps_place ? uses[id] : kElsewhere);
    }
  }
  return moves;
}

}  // namespace

std::optional<Transposition> find_transposition(const plan::Fusion& fusion,
                                                const ir::Values& values,
                                                const std::vector<Probe::Axis>& axes) {
  size_t last = axes.size() - 1;
  if (last == 0 || axes[last].scattered == 0) return std::nullopt;
  Transposition found{sizes_of(axes)};
  for (ir::Value move : outermost_moves(*fusion.body, values)) {
    Probe probe(fusion, found.sizes, [&](Elements& elements, const Indices& indices) {
      elements.at(move, ir::linearize(indices, found.sizes));
    });
    auto is_contiguous = [&](size_t axis) {
      Probe::Axis along = probe.axes(axis, axis + 1)[0];
      return along.contiguous > along.scattered;
    };
    if (is_contiguous(last)) continue;
    // The first that is found decides the axis.
    for (size_t axis = 0; found.turned.empty() && axis < last; ++axis) {
      if (is_contiguous(axis)) found.across = axis;
    }
    bool is_scattered = probe.axes(last, last + 1)[0].scattered > 0;
    if (is_scattered && is_contiguous(found.across)) found.turned.push_back(move);
  }
  if (found.turned.empty()) return std::nullopt;
  return found;
}

}  // namespace kermes::schedule
