// Sort: a workgroup takes a row, or as many short rows as give each thread a pair of vectors.

#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/scan.h"
#include "schedule/gpu/schedules.h"
#include "schedule/sorter.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {

void sort(Context& c) {
  constexpr int kMaxPairBytes = 64;  // In registers, over all inputs.
  const ir::Op& op = anchor_of(c.fusion);
  int64_t total = op.type().size(), length = op.type().dims[1], bytes = 0;
  for (const ir::Type& type : op.types) bytes += byte_size(type.element);
  int64_t pair =
      std::gcd(total, std::bit_floor<uint64_t>(std::max<int64_t>(kMaxPairBytes / bytes, 2)));
  int64_t room = std::bit_floor<uint64_t>(ir::kMaxSortBytes / bytes);
  int64_t tile =
      std::max<int64_t>(length, power_of_two(total, std::min(room, pair * c.group_threads)));
  int64_t pairs = tile / pair;
  int threads = c.resident_thread ? c.group_threads : power_of_two(pairs, c.group_threads);
  Sorter sorter(c.b, c.elements, op, pair / 2, tile);
  for_groups(c, ceil_div(total, tile), threads, [&](const Index& item, const Index& thread) {
    sorter.write(item * pairs, [&](const Body& body) {
      c.b.loop(ceil_div(pairs, threads), [&](const Index& turn) {
        if_below(c.b, turn * threads + thread, pairs, [&](const Index& own) {
          c.b.when(c.b.less(item * pairs + own, total / pair), [&] { body(own); });
        });
      });
      c.b.barrier();
    });
  });
}

}  // namespace kermes::schedule::gpu
