#include "passes/in_place.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "ir/rewrite.h"
#include "ir/uses.h"

namespace kermes::passes {

using namespace ir;

namespace {

// Whether `writer` would have to copy `target`, which a later op reads as it was. The planner moves
// such a reader ahead of any writer but a branch, if it can.
bool is_read_later(const Region& region, const Op& writer, Value target) {
  auto is_target = [&](Value x) { return behind_reshapes(x) == target; };
  if (std::ranges::any_of(region.results, is_target)) return true;
  if (std::ranges::count_if(writer.operands, is_target) > 1) return true;
  return std::ranges::any_of(std::span(region.ops).subspan(writer.id + 1), [&](const auto& op) {
    if (op->opcode == Opcode::Reshape || std::ranges::none_of(op->operands, is_target))
      return false;
    return writer.opcode == Opcode::Case || is_step(op->opcode) ||
           needed_by(region, {op->result()})[writer.id];
  });
}

// For each result, the position of the parameter that it is made of in place, or -1 if it is small.
std::optional<Dims> trace(const Region& region, int64_t elements);

// For each result of a loop or a branch, the position of its operand in the same way.
std::optional<Dims> trace(const Op& control, int64_t elements) {
  std::optional<Dims> origins = trace(*control.regions.back(), elements);
  if (!origins) return std::nullopt;
  if (control.opcode == Opcode::While) {
    for (int64_t i = 0; i < std::ssize(*origins); ++i) {
      if ((*origins)[i] >= 0 && (*origins)[i] != i) return std::nullopt;
    }
    return trace(*control.regions[0], elements) ? origins : std::nullopt;
  }
  for (const RegionPtr& branch : std::span(control.regions).first(control.regions.size() - 1)) {
    if (trace(*branch, elements) != origins) return std::nullopt;
  }
  for (int64_t& origin : *origins) origin += origin >= 0;  // The index comes first.
  return origins;
}

std::optional<Dims> trace(const Region& region, int64_t elements) {
  std::unordered_map<Value, Value> made_of;
  for (const auto& op : region.ops) {
    std::optional<Dims> origins = sequence(0, static_cast<int64_t>(targets_of(*op)));
    if (op->opcode == Opcode::While || op->opcode == Opcode::Case) origins = trace(*op, elements);
    if (!origins) return std::nullopt;
    for (int i = 0; i < std::ssize(*origins); ++i) {
      if (op->types[i].size() <= elements) continue;
      Value target = made_of[op->result(i)] = behind_reshapes(op->operands[(*origins)[i]]);
      if (is_read_later(region, *op, target)) return std::nullopt;
    }
  }
  Dims origins;
  for (Value x : region.results) {
    if (x.type().size() <= elements) {
      origins.push_back(-1);
      continue;
    }
    for (x = behind_reshapes(x); made_of.contains(x);) x = made_of.extract(x).mapped();
    if (!x.is(Opcode::Parameter) || contains(origins, x.op->get<Position>().index))
      return std::nullopt;
    origins.push_back(x.op->get<Position>().index);
  }
  // What is left is changed without being carried, and so starts as a copy.
  return made_of.empty() ? std::optional(origins) : std::nullopt;
}

}  // namespace

bool changes_in_place(const Op& loop, int64_t elements) {
  return trace(loop, elements).has_value();
}

}  // namespace kermes::passes
