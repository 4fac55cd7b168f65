#include "partition/sharding_rule.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/collectives.h"
#include "ir/grid.h"

namespace kermes::partition {

using namespace ir;

namespace {

using enum Factor::Kind;

class RuleMaker {
 public:
  explicit RuleMaker(const Op& op)
      : op_(op), types_(joined(types_of(op.operands), op.types)), out_(std::ssize(op.operands)) {
    for (const Type& type : types_) rule_.arrays.emplace_back(type.rank());
  }

  ShardingRule make() && {
    if (is_elementwise(op_.opcode)) elementwise();
    switch (op_.opcode) {
      case Opcode::Broadcast:
        broadcast();
        break;
      case Opcode::Transpose:
        for (int64_t dim = 0; dim < rank(0); ++dim)
          add(Parallel, {{0, op_.get<Permutation>().order[dim]}, {out_, dim}});
        break;
      case Opcode::Reshape:
        reshape();
        break;
      case Opcode::Slice:
      case Opcode::Reverse:
      case Opcode::Windows:
      case Opcode::Pad:
      case Opcode::Concatenate:
        for (int64_t dim = 0; dim < rank(0); ++dim) along(dim, moves(dim) ? Whole : Parallel);
        break;
      case Opcode::DynamicSlice:
        dynamic_slice();
        break;
      case Opcode::Update:
        update();
        break;
      case Opcode::Gather:
        gather();
        break;
      case Opcode::Scatter:
        scatter();
        break;
      case Opcode::Reduce:
        reduce();
        break;
      case Opcode::Dot:
        dot();
        break;
      case Opcode::Scan:
      case Opcode::BitonicSort:
      case Opcode::Fourier:
        for (int64_t dim = 0; dim < rank(0); ++dim)
          along(dim, dim == 1 ? Whole : Parallel, rank(0));
        break;
      case Opcode::Resident:
        if (!is_grid(op_)) resident();
        break;
      case Opcode::Lapack:
        along(0, Parallel);
        break;
      case Opcode::Exchange:
        exchange();
        break;
      default:
        break;
    }
    if (kind(op_.opcode) == OpKind::View) rule_.linear = {{0}};
    if (op_.opcode == Opcode::Pad || op_.opcode == Opcode::Concatenate) {
      rule_.linear = {sequence(0, out_)};
    }
    return std::move(rule_);
  }

 private:
  struct Place {
    int64_t array, dim;
  };
  using Places = std::vector<Place>;

  int64_t rank(int64_t array) const { return types_[array].rank(); }
  int64_t size(int64_t array, int64_t dim) const { return types_[array].dims[dim]; }

  void add(Factor factor, const Places& places) {
    for (auto [array, dim] : places) rule_.arrays[array][dim].push_back(std::ssize(rule_.factors));
    rule_.factors.push_back(factor);
  }

  void add(Factor::Kind kind, const Places& places) {
    int64_t common = 0;
    for (auto [array, dim] : places) common = std::gcd(common, size(array, dim));
    add({common, kind}, places);
  }

  static Places across(int64_t first, int64_t count, int64_t dim) {
    Places places;
    for (int64_t array = first; array < first + count; ++array) places.push_back({array, dim});
    return places;
  }

  // One dimension of every array that has it, and has `least_rank`.
  void along(int64_t dim, Factor::Kind kind, int64_t least_rank = 0) {
    Places places = across(0, std::ssize(types_), dim);
    std::erase_if(places, [&](Place at) { return rank(at.array) < std::max(dim + 1, least_rank); });
    add(kind, places);
  }

  // Every device needs an operand that all the items share.
  void resident() {
    Places places = across(0, std::ssize(types_), 0);
    std::erase_if(places, [&](Place at) { return size(at.array, 0) == 1 && size(0, 0) > 1; });
    add(Parallel, places);
  }

  // A narrow float has too few bits to hold a term, and may have no zero.
  Factor::Kind summed() {
    rule_.is_sum = true;
    return is_narrow(op_.type().element) ? Whole : Reduced;
  }

