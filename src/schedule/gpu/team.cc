#include "schedule/gpu/team.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

using ir::Opcode;
using kernel::Value;
using kernel::Values;

namespace {

constexpr int kFewGroups = 32;

bool is_commutative(const ir::Op& reduce) {
  std::optional<Opcode> opcode = ir::binary_opcode(*reduce.regions[0]);
  return opcode && ir::identity_of(*opcode, reduce.type().element);
}

}  // namespace

Team::Team(Context& c, Shape shape, const Index& thread, Value is_real)
    : c_(c),
      shape_(shape),
      thread_(thread),
      member_(thread / shape.stride % shape.size),
      is_real_(is_real) {}

void Team::for_each(Context& c, int64_t count, Shape shape,
                    const std::function<void(const Team&, const Index&)>& body) {
  auto [size, stride] = shape;
  int room = std::max(c.group_threads / size, 1);
  bool has_barriers = size > 1 && size * stride > c.gpu.wave_size;
  int teams =
      c.resident_thread && has_barriers ? room : std::max(stride, power_of_two(count, room));
  // Spare teams repeat the last item, which matters if there are few.
  if (!c.resident_thread && stride == 1 && count < kFewGroups * teams) {
    int in_wave = std::max(c.gpu.wave_size / size, 1);
    while (teams > in_wave && count % teams != 0) teams /= 2;
  }
  for_groups(c, ceil_div(count, teams), teams * size, [&](const Index& group, const Index& thread) {
    Index team = size == 1 ? thread : thread / (stride * size) * stride + thread % stride;
    Clamped item(c.b, group * teams + team, count);
    body(Team(c, shape, thread, item.is_real), item.index);
    if (c.resident_thread && has_barriers) c.b.barrier();  // The next turn reuses shared memory.
  });
}

Value Team::is_leader() const { return c_.b.both(is_real_, c_.b.less(member_, 1)); }

int64_t Team::turns(int64_t count) const { return ceil_div(count, shape_.size); }

void Team::share(int64_t count, int unroll, const Take& body,
                 const std::function<void()>& end_trip) const {
  auto take = [&](const Index& turn) {
    Index item = turn * shape_.size + member_;
    Value is_real = item.max() < count ? nullptr : c_.b.less(item, count);
    c_.elements.only_where(is_real, [&] { body(item, is_real); });
  };
  int64_t rounds = count / shape_.size / unroll;
  c_.b.loop(rounds, [&](const Index& round) {
    for (int i = 0; i < unroll; ++i) take(round * unroll + i);
    if (end_trip) end_trip();
  });
  for (int64_t turn = rounds * unroll; turn < turns(count); ++turn) take(turn);
}

Values Team::select(Value condition, Values if_true, const Values& if_false) const {
  for (size_t i = 0; i < if_true.size(); ++i) {
    if_true[i] = c_.b.math(Opcode::Select, {condition, if_true[i], if_false[i]});
  }
  return if_true;
}

Values Team::exchange(Values values, int distance) const {
  for (Value& value : values) value = c_.b.exchange_lanes(value, distance * shape_.stride);
  return values;
}

// A butterfly among each run of `members`.
Values Team::combine_in_wave(const ir::Op& reduce, Values values, int members) const {
  for (int distance = 1; distance < members; distance *= 2) {
    Values ours = values, theirs = exchange(values, distance);
    if (!is_commutative(reduce)) {
      // Both of a pair put the lower one's value first, or they might break a tie differently.
      Value is_lower = c_.b.less(member_ / distance % 2, 1);
      values = select(is_lower, ours, theirs);
      theirs = select(is_lower, theirs, ours);
    }
    values = c_.elements.combine(reduce, values, theirs);
  }
  return values;
}

std::function<Values(const Index&)> Team::store_to_shared(const Values& values, int in_wave) const {
  kernel::Builder& b = c_.b;
  int waves = shape_.size / in_wave, lanes = values[0]->type.lanes;
  auto slot = [this, waves, lanes](const Index& wave) {
    auto [size, stride] = shape_;
    Index row = thread_ / (stride * size) * waves + wave;
    return (row * stride + thread_ % stride) * lanes + c_.b.lanes(lanes);
  };
  std::vector<kernel::ArrayRef> partials;
  for (Value value : values) {
    partials.push_back(b.shared("partials", value->type.element, slot(waves - 1).max() + 1));
  }
  b.when(b.less(member_ % in_wave, 1), [&] {
    for (size_t i = 0; i < values.size(); ++i) {
      b.store(partials[i], slot(member_ / in_wave), values[i]);
    }
  });
  b.barrier();
  return [&b, partials, slot](const Index& wave) {
    Values found;
    for (const kernel::ArrayRef& array : partials) found.push_back(b.load(array, slot(wave)));
    return found;
  };
}

Values Team::combine(const ir::Op& reduce, Values values) const {
  int in_wave = std::clamp(c_.gpu.wave_size / shape_.stride, 1, shape_.size);
  int waves = shape_.size / in_wave;
  values = combine_in_wave(reduce, std::move(values), in_wave);
  if (waves == 1) return values;

  // Every wave finishes the job for itself, which saves a second barrier.
  auto of_wave = store_to_shared(values, in_wave);
  int readers = std::min(in_wave, waves);
  for (int first = 0; first < waves; first += readers) {
    Values next = of_wave(first + member_ % readers);
    values = first == 0 ? next : c_.elements.combine(reduce, values, next);
  }
  return combine_in_wave(reduce, std::move(values), readers);
}

// A butterfly again, in which the upper half of each run also takes in the lower half's total.
Team::Scanned Team::scan(const ir::Op& scan, Values values) const {
  auto combine = [&](const Values& x, const Values& y) { return c_.elements.combine(scan, x, y); };
  int in_wave = std::min(c_.gpu.wave_size, shape_.size);
  const Values initial = c_.elements.initial_values(scan);
  Values before = initial;
  for (int distance = 1; distance < in_wave; distance *= 2) {
    Values theirs = exchange(values, distance);
    before = select(c_.b.less(member_ / distance % 2, 1), before, combine(theirs, before));
    values = combine(values, theirs);
  }
  if (in_wave == shape_.size) return {before, values};

  auto of_wave = store_to_shared(values, in_wave);
  Values running = initial, before_wave = initial;
  for (int wave = 0; wave < shape_.size / in_wave; ++wave) {
    running = combine(running, of_wave(wave));
    before_wave = select(c_.b.less(wave, member_ / in_wave), running, before_wave);
  }
  c_.b.barrier();  // The next turn writes the same shared memory.
  return {combine(before_wave, before), running};
}

}  // namespace kermes::schedule::gpu
