// Only positions and keys are sorted; the operands are gathered by position at the end. The method
// is a bitonic network whose every exchange ascends, so the missing partners of a length that is
// not a power of two act as infinities, and never move.
#include "expand/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "expand/sort_keys.h"
#include "ir/rewrite.h"
#include "ir/scan.h"
#include "ir/term.h"
#include "support/arithmetic.h"

namespace kermes::expand {

using namespace ir;

namespace {

// In looking for the first k, each round keeps one element in this many.
constexpr int64_t kThinning = 8;
// Or else, in a row this long, they are sought only in the k best groups, of at least this size.
constexpr int64_t kLongRow = 2048, kSmallestGroup = 8;
constexpr int64_t kChunkSize = 1 << 24;  // In elements: enough to fill any card.

int64_t power_of_two_above(int64_t n) { return std::bit_ceil<uint64_t>(n); }

// Its arrays are [rows, length]: positions, then keys.
class Network {
 public:
  Network(Builder& b, Values arrays, RegionPtr precedes, int64_t block_bytes)
      : b_(b), arrays_(std::move(arrays)), precedes_(std::move(precedes)) {
    int64_t bytes = 0;
    for (Value x : arrays_) bytes += byte_size(x.element());
    largest_block_ = std::bit_floor<uint64_t>(std::max<int64_t>(block_bytes / bytes, 2));
  }

  Value first_positions(int64_t kept) {
    int64_t small_block = std::min(power_of_two_above(kThinning * kept), largest_block_);
    while (length() > small_block && 2 * kept <= small_block) sort_blocks(small_block, kept);

    int64_t block = std::min(power_of_two_above(length()), largest_block_);
    sort_blocks(block, block);
    for (int64_t run = block; run < length(); run *= 2) {
      merge_between_blocks(run, block);
      sort_blocks(block, block, true);
    }
    return b_.slice(arrays_[0], {0, 0}, {rows(), kept});
  }

 private:
  int64_t rows() const { return arrays_[0].dims()[0]; }
  int64_t length() const { return arrays_[0].dims()[1]; }

  void sort_blocks(int64_t block, int64_t kept, bool is_bitonic = false) {
    int64_t row_count = rows(), blocks = ceil_div(length(), block);
    Padding padding{{0, 0}, {0, blocks * block - length()}, {0, 0}};
    for (Value& x : arrays_) {
      Scalar fill = Scalar::of_integer(x.element(), &x == arrays_.data() ? kPaddingPosition : 0);
      x = b_.reshape(b_.pad(x, b_.constant(fill), padding), {row_count * blocks, block});
    }
    arrays_ = sort_rows(b_, arrays_, precedes_, is_bitonic);
    for (Value& x : arrays_) {
      x = b_.reshape(b_.slice(x, {0, 0}, {row_count * blocks, kept}), {row_count, blocks * kept});
    }
  }

  // The steps of a merge of two runs that reach beyond a block: one against the mirror image, then
  // those of halving distance. They are a loop, so that all share one kernel.
  void merge_between_blocks(int64_t run, int64_t block) {
    int64_t steps = std::countr_zero<uint64_t>(run / block) + 1;
    Value mirror = b_.constant(Scalar::of_integer(kPosition, 2 * run - 1));
    Value next = b_.constant(Scalar::of_integer(kPosition, run / 2));
    Values state = joined({mirror, next}, arrays_);
    Builder condition;
    Term mask(condition, condition.parameters(types_of(state))[0]);
    state = b_.while_loop(state, condition.finish({mask >= block}), step(types_of(state)), steps);
    arrays_.assign(state.begin() + 2, state.end());
  }

  // Each element meets the one whose position differs by the bits of a mask.
  RegionPtr step(const std::vector<Type>& types) const {
    Builder b;
    Values state = b.parameters(types), own(state.begin() + 2, state.end()), others;
    b.location = b_.location;
    const Dims& dims = arrays_[0].dims();
    Term position(b, b.iota({kPosition, {length()}}, 0));
    Term partner = position ^ Term(b, state[0]).broadcast({length()});
    partner = (partner <= length() - 1).select(partner, position);
    Value indices = b.reshape(partner, {length(), 1});
    for (Value x : own) others.push_back(b.gather(x, indices, {{0}, {0}, {1}}, dims));

    Term is_lower(b, b.broadcast(position < partner, dims, {1}));
    Term stays = Term(b, map_scalars(b, *precedes_, joined(own, others))[0]) == is_lower;
    Values next{state[1], Term(b, state[1]) >> 1};
    for (size_t i = 0; i < own.size(); ++i) {
      next.push_back(stays.select({b, own[i]}, {b, others[i]}));
    }
    return b.finish(next);
  }

