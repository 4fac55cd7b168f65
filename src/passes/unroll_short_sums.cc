#include "passes/unroll_short_sums.h"

#include "ir/dot.h"
#include "ir/rewrite.h"
#include "ir/sums.h"

namespace kermes::passes {

using namespace ir;

namespace {

constexpr int64_t kMaxTerms = 4;
constexpr int64_t kMaxParts = 16;  // Of a product: each is only a load.

}  // namespace

bool is_short_sum(const Op& op) {
  if (op.opcode != Opcode::Reduce || op.types.size() != 1 || slides(op.operands[0])) return false;
  bool adds_parts = op.operands[0].is(Opcode::Dot) && contains(op.get<ReducedDims>().dims, 0);
  return terms_of(op) <= (adds_parts ? kMaxParts : kMaxTerms);
}

RegionPtr unroll_short_sums(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    if (is_short_sum(op)) op.opcode = Opcode::ShortReduce;
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
