#include "passes/attention/fuse_attention.h"

#include <algorithm>
#include <cmath>

#include "ir/attention.h"
#include "ir/rewrite.h"
#include "ir/term.h"
#include "passes/attention/attention_pattern.h"
#include "support/arithmetic.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

constexpr int64_t kMinLength = 16;  // One fragment of a matrix instruction.
// The keys that one workgroup gets through in a few launches' time.
constexpr int64_t kShortLength = 512;
constexpr int64_t kMinHead = 8;
constexpr int64_t kMaxHead = 128;  // A GPU's registers hold a query and its result.
// Finding the blocks that a mask hides takes launches of its own. It pays from this many keys, and
// this many scores for each result that the device works on at once.
constexpr int64_t kMinSkipping = 512;

bool pays(const AttentionPattern& p, int64_t parallel_results) {
  int64_t queries = p.axes.extent(p.queries), keys = p.axes.extent(p.keys);
  auto [narrow, wide] = std::minmax({p.axes.extent(p.depth), p.axes.extent(p.features)});
  // Only queries are shared out, so a few of them with many keys would leave the device idle.
  bool is_serial = keys > std::max(4 * queries, kShortLength) &&
                   4 * p.axes.extent(p.batch) * queries < parallel_results;
  return std::min(queries, keys) >= kMinLength && narrow >= kMinHead && wide <= kMaxHead &&
         !is_serial;
}

bool skipping_pays(const AttentionPattern& p, int64_t parallel_results) {
  int64_t keys = p.axes.extent(p.keys), rows = p.axes.extent(joined(p.batch, p.queries));
  return keys >= kMinSkipping && keys < INT32_MAX / 2 &&
         rows * keys >= kMinSkipping * parallel_results;
}

// Writes one pattern's op.
class Fuser {
 public:
  using Copy = std::function<Value(Value)>;  // From the old region to the new.

  Fuser(Builder& b, const AttentionPattern& pattern, Copy copy)
      : b_(b), p_(pattern), copy_(std::move(copy)) {}

  Value write(const Type& type, bool skips) {
    ElementType element = p_.query.value.element();
    if (element != p_.value.value.element()) element = F32;
    auto factor = [&](const Element& x, const Dims& rows, const Dims& columns) {
      return b_.convert(arrange(x, {p_.batch, rows, columns}), element);
    };
    Attention op{.query = factor(p_.query, p_.queries, p_.depth),
                 .key = factor(p_.key, p_.keys, p_.depth),
                 .value = factor(p_.value, p_.keys, p_.features),
                 .logit = p_.logit.region,
                 .logit_inputs = inputs(p_.logit, p_.batch),
                 .weight = p_.weight.region,
                 .weight_inputs = inputs(p_.weight, p_.batch)};
    if (p_.mask && skips) op.bounds = bounds(*p_.mask);
    for (int64_t axis : p_.result) {
      op.roles.push_back(contains(p_.batch, axis)     ? Attention::kBatch
                         : contains(p_.queries, axis) ? Attention::kQuery
                                                      : Attention::kFeature);
    }
    return b_.reshape(op.add_to(b_, {type.element, p_.axes.sizes(p_.result)}), type.dims);
  }

 private:
  Value arrange(const Element& x, const std::vector<Dims>& dims) {
    return p_.axes.arrange(b_, {copy_(x.value), x.offset}, dims);
  }

  Values inputs(const Formula& formula, const Dims& batch) {
    Values values;
    for (const Element& x : formula.inputs)
      values.push_back(arrange(x, {batch, p_.queries, p_.keys}));
    return values;
  }

  // For each of `batch`, and each square of a band's side, whether any of its scores is visible.
  Value visible_squares(const Formula& is_visible, const Dims& batch) {
    constexpr int64_t kSide = kAttentionBand;
    Dims dims{p_.axes.extent(batch), p_.axes.extent(p_.queries), p_.axes.extent(p_.keys)};
    Values arguments = joined({b_.constant(Scalar{F32}, dims)}, inputs(is_visible, batch));
    Value mask = map_scalars(b_, *is_visible.region, arguments)[0];
    Dims beyond{0, floor_mod(-dims[1], kSide), floor_mod(-dims[2], kSide)};
    mask = b_.pad(mask, b_.constant(Scalar{Bool}), {{0, 0, 0}, beyond, {0, 0, 0}});
    Dims squares{dims[0], ceil_div(dims[1], kSide), kSide, ceil_div(dims[2], kSide), kSide};
    return b_.reduce(b_.reshape(mask, squares), Opcode::Or, {2, 4});
  }

  Values bounds(const AttentionPattern::Mask& mask) {
    Dims batch, mapping;  // Most masks are the same for every head.
    for (int64_t axis : p_.batch) {
      auto varies = [&](const Element& x) { return !p_.axes.moving(x.offset, {axis}).empty(); };
      if (std::ranges::none_of(mask.is_visible.inputs, varies)) continue;
      batch.push_back(axis);
      mapping.push_back(position(p_.batch, axis));
    }
    mapping.push_back(std::ssize(p_.batch));
    Term is_visible(b_, visible_squares(mask.is_visible, batch));
    // A probability of zero still makes NaN of a value that is not finite.
    Term values(b_, copy_(p_.value.value));
    Term are_finite(
        b_, b_.reduce(abs(values) < INFINITY, Opcode::And, sequence(0, values.type().rank())));
    Term is_needed = is_visible | ~are_finite.broadcast(is_visible.dims());

    Term start = Term(b_, b_.iota({I32, is_visible.dims()}, 2)) * kAttentionBand;
    int64_t bands = is_visible.dims()[1];
    auto for_all = [&](Term bound, Opcode extreme) {
      Value own = b_.reshape(b_.reduce(bound, extreme, {2}), joined(p_.axes.sizes(batch), {bands}));
      Value all = b_.broadcast(own, joined(p_.axes.sizes(p_.batch), {bands}), mapping);
      return b_.reshape(all, {p_.axes.extent(p_.batch), bands});
    };
    return {for_all(is_needed.select(start, start.like(p_.axes.extent(p_.keys))), Opcode::Min),
            for_all(is_needed.select(start + kAttentionBand, start.like(0)), Opcode::Max),
            b_.constant(Scalar::of(F32, mask.fill))};
  }

  Builder& b_;
  const AttentionPattern& p_;
  Copy copy_;
};

}  // namespace

RegionPtr fuse_attention(const Region& region, int64_t parallel_results) {
  std::map<int, AttentionPattern> patterns = find_attention(region);
  Builder builder;
  Values parameters = builder.parameters(types_of(region.parameters));
  std::vector<Values> copies(region.ops.size());
  for (size_t i = 0; i < parameters.size(); ++i)
    copies[region.parameters[i].op->id] = {parameters[i]};

  auto rule = [&](Builder& b, Op op) {
    Values& results = copies[op.id];
    if (op.opcode == Opcode::While || op.opcode == Opcode::Case) {
      for (RegionPtr& inner : op.regions) inner = fuse_attention(*inner, parallel_results);
    }
    auto found = patterns.find(op.id);
    if (found == patterns.end() || !pays(found->second, parallel_results))
      return results = keep(b, std::move(op));
    Fuser fuser(b, found->second, [&](Value old) { return copies[old.op->id][old.index]; });
    return results = {fuser.write(op.type(), skipping_pays(found->second, parallel_results))};
  };
  return builder.finish(inline_region(builder, region, parameters, rule));
}

}  // namespace kermes::passes
