// Along each dimension, device i makes a range that begins i steps after that of device 0. A step
// is a block of the arrays that are read, so every device asks the same of its neighbours.
#include "partition/halo.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace kermes::partition {

using namespace ir;

namespace {

constexpr int kMostViews = 32;      // That are looked through for one op.
constexpr int64_t kMostBlocks = 3;  // In the length of a range.

bool is_shift(const Op& op) {
  auto are_all = [](const Dims& dims, int64_t n) { return dims == Dims(dims.size(), n); };
  if (op.opcode == Opcode::Slice) return are_all(op.get<Slicing>().strides, 1);
  if (op.opcode == Opcode::Pad) return are_all(op.get<Padding>().interior, 0);
  return op.opcode == Opcode::Concatenate;
}

bool may_need_halo(const Op& op) {
  bool moves = is_shift(op) || op.opcode == Opcode::Slice || op.opcode == Opcode::Windows;
  return moves && op.type().size() > 0;
}

// The result's dimensions that walk along `dim`, and the stride of each.
std::vector<std::pair<int64_t, int64_t>> walks(const Op& op, int64_t dim) {
  if (const auto* windowing = std::get_if<Windowing>(&op.attribute)) {
    return {{dim, windowing->strides[dim]},
            {op.operands[0].rank() + dim, windowing->dilations[dim]}};
  }
  return {{dim, op.opcode == Opcode::Slice ? op.get<Slicing>().strides[dim] : 1}};
}

class Halo {
 public:
  Halo(const LocalDevice& device, const Arrays& arrays, const Op& op)
      : device_(device),
        b_(device.b),
        arrays_(arrays),
        op_(op),
        read_(is_shift(op) ? op.result() : op.operands[0]),
        result_(replicated(op.type().rank())) {}

  std::optional<Block> make() {
    if (!find_sources(read_)) return std::nullopt;
    auto blocks = [&](Value x) { return extent(axes_of({arrays_.current_sharding(x).dims})); };
    const Value finest = std::ranges::max(sources_, {}, blocks);
    cuts_ = arrays_.current_sharding(finest).dims;
    steps_ = local_dims(finest.dims(), {cuts_});
    if (blocks(finest) == 1 || !find_ranges()) return std::nullopt;

    const Dims origin(read_.rank());
    if (is_shift(op_)) return Block{range_of(read_, origin), result_};
    Op local = op_;
    const auto* slicing = std::get_if<Slicing>(&op_.attribute);
    local.operands = {range_of(read_, slicing ? slicing->starts : origin)};
    if (slicing) local.attribute = Slicing{origin, slicing->strides};
    local.types[0].dims = local_dims(op_.type().dims, result_);
    return Block{b_.add(std::move(local)).result(), result_};
  }

 private:
  bool is_source(Value x) const { return !is_shift(*x.op) || arrays_.shifted.contains(x); }
  int64_t whole(int64_t dim) const { return steps_[dim] * extent(cuts_[dim]); }

  bool find_sources(Value x) {
    if (is_source(x)) return sources_.emplace_back(x).type().size() > 0;
    if (++views_ > kMostViews) return false;
    if (x.is(Opcode::Pad)) return find_sources(x.operand(0));
    return std::ranges::all_of(x.op->operands, [&](Value piece) { return find_sources(piece); });
  }

  bool find_ranges() {
    const ShardingRule rule = rule_for(op_);
    bool is_needed = false;
    for (int64_t dim = 0; dim < read_.rank(); ++dim) {
      Axes axes = cuts_[dim];  // Until one of the result's dimensions takes them.
      int64_t& length = lengths_.emplace_back(1);
      for (auto [walk, stride] : walks(op_, dim)) {
        int64_t size = op_.type().dims[walk];
        if (size * stride == whole(dim) && size % extent(axes) == 0) result_.dims[walk].swap(axes);
        length += (size / extent(result_.dims[walk]) - 1) * stride;
      }
      if (cuts_[dim].empty()) continue;
      auto is_cut_otherwise = [&](Value x) {
        return x.dims()[dim] != whole(dim) && !arrays_.current_sharding(x).dims[dim].empty();
      };
      if (!axes.empty() || length > kMostBlocks * steps_[dim] ||
          std::ranges::any_of(cuts_[dim], is_gap) ||
          std::ranges::any_of(sources_, is_cut_otherwise)) {
        return false;
      }
      is_needed |= rule.factors[dim].kind == Factor::Kind::Whole;
    }
    return is_needed;
  }

  // The device's range of `x`, given that of device 0. It has anything at all beyond x's ends.
  Value range_of(Value x, const Dims& starts) {
    if (is_source(x)) return range_of_source(x, starts);
    auto less = [&](const Dims& offsets, int64_t sign = 1) {
      Dims moved = starts;
      for (size_t dim = 0; dim < moved.size(); ++dim) moved[dim] -= sign * offsets[dim];
      return moved;
    };
    if (x.is(Opcode::Slice)) return range_of(x.operand(0), less(x.op->get<Slicing>().starts, -1));
    if (x.is(Opcode::Pad)) {
      Value fill = b_.broadcast(arrays_.get(x.operand(1), {}), lengths_);
      return laid_over(fill, x.operand(0), less(x.op->get<Padding>().low), sequence(0, x.rank()));
    }
    const int64_t dim = x.op->get<Along>().dim;
    Dims offsets(x.rank());
    Value all;
    for (Value piece : x.op->operands) {
      all = all ? laid_over(all, piece, less(offsets), {dim}) : range_of(piece, starts);
      offsets[dim] += piece.dims()[dim];
    }
    return all;
  }

