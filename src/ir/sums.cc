#include "ir/sums.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace kermes::ir {
namespace {

// Sums of up to kFewTerms are rounded at each step, as the program says. StableHLO's tests expect
// the same of scans of up to kShortScan.
constexpr int64_t kFewTerms = 4, kShortScan = 8;

bool is_below(ElementType type, ElementType wide) {
  return is_float(type) && byte_size(type) < byte_size(wide);
}

std::vector<Type> widened(std::vector<Type> types, ElementType wide) {
  for (Type& type : types) {
    if (is_below(type.element, wide)) type.element = wide;
  }
  return types;
}

bool rounds(Opcode opcode) {
  return opcode == Opcode::Add || opcode == Opcode::Sub || opcode == Opcode::Mul ||
         opcode == Opcode::Div || opcode == Opcode::Convert || kind(opcode) == OpKind::Function;
}

}  // namespace

bool is_f32_sum(const Region& combiner) {
  size_t count = combiner.results.size();
  for (size_t i = 0; i < count; ++i) {
    const Op& op = *combiner.results[i].op;
    Values pair{combiner.parameters[i], combiner.parameters[count + i]};
    if (op.opcode != Opcode::Add || op.type().element != ElementType::F32 ||
        !std::ranges::is_permutation(op.operands, pair)) {
      return false;
    }
  }
  return true;
}

bool rounds_below(const Region& combiner, ElementType wide) {
  auto is_narrower = [&](Value x) { return is_below(x.element(), wide); };
  if (std::ranges::none_of(combiner.results, is_narrower)) return false;
  enum { kCurrent = 1, kNew = 2 };
  std::vector<int> sources;  // By op: which parameters it depends on.
  for (const auto& op : combiner.ops) {
    int& own = sources.emplace_back();
    if (op->opcode == Opcode::Parameter)
      own = op->get<Position>().index < std::ssize(combiner.results) ? kCurrent : kNew;
    for (Value operand : op->operands) own |= sources[operand.op->id];
    if (own == (kCurrent | kNew) && rounds(op->opcode) && is_narrower(op->result())) return true;
  }
  return false;
}

int64_t terms_of(const Op& op) {
  if (op.opcode == Opcode::Reduce)
    return product(pick(op.operands[0].dims(), op.get<ReducedDims>().dims));
  if (op.opcode == Opcode::Scan) return op.type().dims[1];
  if (op.opcode != Opcode::Scatter) return 0;
  if (op.type().size() == 0 || op.operands.back().type().size() == 0) return 0;
  const auto& map = op.get<Indexing>();
  const Dims& indices = op.operands[op.types.size()].dims();
  Dims places = complement(map.index_batch_dims, std::ssize(indices) - 1);
  return map.unique ? 1 : product(pick(indices, places));
}

bool loses_digits(const Op& op) {
  return terms_of(op) > (op.opcode == Opcode::Scan ? kShortScan : kFewTerms) &&
         rounds_below(*op.regions[0], ElementType::F32);
}

bool has_short_range(ElementType type) {
  return is_below(type, ElementType::F32) && type != ElementType::BF16;
}

Value widened(Builder& b, Value x, ElementType wide) {
  if (!is_below(x.element(), wide)) return x;
  std::optional<Scalar> known = constant_value(x);
  return known ? b.constant(Scalar::of(wide, known->as_double()), x.dims()) : b.convert(x, wide);
}

RegionPtr widened(const Region& combiner, ElementType wide) {
  auto rule = [&](Builder& b, Op op) -> Values {
    const Op& old = *combiner.ops[op.id];
    Value result;
    if (op.opcode == Opcode::Bitcast) {  // It sees the bits of the program's own type.
      result = b.bitcast(b.convert(op.operands[0], old.operands[0].element()), op.type().element);
    } else if (op.opcode == Opcode::Convert) {  // It still rounds, unless it gives a result.
      bool is_result = std::ranges::count(combiner.results, old.result()) > 0;
      result =
          b.convert(op.operands[0], (is_result ? widened(op.types, wide) : op.types)[0].element);
    } else {
      if (op.opcode != Opcode::Constant) op.types = widened(op.types, wide);
      result = b.add(std::move(op)).result();
    }
    return {widened(b, result, wide)};
  };
  Builder b;
  Values parameters = b.parameters(widened(types_of(combiner.parameters), wide));
  return rewrite(*b.finish(inline_region(b, combiner, parameters, rule)));
}

Op widened(Builder& b, Op op, ElementType wide) {
  for (Value& x : op.operands) x = widened(b, x, wide);
  op.types = widened(op.types, wide);
  op.regions[0] = widened(*op.regions[0], wide);
  return op;
}

}  // namespace kermes::ir