  void elementwise() {
    for (int64_t dim = 0; dim < rank(0); ++dim) along(dim, Parallel);
    bool is_inexact =
        is_float(real_type(types_[0].element)) && is_float(real_type(op_.type().element));
    switch (op_.opcode) {
      case Opcode::Add:
      case Opcode::Sub:
      case Opcode::Neg:
        rule_.linear = {sequence(0, out_)};
        break;
      case Opcode::Mul:
        rule_.linear = {{0}, {1}};
        break;
      case Opcode::Select:
        rule_.linear = {{1, 2}};
        break;
      case Opcode::Div:
      case Opcode::Convert:
        if (is_inexact) rule_.linear = {{0}};
        break;
      default:
        break;
    }
  }

  void broadcast() {
    for (int64_t dim = 0; dim < rank(out_); ++dim) {
      int64_t from = position(op_.get<Broadcasting>().mapping, dim);
      bool is_kept = from >= 0 && size(0, from) == size(out_, dim);
      add(Parallel, is_kept ? Places{{0, from}, {out_, dim}} : Places{{out_, dim}});
    }
  }

  // Walks both shapes from the major end. Where they share no factor, it goes on to the next place
  // at which a dimension ends in both.
  void reshape() {
    if (op_.type().size() == 0) return;
    struct Side {
      const Dims& dims;
      int64_t dim = -1, left = 1, walked = 1;

      bool advance() {
        if (++dim >= std::ssize(dims)) return false;
        walked *= left = dims[dim];
        return true;
      }
    } in{types_[0].dims}, out{types_[1].dims};
    while (true) {
      while (in.left == 1 && in.advance()) {
      }
      while (out.left == 1 && out.advance()) {
      }
      if (in.left == 1) return;
      if (int64_t common = std::gcd(in.left, out.left); common > 1) {
        add({common}, {{0, in.dim}, {1, out.dim}});
        in.left /= common;
        out.left /= common;
      } else {
        while (in.walked != out.walked) (in.walked < out.walked ? in : out).advance();
        in.left = out.left = 1;
      }
    }
  }

  // Whether a view or a movement takes elements to other places along `dim`.
  bool moves(int64_t dim) const {
    switch (op_.opcode) {
      case Opcode::Reverse:
        return contains(op_.get<Reversal>().dims, dim);
      case Opcode::Concatenate:
        return dim == op_.get<Along>().dim;
      case Opcode::Pad: {
        const auto& [low, high, interior] = op_.get<Padding>();
        return low[dim] != 0 || high[dim] != 0 || interior[dim] != 0;
      }
      default:
        return size(0, dim) != size(out_, dim);
    }
  }

  // Where one element is taken, the device that has it gives it, and the others give zero.
  void dynamic_slice() {
    rule_.linear = {{0}};
    for (int64_t dim = 0; dim < rank(0); ++dim) {
      if (moves(dim) && size(out_, dim) == 1) {
        add({size(0, dim), summed(), /*is_indexed=*/true}, {{0, dim}});
      } else {
        along(dim, moves(dim) ? Whole : Parallel);
      }
    }
  }

  void update() {
    rule_.linear = {{0, 1}};
    for (int64_t dim = 0; dim < rank(0); ++dim) {
      if (size(1, dim) == size(0, dim)) {
        along(dim, Parallel);
      } else {
        add({size(0, dim), size(1, dim) == 1 ? Parallel : Whole, /*is_indexed=*/true},
            {{0, dim}, {out_, dim}});
      }
    }
  }

  // What Gather and Scatter share. The kinds are those of a dimension in which single elements are
  // indexed, and of a batch dimension that the operand does not have.
  void indexing(const Dims& operands, int64_t indices, const Dims& slices, Factor::Kind indexed,
                Factor::Kind batch) {
    const Indexing& map = op_.get<Indexing>();
    auto in = [](const Dims& arrays, int64_t dim) {
      Places places;
      for (int64_t array : arrays) places.push_back({array, dim});
      return places;
    };
    Dims batch_dims = complement(map.window_dims, rank(slices[0]));
    for (int64_t dim = 0; dim < std::ssize(batch_dims); ++dim) {
      Places places = joined({{indices, dim}}, in(slices, batch_dims[dim]));
      int64_t pair = position(map.index_batch_dims, dim);
      if (pair >= 0) places = joined(places, in(operands, map.operand_batch_dims[pair]));
      add(pair >= 0 ? Parallel : batch, places);
    }
    for (int64_t dim : complement(map.operand_batch_dims, rank(0))) {
      int64_t walk = position(map.window_operand_dims, dim);
      int64_t window = walk < 0 ? 1 : size(slices[0], map.window_dims[walk]);
      if (walk >= 0 && window == size(0, dim)) {
        add(Parallel, joined(in(operands, dim), in(slices, map.window_dims[walk])));
      } else {
        bool is_single = window == 1 && contains(map.start_dims, dim);
        add({size(0, dim), is_single ? indexed : Whole, /*is_indexed=*/true}, in(operands, dim));
      }
    }
  }

