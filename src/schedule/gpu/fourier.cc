// Fourier: a workgroup takes as many signals as its shared memory holds.

#include <algorithm>
#include <bit>

#include "schedule/butterflies.h"
#include "schedule/gpu/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

void fourier(Context& c) {
  constexpr int64_t kBufferBytes = 8 << 10;  // There are four.
  kernel::Builder& b = c.b;
  const ir::Op& op = anchor_of(c.fusion);
  int64_t length = op.type().dims[1], inner = op.type().dims[2], all = op.type().size() / length;
  int room = std::bit_floor<uint64_t>(kBufferBytes / byte_size(op.type().element) / length);
  int signals = power_of_two(all, room),
      threads = power_of_two(signals * length / 2, c.group_threads);
  Butterflies tile(b, c.elements, op, signals, length);
  for_groups(c, ceil_div(all, signals), threads, [&](const Index& group, const Index& thread) {
    // Neighbouring threads take neighbouring signals, or else neighbouring items of one.
    auto share = [&](int64_t count, bool by_signal, const auto& body) {
      b.loop(ceil_div(count * signals, threads), [&](const Index& turn) {
        if_below(b, turn * threads + thread, count * signals, [&](const Index& own) {
          Index signal = by_signal ? own % signals : own / count;
          if_below(b, group * signals + signal, all, [&](const Index& number) {
            body(by_signal ? own / signals : own % count, signal, number);
          });
        });
      });
      b.barrier();
    };
    auto for_points = [&](const auto& body) {
      share(length, inner > 1, [&](const Index& i, const Index& signal, const Index& number) {
        body((number / inner * length + i) * inner + number % inner, i * signals + signal);
      });
    };
    for_points(
        [&](const Index& offset, const Index& slot) { tile.read(offset, tile.current, slot); });
    tile.transform([&](int64_t count, const auto& body) {
      share(count, true,
            [&](const Index& item, const Index& signal, const Index&) { body(item, signal); });
    });
    for_points(
        [&](const Index& offset, const Index& slot) { tile.deliver(tile.current, slot, offset); });
  });
}

}  // namespace kermes::schedule::gpu
