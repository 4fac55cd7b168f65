#include "passes/scatter/block_scatters.h"

#include <bit>

#include "ir/grid.h"
#include "ir/rewrite.h"
#include "ir/sums.h"
#include "ir/term.h"

namespace kermes::passes {

using namespace ir;

namespace {

// The mean length of a series. Lengths vary, and a term's own series is twice as long on average.
constexpr int64_t kBlock = kMaxSumSeries / 2;
// Partial sums of unequal lengths do not err the same way, so many more may be added in series.
constexpr int64_t kMaxPartials = 8 * kMaxSumSeries;

// The position that is chosen in each block. It is a quadratic hash, so that no period in the
// indices keeps a destination from being chosen.
Term chosen_in(Term block) {
  constexpr uint32_t kOdd = 0x9e3779b1, kEven = 0x85ebca6a;
  Term low = block.convert(ElementType::U32);
  Term within = ((low * kOdd + kEven) * low) >> (32 - std::countr_zero<uint64_t>(kBlock));
  return block * kBlock + within.convert(block.element());
}

// A Scatter's indices, as [items..., places]. The items of a batch have targets of their own.
class Places {
 public:
  Places(Builder& b, Value indices, const Indexing& map)
      : b_(b),
        indices_(indices),
        map_(map),
        own_dims_(complement(map.index_batch_dims, indices.rank() - 1)),
        items_(pick(indices.dims(), map.index_batch_dims)),
        count_(product(pick(indices.dims(), own_dims_))) {}

  int64_t blocks() const { return count_ / kBlock; }  // The places left over join the last series.
  const Dims& items() const { return items_; }

  // For each index, its row among the partial sums if it is chosen, and else -1.
  Value slots() const {
    Type type{counter(), {product(items_), count_}};
    Term item(b_, b_.iota(type, 0)), place(b_, b_.iota(type, 1));
    Term block = place >> std::countr_zero<uint64_t>(kBlock);
    Term row = (item * blocks() + block).convert(ElementType::I32);
    Term slot = ((place == chosen_in(block)) & (block < blocks())).select(row, row.like(-1));
    Dims order = joined(map_.index_batch_dims, own_dims_);
    return b_.transpose(b_.reshape(slot, pick(indices_.dims(), order)), inverse(order));
  }

  // The indices of the partial sums that are left after so many rounds of choosing.
  Value chosen(int rounds) const {
    int64_t count = count_, last = indices_.rank() - 1, batch = std::ssize(items_);
    for (int i = 0; i < rounds; ++i) count /= kBlock;
    Term place(b_, b_.iota({counter(), {count, 1}}, 0));
    for (int i = 0; i < rounds; ++i) place = chosen_in(place);
    Value flat = b_.transpose(indices_, joined(joined(map_.index_batch_dims, own_dims_), {last}));
    flat = b_.reshape(flat, joined(items_, {count_, indices_.dims()[last]}));
    Dims whole = complement({batch}, batch + 2);
    return b_.gather(flat, place, {whole, whole, {batch}},
                     joined(items_, {count, indices_.dims()[last]}));
  }

 private:
  ElementType counter() const {
    return indices_.type().size() <= INT32_MAX ? ElementType::U32 : ElementType::U64;
  }

  Builder& b_;
  Value indices_;
  Indexing map_;
  Dims own_dims_, items_;
  int64_t count_;
};

Value add_in_blocks(Builder& b, const Op& op) {
  Value target = op.operands[0], indices = op.operands[1], updates = op.operands[2];
  Indexing map = op.get<Indexing>();
  const Places first(b, indices, map);
  const Dims window = pick(updates.dims(), map.window_dims), &items = first.items();
  for (int round = 1;; ++round) {
    Places places(b, indices, map);
    Values results = b.blocked_scatter(target, indices, places.slots(), updates, map,
                                       product(items) * places.blocks());
    target = results[0];
    // From the first indices each time, so that none need be stored.
    indices = first.chosen(round);
    updates = b.reshape(results[1], joined(joined(items, {places.blocks()}), window));
    map.index_batch_dims = sequence(0, std::ssize(items));
    map.window_dims = sequence(std::ssize(items) + 1, updates.rank());
    if (places.blocks() <= kMaxPartials)
      return b.scatter({target}, indices, {updates}, map, op.regions[0])[0];
  }
}

}  // namespace

bool needs_blocks(const Op& op) {
  return op.opcode == Opcode::Scatter && op.types.size() == 1 && is_f32_sum(*op.regions[0]) &&
         terms_of(op) > kMaxSumSeries;
}

RegionPtr block_scatters(const Region& region) {
  return rewrite(region, [](Builder& b, Op op) {
    if (needs_blocks(op)) return Values{add_in_blocks(b, op)};
    // A grid's scatters are the atomics that its author wrote, and no workgroup can run blocks.
    if (kind(op.opcode) == OpKind::Control && !is_grid(op)) {
      for (RegionPtr& inner : op.regions) inner = block_scatters(*inner);
    }
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
