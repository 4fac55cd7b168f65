#include "passes/merge_duplicates.h"

#include <algorithm>
#include <unordered_map>

#include "ir/printer.h"
#include "ir/rewrite.h"
#include "support/arithmetic.h"

namespace kermes::passes {

using namespace ir;

namespace {

size_t hash(const Op& op) {
  size_t seed = hash_combine(size_t(op.opcode), op.type().size());
  for (Value operand : op.operands) seed = hash_combine(seed, std::hash<Value>{}(operand));
  if (op.opcode == Opcode::Literal) return hash_combine(seed, std::hash<Bytes>{}(op.get<Bytes>()));
  return hash_combine(seed, std::hash<std::string>{}(to_string(op.attribute)));
}

bool equal(const Op& a, const Op& b) {
  auto alike = [](const RegionPtr& x, const RegionPtr& y) {
    return to_string(*x) == to_string(*y);
  };
  return a.opcode == b.opcode && a.operands == b.operands && a.types == b.types &&
         a.attribute == b.attribute && std::ranges::equal(a.regions, b.regions, alike);
}

}  // namespace

RegionPtr merge_duplicates(const Region& region) {
  std::unordered_multimap<size_t, const Op*> seen;
  return rewrite(region, [&](Builder& b, Op op) {
    if (is_step(op.opcode) && kind(op.opcode) != OpKind::Call) {
      for (RegionPtr& inner : op.regions) inner = merge_duplicates(*inner);
      return keep(b, std::move(op));
    }
    size_t key = hash(op);
    for (auto [at, end] = seen.equal_range(key); at != end; ++at) {
      if (equal(*at->second, op)) return at->second->results();
    }
    return seen.emplace(key, &b.add(std::move(op)))->second->results();
  });
}

}  // namespace kermes::passes
