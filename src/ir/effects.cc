#include "ir/effects.h"

#include <algorithm>

namespace kermes::ir {

bool has_effects(const Op& op) {
  if (traits(op.opcode).has_effects) return true;
  if (op.opcode == Opcode::CustomCall) return op.get<Callee>().has_effects;
  return std::ranges::any_of(op.regions, [](const auto& region) { return has_effects(*region); });
}

bool has_effects(const Region& region) {
  return std::ranges::any_of(region.ops, [](const auto& op) { return has_effects(*op); });
}

}  // namespace kermes::ir