  // The range of `x`, with `other` beyond its ends along `dims`.
  Value laid_over(Value other, Value x, const Dims& starts, const Dims& dims) {
    Value range = range_of(x, starts);
    for (int64_t dim : dims) {
      const int64_t size = x.dims()[dim], last_start = starts[dim] + whole(dim) - steps_[dim];
      if (starts[dim] >= 0 && last_start + lengths_[dim] <= size) continue;
      Term first = device_.offset(cuts_[dim], steps_[dim]).convert(ElementType::I64) + starts[dim];
      Term place = Term(b_, b_.iota({ElementType::I64, {lengths_[dim]}}, 0)) +
                   first.broadcast({lengths_[dim]});
      Value is_inside = b_.broadcast((place >= 0) & (place < size), lengths_, {dim});
      range = b_.apply(Opcode::Select, {is_inside, range, other});
    }
    return range;
  }

  Value range_of_source(Value source, const Dims& starts) {
    Sharding sharding{cuts_};
    for (int64_t dim = 0; dim < source.rank(); ++dim) {
      if (source.dims()[dim] != whole(dim)) sharding.dims[dim].clear();
    }
    Value x = arrays_.get(source, sharding);
    for (int64_t dim = 0; dim < x.rank(); ++dim) {
      x = sharding.dims[dim].empty() ? from_whole(x, dim, starts[dim])
                                     : from_neighbours(x, dim, starts[dim]);
    }
    return x;
  }

  Value from_whole(Value x, int64_t dim, int64_t start) {
    Dims none(x.rank()), sizes = x.dims();
    Padding padding{none, none, none};
    padding.low[dim] = -start;
    padding.high[dim] = start + whole(dim) - steps_[dim] + lengths_[dim] - sizes[dim];
    x = b_.pad(x, b_.constant({x.element()}), padding);
    if (cuts_[dim].empty()) return x;
    Values starts(x.rank(), b_.constant({ElementType::I32}));
    starts[dim] = device_.offset(cuts_[dim], steps_[dim]);
    sizes[dim] = lengths_[dim];
    return b_.dynamic_slice(x, starts, sizes);
  }

  // The devices form a ring, so that a roll by a little moves little.
  Value from_neighbours(Value x, int64_t dim, int64_t start) {
    const int64_t step = steps_[dim], limit = start + lengths_[dim];
    Values pieces;
    for (int64_t away = floor_div(start, step); away * step < limit; ++away) {
      Dims starts(x.rank()), limits = x.dims();
      starts[dim] = std::max<int64_t>(start - away * step, 0);
      limits[dim] = std::min(limit - away * step, step);
      Groups pairs;
      for (const Dims& group : groups_along(cuts_[dim], device_.devices)) {
        for (int64_t i = 0; i < std::ssize(group); ++i) {
          pairs.push_back({group[floor_mod(i + away, std::ssize(group))], group[i]});
        }
      }
      pieces.push_back(permute(b_, b_.slice(x, starts, limits), std::move(pairs)));
    }
    return b_.concatenate(pieces, dim);
  }

  const LocalDevice& device_;
  Builder& b_;
  const Arrays& arrays_;
  const Op& op_;
  const Value read_;  // The array that a range is taken of.
  Sharding result_;
  Values sources_;
  int views_ = 0;
  Cuts cuts_;  // For each dimension, as are the next two.
  Dims steps_, lengths_;
};

}  // namespace

std::optional<std::pair<Value, ShardingRule>> spanned_by(const Op& op) {
  if (!may_need_halo(op)) return std::nullopt;
  const Op* view = &op;
  for (int views = 0; views < kMostViews; ++views) {
    Value x = std::ranges::max(view->operands, {}, [](Value v) { return v.type().size(); });
    ShardingRule rule{.arrays = {std::vector<Dims>(x.rank()), std::vector<Dims>(op.type().rank())}};
    for (int64_t dim = 0; dim < x.rank(); ++dim) {
      for (auto [walk, stride] : walks(op, dim)) {
        if (op.type().dims[walk] * stride != x.dims()[dim]) continue;
        rule.arrays[0][dim] = rule.arrays[1][walk] = {std::ssize(rule.factors)};
        rule.factors.push_back({op.type().dims[walk]});
        break;
      }
    }
    if (std::ssize(rule.factors) == x.rank() || !is_shift(*x.op)) return std::pair(x, rule);
    view = x.op;
  }
  return std::nullopt;
}

std::optional<Block> with_halo(const LocalDevice& device, Arrays& arrays, const Op& op) {
  if (!may_need_halo(op)) return std::nullopt;
  std::optional<Block> block = Halo(device, arrays, op).make();
  if (block) arrays.shifted.insert(op.result());
  return block;
}

}  // namespace kermes::partition