  Builder& b_;
  Values arrays_;
  RegionPtr precedes_;
  int64_t largest_block_;
};

// Both are [rows, length].
Values elements_at(Builder& b, const Values& rows, Value positions) {
  Indexing indexing{.start_dims = {1}, .index_batch_dims = {0}, .operand_batch_dims = {0}};
  Value indices = b.reshape(positions, joined(positions.dims(), {1}));
  Values elements;
  for (Value x : rows) elements.push_back(b.gather(x, indices, indexing, positions.dims()));
  return elements;
}

// Of each group, the position and the keys of its first element. A group is every `groups`-th
// element, which makes this one pass in the order of memory.
Values first_of_each_group(Builder& b, const Values& arrays, const Region& precedes, int64_t groups,
                           int64_t group_size) {
  int64_t rows = arrays[0].dims()[0];
  Values terms, inits;
  for (Value x : arrays) {
    terms.push_back(
        b.reshape(b.slice(x, {0, 0}, {rows, group_size * groups}), {rows, group_size, groups}));
    inits.push_back(
        b.constant(Scalar::of_integer(x.element(), inits.empty() ? kPaddingPosition : 0)));
  }
  Builder c;
  Values pair = c.parameters(types_of(precedes.parameters)), earlier;
  Term keeps(c, map_scalars(c, precedes, pair)[0]);
  for (size_t i = 0; i < arrays.size(); ++i)
    earlier.push_back(keeps.select({c, pair[i]}, {c, pair[arrays.size() + i]}));
  return b.reduce(terms, inits, {1}, c.finish(earlier));
}

// The positions of the first `kept` of each row. They lie in the groups whose own first elements
// come first, or else among the few that are left over.
Value first_positions_by_groups(Builder& b, const Values& rows, const Region& comparator,
                                int64_t kept, int64_t group_size, int64_t block_bytes) {
  int64_t count = rows[0].dims()[0], length = rows[0].dims()[1], groups = length / group_size;
  auto [keys, precedes] = make_sort_keys(b, rows, comparator);
  Value all = b.iota({kPosition, {count, length}}, 1);
  Values firsts = first_of_each_group(b, joined({all}, keys), *precedes, groups, group_size);
  Term best(b, Network(b, firsts, precedes, block_bytes).first_positions(kept));

  Dims members{count, kept, group_size};
  Term group(b, b.broadcast(best - best / groups * groups, members, {0, 1}));
  Value candidates = b.reshape(group + Term(b, b.iota({kPosition, members}, 2)) * groups,
                               {count, kept * group_size});
  if (groups * group_size < length) {
    candidates =
        b.concatenate({candidates, b.slice(all, {0, groups * group_size}, {count, length})}, 1);
  }
  Values own_keys = make_sort_keys(b, elements_at(b, rows, candidates), comparator).keys;
  return Network(b, joined({candidates}, own_keys), precedes, block_bytes).first_positions(kept);
}

// The operands are [rows, length].
Value first_positions(Builder& b, const Values& rows, const Region& comparator, int64_t kept,
                      int64_t block_bytes) {
  int64_t length = rows[0].dims()[1];
  // As many groups as candidates is the least to sort.
  auto group_size = static_cast<int64_t>(std::bit_floor<uint64_t>(std::sqrt(length / kept)));
  if (length >= kLongRow && group_size >= kSmallestGroup)
    return first_positions_by_groups(b, rows, comparator, kept, group_size, block_bytes);
  auto [keys, precedes] = make_sort_keys(b, rows, comparator);
  Value all = b.iota({kPosition, rows[0].dims()}, 1);
  return Network(b, joined({all}, keys), precedes, block_bytes).first_positions(kept);
}

// The network needs several arrays of its operands' size, so very many rows take turns. A last
// chunk that would stick out is moved back. Empty if there is no need.
Values in_chunks(Builder& b, const Values& operands, int64_t dim, const Region& comparator,
                 int64_t kept, int64_t block_bytes) {
  const Type& shape = operands[0].type();
  Dims others = complement({dim}, shape.rank());
  if (others.empty() || shape.size() <= 2 * kChunkSize) return {};
  int64_t along = std::ranges::max(others, {}, [&](int64_t other) { return shape.dims[other]; });
  int64_t extent = shape.dims[along], chunks = std::min(ceil_div(shape.size(), kChunkSize), extent);
  if (chunks == 1) return {};
  Dims chunk = shape.dims, whole = shape.dims;
  chunk[along] = ceil_div(extent, chunks);
  whole[dim] = kept;
  Values state{b.constant(Scalar{ElementType::I64})};
  for (Value x : operands) state.push_back(b.constant(Scalar{x.element()}, whole));
  state = joined(state, operands);

  Builder body, condition;
  body.location = b.location;
  Values own = body.parameters(types_of(state)), pieces,
         starts(shape.rank(), body.constant(Scalar{ElementType::I64}));
  starts[along] = own[0];
  for (size_t i = 0; i < operands.size(); ++i)
    pieces.push_back(body.dynamic_slice(own[1 + operands.size() + i], starts, chunk));
  Values next{Term(body, own[0]) + chunk[along]};
  for (Value sorted : sort(body, pieces, dim, comparator, kept, block_bytes))
    next.push_back(body.update(own[next.size()], sorted, starts));
  Term done(condition, condition.parameters(types_of(state))[0]);
  state = b.while_loop(state, condition.finish({done < extent}), body.finish(next),
                       ceil_div(extent, chunk[along]));
  return {state.begin() + 1, state.end()};
}

}  // namespace

Values sort(Builder& b, const Values& operands, int64_t dim, const Region& comparator, int64_t kept,
            int64_t block_bytes) {
  const Type& shape = operands[0].type();
  Dims dims = shape.dims;
  dims[dim] = kept;
  Values results;
  if (product(dims) == 0 || shape.dims[dim] == 1) {
    for (Value x : operands) results.push_back(b.slice(x, Dims(dims.size()), dims));
    return results;
  }

  if (auto chunked = in_chunks(b, operands, dim, comparator, kept, block_bytes); !chunked.empty())
    return chunked;

  Dims others = complement({dim}, shape.rank()), order = joined(others, {dim});
  Dims flat{shape.size() / shape.dims[dim], shape.dims[dim]};
  Values rows;
  for (Value x : operands) rows.push_back(b.reshape(b.transpose(x, order), flat));
  Value positions = first_positions(b, rows, comparator, kept, block_bytes);
  positions = b.transpose(b.reshape(positions, pick(dims, order)), inverse(order));

  Indexing indexing{.start_dims = {dim}, .index_batch_dims = others, .operand_batch_dims = others};
  Value indices = b.reshape(positions, joined(dims, {1}));
  for (Value x : operands) results.push_back(b.gather(x, indices, indexing, dims));
  return results;
}

}  // namespace kermes::expand
