#include "passes/attention/policy.h"

#include <algorithm>

#include "ir/substitute.h"
#include "passes/attention/operands.h"
#include "support/arithmetic.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

constexpr int64_t kMinLength = 16;  // One fragment of a matrix instruction.
// A gradient computes the scores again, which pays only once they outgrow their operands.
constexpr int64_t kMinGradientLength = 128;
// The keys that one workgroup gets through in a few launches' time.
constexpr int64_t kShortLength = 512;
constexpr int64_t kMinPart = 256;
// Finding the blocks that a mask hides takes launches of its own. It pays from this many keys, and
// this many scores for each result that the device works on at once.
constexpr int64_t kMinSkipping = 512;

AttentionSizes sizes_of(const AttentionPattern& p, ElementType type) {
  return {type,
          p.axes.extent(p.batch),
          p.axes.extent(p.queries),
          p.axes.extent(p.keys),
          p.axes.extent(p.product.depth),
          p.axes.extent(p.features)};
}

AttentionSizes sizes_of(const GradientPattern& p, ElementType type) {
  int64_t depth = 1;
  for (const ScoreProduct& product : p.products)
    depth = std::max(depth, p.axes.extent(product.depth));
  bool has_values = bool(p.outputs[0].value.value);
  return {type,
          p.axes.extent(p.batch),
          p.axes.extent(p.queries),
          p.axes.extent(p.keys),
          depth,
          has_values ? p.axes.extent(p.features) : depth,
          static_cast<int>(p.products.size()),
          has_values ? static_cast<int>(p.outputs.size()) : 0};
}

Fit fit_of(const AttentionSizes& sizes, const Options& options) {
  auto [narrow, wide] = std::minmax(sizes.depth, sizes.features);
  if (narrow < kMinHead || wide > kMaxHead) return Fit::None;
  return options.attention_fit ? options.attention_fit(sizes) : Fit::Registers;
}

// Whether all that reads a result first rounds it to bf16.
bool ends_in_bf16(const Op& op, const Graph& graph) {
  if (op.type().element == BF16) return true;
  return !graph.is_result[op.id] && std::ranges::all_of(graph.users[op.id], [&](const Op* user) {
    return (kind(user->opcode) == OpKind::View || user->opcode == Opcode::Convert) &&
           ends_in_bf16(*user, graph);
  });
}

// Whether a dot's weights may be rounded to the type of its values. In bf16 that costs no more than
// rounding the sums does, but f16 lacks the range.
bool may_round_weights(const Op& dot, ElementType type, const Graph& graph) {
  Precision::Algorithm own{type == F16 ? Precision::Format::F16 : Precision::Format::BF16, 1};
  return dot.operands[0].element() == type || dot.get<Contraction>().precision.algorithm == own ||
         (type == BF16 && ends_in_bf16(dot, graph));
}

}  // namespace

ElementType operand_type(const Family& family, const Graph& graph) {
  const ScoreProduct& first =
      family.forward.empty() ? family.sums[0].pattern.products[0] : family.forward[0].product;
  ElementType type = first.query.value.element();
  for (const AttentionPattern& p : family.forward) {
    if (p.value.value.element() != type) return F32;
  }
  for (const auto& [op, side, p] : family.sums) {
    auto is_narrow = [&](const Element& x) {
      return x.value.element() == type || narrowest(p.axes, x).value.element() == type;
    };
    for (const ScoreProduct& product : p.products) {
      if (!is_narrow(product.query) || !is_narrow(product.key)) return F32;
    }
    if (op->opcode == Opcode::Dot &&
        (!is_narrow(p.outputs[0].value) || !may_round_weights(*op, type, graph)))
      return F32;
  }
  return type;
}

int64_t key_parts(const AttentionPattern& p, const Options& options) {
  int64_t queries = p.axes.extent(p.queries), keys = p.axes.extent(p.keys);
  bool has_matrix_cores = std::ranges::count(options.dot_types, p.value.value.element()) > 0;
  bool leaves_keys_out = !p.weight.region->results[1].is(Opcode::Constant);
  if (!options.attention_fit || leaves_keys_out || keys <= 4 * queries ||
      (queries < kMinLength && !has_matrix_cores))
    return 1;
  // A wave takes a fragment of queries, and a compute unit should have several waves.
  int64_t rows = p.axes.extent(p.batch) * round_up(queries, kMinLength);
  return largest_divisor(
      keys, std::max<int64_t>(std::min(options.parallel_results / (2 * rows), keys / kMinPart), 1));
}

bool pays(const Family& family, ElementType type, const Options& options) {
  auto forward_pays = [&](const AttentionPattern& p) {
    AttentionSizes sizes = sizes_of(p, type);
    if (fit_of(sizes, options) == Fit::None) return false;
    if (family.sums.empty() && key_parts(p, options) > 1) return true;
    // Only queries are shared out, so a few of them with many keys would leave the device idle.
    bool is_serial = sizes.keys > std::max(4 * sizes.queries, kShortLength) &&
                     4 * sizes.batches * sizes.queries < options.parallel_results;
    return std::min(sizes.queries, sizes.keys) >= kMinLength && !is_serial;
  };
  return std::ranges::all_of(family.forward, forward_pays) &&
         std::ranges::all_of(family.sums, [&](const Family::Sum& sum) {
           AttentionSizes sizes = sizes_of(sum.pattern, type);
           return std::min(sizes.queries, sizes.keys) >= kMinGradientLength &&
                  fit_of(sizes, options) != Fit::None;
         });
}

bool may_pay_in_a_gradient(const AttentionPattern& p) {
  AttentionSizes sizes = sizes_of(p, F32);
  return std::min(sizes.queries, sizes.keys) >= kMinGradientLength &&
         fit_of(sizes, {}) != Fit::None;
}

bool skipping_pays(int64_t rows, int64_t keys, const Options& options) {
  return keys >= kMinSkipping && keys < INT32_MAX / 2 &&
         rows * keys >= kMinSkipping * options.parallel_results;
}

void join_siblings(Family& family, ElementType type, const Options& options) {
  for (Family::Sum& sum : family.sums) {
    for (Family::Sum& other : family.sums) {
      auto is_single = [](const Family::Sum& x) {
        return x.op->opcode == Opcode::Dot && x.pattern.outputs.size() == 1;
      };
      if (!is_single(sum) || !is_single(other) ||
          other.pattern.products.size() >= sum.pattern.products.size() ||
          depends_on(sum.op->operands, *other.op) || depends_on(other.op->operands, *sum.op)) {
        continue;
      }
      std::optional<GradientPattern> both =
          match_gradient(*sum.op, sum.side, {.sibling = &other.pattern});
      if (!both || fit_of(sizes_of(*both, type), options) != Fit::Registers) continue;
      sum.pattern = *both;
      other.pattern.outputs.clear();
    }
  }
  std::erase_if(family.sums, [](const Family::Sum& sum) { return sum.pattern.outputs.empty(); });
}

}  // namespace kermes::passes
