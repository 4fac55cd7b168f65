#include "cost/counts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "ir/attention_gradient.h"
#include "ir/dot.h"
#include "ir/resident.h"
#include "ir/uses.h"

namespace kermes::cost {

using namespace ir;

namespace {

constexpr double kFlopsPerButterflyElement = 5;  // For each halving, by the usual convention.

int64_t size_of(const Op& op) {
  int64_t size = 0;
  for (const Type& type : op.types) size = std::max(size, type.size());
  return size;
}

double multiply_adds(const Op& dot) {
  double count = 1;
  for (int64_t size : DotLabels(dot).sizes) count *= size;
  return count;
}

// How much of a RaggedDot's depth a batch has, on average. Where a sum runs over the rows of
// groups, they share one depth between them. Only such a dot's operand is a Select, which masks
// other groups' rows.
double share_of_depth(const Op& ragged_dot) {
  return ragged_dot.operands[0].is(Opcode::Select) ? 1.0 / ragged_dot.operands[2].type().size() : 1;
}

double flops_of(const Op& op) {
  double size = size_of(op), inner = 0;
  for (const RegionPtr& region : op.regions) inner += count_flops(*region);
  if (is_elementwise(op.opcode)) return size;
  if (op.opcode == Opcode::Dot) return 2 * multiply_adds(op);
  if (op.opcode == Opcode::RaggedDot) return 2 * multiply_adds(op) * share_of_depth(op);
  if (op.opcode == Opcode::Attention) {
    return 2 * (op.operands[0].type().size() + size) * op.operands[1].dims()[1];
  }
  if (op.opcode == Opcode::AttentionGradient) {
    AttentionGradient parts = AttentionGradient::of(op);
    double widths = 0;
    for (Value x : joined(parts.keys, parts.values)) widths += x.type().size();
    return 2 * widths * parts.queries[0].dims()[1];
  }
  if (op.opcode == Opcode::Fourier) {
    return kFlopsPerButterflyElement * size * std::log2(op.operands[0].dims()[1]);
  }
  if (op.opcode == Opcode::Scatter) return inner * op.operands.back().type().size();
  if (op.opcode == Opcode::Resident) return inner * items_of(op);
  if (op.opcode == Opcode::While) return inner * known_trips(op).value_or(1);
  bool combines =
      op.opcode == Opcode::Reduce || op.opcode == Opcode::ShortReduce || op.opcode == Opcode::Scan;
  return combines ? inner * op.operands[0].type().size() : inner;
}

// For each op, the elements that each slice or result wants of it. Keeping those apart stops a
// slice that has two readers from counting twice.
using Wants = std::map<const Op*, int64_t>;

Wants wants_of(const Op& op, const Wants& own, int64_t count, const Op& operand) {
  if (kind(op.opcode) == OpKind::Anchor || kind(op.opcode) == OpKind::Control ||
      op.opcode == Opcode::Windows || op.opcode == Opcode::ShortReduce) {
    return {{&operand, size_of(operand)}};
  }
  bool takes_a_part = op.opcode == Opcode::Slice || op.opcode == Opcode::DynamicSlice ||
                      op.opcode == Opcode::Gather;
  if (takes_a_part || size_of(operand) < size_of(op))
    return {{&op, std::min(count, size_of(operand))}};
  return own;
}

double element_bytes(const Op& op) {
  double bytes = 0;
  for (const Type& type : op.types) bytes += byte_size(type.element);
  return bytes;
}

}  // namespace

std::optional<int64_t> known_trips(const Op& loop) {
  if (auto count = loop.get<Trips>().count) return count;
  auto is = [](Value x, int64_t number) {
    std::optional<Scalar> constant = constant_value(x);
    return constant && is_integer(x.element()) && constant->as_integer() == number;
  };
  const Region &condition = *loop.regions[0], &body = *loop.regions[1];
  if (body.results.empty()) return std::nullopt;
  Value goes_on = condition.results[0], next = body.results[0];
  std::optional<Scalar> first = constant_value(loop.operands[0]);
  bool counts_down = first && goes_on.is(Opcode::Less) && is(goes_on.operand(0), 0) &&
                     goes_on.operand(1) == condition.parameters[0] && next.is(Opcode::Sub) &&
                     next.operand(0) == body.parameters[0] && is(next.operand(1), 1);
  return counts_down ? std::optional(std::max<int64_t>(first->as_integer(), 0)) : std::nullopt;
}

double count_flops(const Region& region) {
  double flops = 0;
  for (const auto& op : region.ops) flops += flops_of(*op);
  return flops;
}

double count_bytes(const plan::Fusion& fusion) {
  const Region& body = *fusion.body;
  std::vector<Wants> wanted(body.ops.size());
  std::set<const Op*> in_place;
  double bytes = 0;
  for (Value result : body.results) {
    wanted[result.op->id][result.op] = size_of(*result.op);
    const Op& op = *behind_reshapes(result).op;
    if (!traits(op.opcode).in_place || !behind_reshapes(op.operands[0]).is(Opcode::Parameter)) {
      bytes += result.type().bytes();
    } else if (in_place.insert(&op).second) {
      bool reads = op.opcode != Opcode::Update;
      int64_t changed = (reads ? op.operands.back() : op.operands[1]).type().size();
      bytes += std::min(changed, size_of(op)) * element_bytes(op) * (1 + reads);
    }
  }
  for (auto at = body.ops.rbegin(); at != body.ops.rend(); ++at) {
    const Op& op = **at;
    int64_t count = 0;
    for (auto [reader, elements] : wanted[op.id]) count = std::min(count + elements, size_of(op));
    if (op.opcode == Opcode::Parameter) bytes += count * element_bytes(op);
    size_t first = in_place.contains(&op) ? op.types.size() : 0;
    for (size_t i = first; count > 0 && i < op.operands.size(); ++i) {
      const Op& operand = *op.operands[i].op;
      for (auto [reader, elements] : wants_of(op, wanted[op.id], count, operand)) {
        wanted[operand.id][reader] = elements;
      }
    }
  }
  return bytes;
}

}  // namespace kermes::cost
