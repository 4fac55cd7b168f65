// Sort: a thread takes a row at a time, or as many short rows as fill a pair of vectors.

#include <algorithm>
#include <bit>
#include <numeric>

#include "schedule/host/schedules.h"
#include "schedule/sorter.h"

namespace kermes::schedule::host {

void sort(Context& c) {
  const ir::Op& op = anchor_of(c.fusion);
  int64_t total = op.type().size(), length = op.type().dims[1];
  int64_t pair = std::gcd(total, 2 * c.lanes), tile = std::max(length, pair);
  int64_t levels = std::bit_width<uint64_t>(length);
  int64_t groups = useful_groups(c.cpu, total / pair * levels * levels * cost_of(c.fusion));
  Sorter sorter(c.b, c.elements, op, pair / 2, tile);
  parallel_for(c.b, total / tile, groups, [&](const Index& item) {
    sorter.write(item * (tile / pair), [&](const Body& body) { c.b.loop(tile / pair, body); });
  });
}

}  // namespace kermes::schedule::host
