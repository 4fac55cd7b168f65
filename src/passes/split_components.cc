#include "passes/split_components.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "ir/sums.h"
#include "passes/merge_reductions.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr int64_t kMaxComponents = 4, kMinTerms = 64, kMinSize = 1 << 20;
constexpr int kMaxSearch = 64;

// Whether it is element-wise work on broadcasts, and so reads no array of its own size.
bool is_of_pairs(Value x, int& budget) {
  if (x.is(Opcode::Broadcast) || x.is(Opcode::Constant)) return true;
  if (--budget <= 0) return false;
  return is_elementwise(x.op->opcode) && std::ranges::all_of(x.op->operands, [&](Value operand) {
           return is_of_pairs(operand, budget);
         });
}

Value split(Builder& b, const Op& op) {
  Value terms = op.operands[0];
  Dims starts(terms.rank()), limits = terms.dims();
  Values components;
  for (int64_t i = 0; i < terms.dims().back(); ++i) {
    starts.back() = i;
    limits.back() = i + 1;
    components.push_back(b.slice(terms, starts, limits));
  }
  Values sums = b.reduce(components, Values(components.size(), op.operands[1]),
                         op.get<ReducedDims>().dims, sums_of(components.size(), terms.element()));
  return b.concatenate(sums, op.type().rank() - 1);
}

}  // namespace

bool sums_short_vectors(const Op& op) {
  if (op.opcode != Opcode::Reduce || binary_opcode(*op.regions[0]) != Opcode::Add ||
      terms_of(op) < kMinTerms)
    return false;
  Value terms = op.operands[0];
  int budget = kMaxSearch;
  return !contains(op.get<ReducedDims>().dims, terms.rank() - 1) && terms.dims().back() > 1 &&
         terms.dims().back() <= kMaxComponents && terms.type().size() >= kMinSize &&
         is_of_pairs(terms, budget);
}

RegionPtr split_components(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    return sums_short_vectors(op) ? Values{split(b, op)} : keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
