// In each step an element meets the one whose position differs by the bits of a mask, and the lower
// position keeps the one that precedes. Two sorted runs are merged by one step against the mirror
// image, then steps of halving distance.
#include "schedule/sorter.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace kermes::schedule {

using ir::Opcode;
using kernel::Value;
using kernel::Values;

namespace {

std::vector<int> halving_masks(int length) {
  std::vector<int> masks;
  for (int distance = length / 2; distance > 0; distance /= 2) masks.push_back(distance);
  return masks;
}

std::vector<int> sorting_masks(int length) {
  std::vector<int> masks;
  for (int run = 1; run < length; run *= 2) {
    masks.push_back(2 * run - 1);
    masks = ir::joined(masks, halving_masks(run));
  }
  return masks;
}

}  // namespace

Sorter::Sorter(kernel::Builder& b, Elements& elements, const ir::Op& sort, int lanes, int64_t tile)
    : b_(b), elements_(elements), sort_(sort), lanes_(lanes), tile_(tile) {}

void Sorter::write(const Index& first_pair, const ForPairs& for_pairs) {
  int64_t length = sort_.type().dims[1];
  bool is_bitonic = sort_.get<ir::BitonicStage>().is_last_merge;
  int near = static_cast<int>(std::min<int64_t>(length, 2 * lanes_));
  if (length == near) {
    return for_pairs([&](const Index& pair) {
      deliver(first_pair + pair, in_registers(read(first_pair + pair), sorting_masks(near)));
    });
  }

  for (const ir::Type& type : sort_.types)
    arrays_.push_back(b_.shared("tile", type.element, tile_));
  for_pairs([&](const Index& pair) {
    Pair values = read(first_pair + pair);
    store(pair * 2, pair * 2 + 1, is_bitonic ? values : in_registers(values, sorting_masks(near)));
  });
  int levels = std::countr_zero<uint64_t>(length / near);
  if (is_bitonic) {
    merge(b_.value_of(length / near), levels, for_pairs);
  } else {
    b_.loop(levels, [&](const Index& level) {
      Value run = b_.math(Opcode::ShiftLeft, {b_.value_of(2), b_.value_of(level)});
      for_pairs([&](const Index& pair) { between_vectors(pair, run, true); });
      merge(b_.math(Opcode::ShiftRight, {run, b_.value_of(1)}), level, for_pairs);
    });
  }
  for_pairs([&](const Index& pair) { deliver(first_pair + pair, load(pair * 2, pair * 2 + 1)); });
}

// The steps from `distance` vectors down to two, and then all those within a pair.
void Sorter::merge(Value distance, const Index& steps, const ForPairs& for_pairs) const {
  b_.loop(steps, [&](const Index& step) {
    Value halved = b_.math(Opcode::ShiftRight, {distance, b_.value_of(step)});
    for_pairs([&](const Index& pair) { between_vectors(pair, halved, false); });
  });
  for_pairs([&](const Index& pair) {
    Index low = pair * 2, high = low + 1;
    store(low, high, in_registers(load(low, high), halving_masks(2 * lanes_)));
  });
}

void Sorter::between_vectors(const Index& pair, Value distance, bool is_mirror) const {
  auto apply = [&](Opcode opcode, Value x, Value y) { return b_.math(opcode, {x, y}); };
  Value below = apply(Opcode::Sub, distance, b_.value_of(1)), number = b_.value_of(pair);
  // The pair's number, with a 0 put in at the distance's bit.
  Value first = apply(Opcode::Sub, b_.value_of(pair * 2), apply(Opcode::And, number, below));
  Value second =
      apply(Opcode::Xor, first, is_mirror ? apply(Opcode::Or, distance, below) : distance);
  int64_t last = tile_ / lanes_ - 1;
  Index low = b_.index_of(first, 0, last), high = b_.index_of(second, 0, last);
  int mask = is_mirror ? 2 * lanes_ - 1 : lanes_;
  store(low, high, in_registers(load(low, high), {mask}));
}

// Before each step, the lanes are shuffled so that partners face each other.
Sorter::Pair Sorter::in_registers(Pair pair, const std::vector<int>& masks) const {
  std::vector<int> in_order(2 * lanes_);
  std::iota(in_order.begin(), in_order.end(), 0);
  std::vector<int> lane_of = in_order;  // By position, in both vectors joined.
  auto arrange = [&](const std::vector<int>& positions) {
    std::vector<int> picks;
    for (int position : positions) picks.push_back(lane_of[position]);
    for (int lane = 0; int position : positions) lane_of[position] = lane++;
    if (picks == in_order) return;
    for (size_t i = 0; i < pair.low.size(); ++i) {
      Value x = pair.low[i], y = pair.high[i];
      pair.low[i] = b_.shuffle(x, y, {picks.begin(), picks.begin() + lanes_});
      pair.high[i] = b_.shuffle(x, y, {picks.begin() + lanes_, picks.end()});
    }
  };
  for (int mask : masks) {
    std::vector<int> lows, highs;
    for (int position : in_order) {
      if (position > (position ^ mask)) continue;
      lows.push_back(position);
      highs.push_back(position ^ mask);
    }
    arrange(ir::joined(lows, highs));
    order(pair);
  }
  arrange(in_order);
  return pair;
}

void Sorter::order(Pair& pair) const {
  Value stays = elements_.combine(sort_, pair.low, pair.high)[0];
  for (size_t i = 0; i < pair.low.size(); ++i) {
    Value x = pair.low[i], y = pair.high[i];
    pair.low[i] = b_.math(Opcode::Select, {stays, x, y});
    pair.high[i] = b_.math(Opcode::Select, {stays, y, x});
  }
}

Sorter::Pair Sorter::read(const Index& pair) const {
  auto at = [&](const Index& vector) {
    Values values = elements_.inputs_at(sort_, elements_of(vector));
    for (Value& value : values) value = b_.splat(value, lanes_);
    return values;
  };
  return {at(pair * 2), at(pair * 2 + 1)};
}

void Sorter::deliver(const Index& pair, const Pair& values) const {
  for (int half : {0, 1}) {
    elements_.bind(sort_, half == 0 ? values.low : values.high);
    elements_.store_results(elements_of(pair * 2 + half), sort_.type().size());
  }
}

Sorter::Pair Sorter::load(const Index& low, const Index& high) const {
  Pair pair;
  for (const kernel::ArrayRef& array : arrays_) {
    pair.low.push_back(b_.load(array, elements_of(low)));
    pair.high.push_back(b_.load(array, elements_of(high)));
  }
  return pair;
}

void Sorter::store(const Index& low, const Index& high, const Pair& pair) const {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    b_.store(arrays_[i], elements_of(low), pair.low[i]);
    b_.store(arrays_[i], elements_of(high), pair.high[i]);
  }
}

}  // namespace kermes::schedule
