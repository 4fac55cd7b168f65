// Scatter. Each thread owns a part of the result, and applies in order the updates that fall in it.
// So duplicates need no atomics, and results repeat.

#include <algorithm>

#include "schedule/host/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {
namespace {

constexpr int64_t kCostOfLooking = 16;  // At a row of updates, which every thread does.
constexpr int64_t kCachedBytes = 4 << 20;
constexpr int64_t kCostOfAMiss = 48;  // In a larger result.
constexpr int64_t kRowsListed = 512;

// Calls `apply` for the rows whose destinations lie in the `share` elements from `first` on. They
// are listed first, since a branch on each would be mispredicted.
void for_own_rows(Context& c, int64_t rows, int64_t width, const Index& first, int64_t share,
                  const Body& apply) {
  kernel::Builder& b = c.b;
  constexpr ir::ElementType kIndex = ir::ElementType::I64;
  kernel::ArrayRef list = b.shared("own", kIndex, kRowsListed);
  b.loop(ceil_div(rows, kRowsListed), [&](const Index& block) {
    kernel::Value count = b.variable(b.value_of(0));
    for_each(b, {block, kRowsListed, rows}, [&](const Index& row) {
      Index to = c.elements.destination(anchor_of(c.fusion), row * width).offset - first;
      kernel::Value is_own = b.both(b.less(-1, to), b.less(to, share)), listed = b.get(count);
      b.store(list, b.index_of(listed, 0, kRowsListed - 1), b.value_of(row));
      b.set(count, b.math(ir::Opcode::Add, {listed, b.convert(is_own, kIndex)}));
    });
    b.loop(b.index_of(b.get(count), 0, kRowsListed),
           [&](const Index& i) { apply(b.index_of(b.load(list, i), 0, rows - 1)); });
  });
}

}  // namespace

void scatter(Context& c) {
  const ir::Op& op = anchor_of(c.fusion);
  const auto& map = op.get<ir::Indexing>();
  const ir::Type &updates = op.operands.back().type(), &result = op.type();
  bool ends_in_window = ir::contains(map.window_dims, updates.rank() - 1);
  int64_t width = ends_in_window ? updates.dims.back() : 1, rows = updates.size() / width;
  auto apply = [&](const Index& row) {
    for_vectors(c.b, Part::whole(width), c.lanes,
                [&](const Index& column) { c.elements.store_scattered(op, row * width + column); });
  };
  int64_t row_cost = ceil_div(width, c.lanes) * cost_of(c.fusion);

  // The items of a batch have results of their own.
  if (ir::contains(map.index_batch_dims, 0) && !ir::contains(map.window_dims, 0) &&
      updates.dims[0] > 1) {
    int64_t items = updates.dims[0], each = rows / items;
    return parallel_for(c.b, items, useful_groups(c.cpu, rows * row_cost), [&](const Index& item) {
      c.b.loop(each, [&](const Index& row) { apply(item * each + row); });
    });
  }

  // Otherwise the result is cut along its first dimension, which a row must not run along.
  if (width == 1) row_cost = 0;  // Finding its place is most of the work.
  if (result.bytes() > kCachedBytes) row_cost += kCostOfAMiss;
  bool can_cut = result.rank() > 0 && (width == 1 || map.window_operand_dims.back() > 0);
  int64_t owners =
      can_cut
          ? std::min<int64_t>({c.cpu.threads, result.dims[0], useful_groups(c.cpu, rows * row_cost),
                               ceil_div(row_cost, kCostOfLooking)})
          : 1;
  if (owners <= 1) return c.b.loop(rows, apply);
  int64_t share = ceil_div(result.dims[0], owners) * (result.size() / result.dims[0]);
  parallel_for(c.b, owners, owners, [&](const Index& owner) {
    for_own_rows(c, rows, width, owner * share, share, apply);
  });
}

}  // namespace kermes::schedule::host