  // A table is often larger than a batch of its rows, but the batch is what flows on.
  void gather() {
    rule_.linear = {{0}};
    rule_.leader = 1;
    indexing({0}, 1, {out_}, summed(), Parallel);
  }

  bool adds() {
    if (binary_opcode(*op_.regions[0]) != Opcode::Add) return false;
    rule_.linear = {{0, out_ - 1}};
    return true;
  }

  void scatter() {
    int64_t n = std::ssize(op_.types);
    rule_.addends = {0};
    indexing(joined(sequence(0, n), sequence(out_, out_ + n)), n, sequence(n + 1, out_), Parallel,
             adds() ? summed() : Whole);
  }

  void reduce() {
    int64_t n = std::ssize(op_.types);
    rule_.addends = {1};
    const Dims& reduced = op_.get<ReducedDims>().dims;
    Dims kept = complement(reduced, rank(0));
    for (int64_t dim : reduced) add(adds() ? summed() : Reduced, across(0, n, dim));
    for (int64_t dim = 0; dim < std::ssize(kept); ++dim) {
      add(Parallel, joined(across(0, n, kept[dim]), across(out_, n, dim)));
    }
  }

  void dot() {
    rule_.linear = {{0}, {1}};
    const auto& [lhs, rhs, precision] = op_.get<Contraction>();
    for (int64_t label = 0; label < rank(out_) + rank(0); ++label) {
      Places places{{0, position(lhs, label)}, {1, position(rhs, label)}};
      if (label < rank(out_)) places.push_back({out_, label});
      std::erase_if(places, [](Place at) { return at.dim < 0; });
      if (!places.empty()) add(label < rank(out_) ? Parallel : summed(), places);
    }
  }

  // In a region that is manual along some axes only, the others may still cut what is exchanged.
  void exchange() {
    int64_t shared = std::min(rank(0), rank(1));
    if (routing_of(op_).pattern == Routing::Pattern::AllToAll) --shared;
    for (int64_t back = shared; back > 0; --back) {
      add(Parallel, {{0, rank(0) - back}, {1, rank(1) - back}});
    }
  }

  const Op& op_;
  const std::vector<Type> types_;
  const int64_t out_;  // The first result, among the arrays.
  ShardingRule rule_;
};

}  // namespace

void ShardingRule::project(const Axes& axes, const Dims& dim, Cuts& cuts) const {
  auto next = axes.begin();
  int64_t skipped = 1;  // The part of a gap that earlier factors have taken.
  for (int64_t factor : dim) {
    int64_t left = factors[factor].size;
    Axes& own = cuts[factor];
    for (; next != axes.end() && left > 1; ++next) {
      Axis axis{next->stride, next->size / std::exchange(skipped, 1)};
      if (is_gap(axis) && axis.size > left && axis.size % left == 0) {
        skipped = next->size / axis.size * std::exchange(left, 1);
        break;
      }
      if (left % axis.size != 0) break;
      own.push_back(axis);
      left /= axis.size;
    }
    own = with_gaps_merged(own);
    if (left != 1) return;
  }
}

Axes ShardingRule::axes_of(const Dims& dim, const Cuts& cuts) const {
  Axes axes;
  for (int64_t factor : dim) {
    axes.insert(axes.end(), cuts[factor].begin(), cuts[factor].end());
    axes.push_back(gap(factors[factor].size / span(cuts[factor])));
  }
  return with_gaps_merged(axes);
}

Dims ShardingRule::by_weight(const std::vector<Type>& types) const {
  Dims order = sequence(0, std::ssize(types));
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t i) { return i == leader ? INT64_MAX : types[i].size(); });
  return order;
}

ShardingRule rule_for(const Op& op) { return RuleMaker(op).make(); }

ShardingRule alike(const Dims& dims, size_t count) {
  ShardingRule rule;
  std::vector<Dims> array;
  for (int64_t size : dims) {
    array.push_back({std::ssize(rule.factors)});
    rule.factors.push_back({size});
  }
  rule.arrays.assign(count, array);
  return rule;
}

}  // namespace kermes::partition
