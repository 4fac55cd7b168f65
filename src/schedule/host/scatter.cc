// Scatter. Each thread owns a range of the result, and applies in order the updates that fall in
// it. So duplicates need no atomics, and results repeat.

#include <algorithm>

#include "schedule/host/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {
namespace {

// Every thread looks at every row of updates, and mispredicts whether it is its own.
constexpr int64_t kCostOfLooking = 16;

}  // namespace

void scatter(Context& c) {
  const ir::Op& op = anchor_of(c.fusion);
  const auto& map = op.get<ir::Indexing>();
  const ir::Type& updates = op.operands.back().type();
  bool ends_in_window = ir::contains(map.window_dims, updates.rank() - 1);
  int64_t width = ends_in_window ? updates.dims.back() : 1, rows = updates.size() / width;

  // Ranges are cut along the first dimension, which a row must not run along.
  int64_t row_cost = ceil_div(width, c.lanes) * cost_of(c.fusion), owners = 1, share = 1;
  if (ends_in_window && map.window_operand_dims.back() > 0) {
    int64_t slices = op.type().dims[0];
    owners = std::min<int64_t>({c.cpu.threads, useful_groups(c.cpu, rows * row_cost), slices,
                                ceil_div(row_cost, kCostOfLooking)});
    share = ceil_div(slices, owners) * (op.type().size() / slices);
  }
  parallel_for(c.b, owners, owners, [&](const Index& owner) {
    c.b.loop(rows, [&](const Index& row) {
      kernel::Value is_own = nullptr;
      if (owners > 1) {
        Index to = c.elements.destination(op, row * width).offset - owner * share;
        is_own = c.b.both(c.b.less(-1, to), c.b.less(to, share));
      }
      c.b.when(is_own, [&] {
        for_vectors(c.b, Part::whole(width), c.lanes, [&](const Index& column) {
          c.elements.store_scattered(op, row * width + column);
        });
      });
    });
  });
}

}  // namespace kermes::schedule::host
