#include "schedule/host/short_rows.h"

#include <algorithm>
#include <bit>

#include "schedule/accumulator.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {
namespace {

// Exchanges the odd blocks of lanes of one vector with the even ones of another.
void swap_blocks(kernel::Builder& b, kernel::Value& upper, kernel::Value& lower, int block) {
  int size = upper->type.lanes;
  std::vector<int> low, high;
  for (int lane = 0; lane < size; ++lane) {
    low.push_back(lane & block ? size + lane - block : lane);
    high.push_back(lane & block ? size + lane : lane + block);
  }
  std::tie(upper, lower) = std::pair(b.shuffle(upper, lower, low), b.shuffle(upper, lower, high));
}

using kernel::Value;
using kernel::Values;

constexpr int64_t kMaxVectors = 8;  // Of a row.
constexpr int64_t kBlock = 64;      // Rows whose lanes wait in the cache to be folded.

// A row's terms, combined as far as a vector. A last short one moves back over the one before.
Values combine_vectors(Context& c, const ir::Op& reduce, const Dims& outer, int64_t width,
                       int lanes, const Index& row) {
  Accumulator accumulator(c.b, c.elements, reduce, lanes,
                          {ir::product(outer) * ceil_div(width, lanes)});
  for_nest(c.b, outer, [&](const Index& run) {
    for (int64_t first = 0; first < width; first += lanes) {
      Index columns = std::min(first, width - lanes) + c.b.lanes(lanes);
      accumulator.add(row * c.fusion.row_length + run * width + columns,
                      first + lanes > width ? c.b.less(first - 1, columns) : nullptr);
    }
  });
  return accumulator.finish();
}

// From as many rows as they have lanes. This is a transposition that combines as it goes.
Values fold_together(Context& c, const ir::Op& reduce, std::vector<Values> rows) {
  for (size_t block = 1; block < rows.size(); block *= 2) {
    for (size_t i = 0; i < rows.size(); i += 2 * block) {
      Values &upper = rows[i], &lower = rows[i + block];
      for (size_t result = 0; result < upper.size(); ++result)
        swap_blocks(c.b, upper[result], lower[result], static_cast<int>(block));
      upper = c.elements.combine(reduce, upper, lower);
    }
  }
  return rows[0];
}

}  // namespace

bool try_short_rows(Context& c, const std::vector<const ir::Op*>& reduces, const Dims& outer,
                    int64_t width, int64_t groups) {
  int64_t count = reduces[0]->type().size();
  auto lanes = static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(width, c.lanes)));
  auto is_for_a_row = [&](ir::Value x) { return x.type().size() == count; };
  if (count < 2 * lanes || lanes < 4 || c.fusion.row_length > kMaxVectors * lanes ||
      !std::ranges::all_of(c.fusion.body->results, is_for_a_row)) {
    return false;
  }

  std::unordered_map<ir::Value, kernel::ArrayRef> waiting, folded;
  for (const ir::Op* reduce : reduces) {
    for (ir::Value x : reduce->results()) {
      waiting[x] = c.b.shared("lanes", x.element(), kBlock * lanes);
      folded[x] = c.b.shared("totals", x.element(), kBlock);
    }
  }
  parallel_for(c.b, ceil_div(count, kBlock), groups, [&](const Index& number) {
    Part rows{number, kBlock, count};
    auto place = [&](const Index& row) { return (row - rows.begin()) * lanes + c.b.lanes(lanes); };
    for_each(c.b, rows, [&](const Index& row) {
      for (const ir::Op* reduce : reduces) {
        for (int i = 0; Value x : combine_vectors(c, *reduce, outer, width, lanes, row))
          c.b.store(waiting.at(reduce->result(i++)), place(row), x);
      }
    });
    // Nothing reads what a last short square makes of its other rows, but denormals would be slow.
    for (int64_t i = count % kBlock; count < kBlock && i % lanes > 0; ++i) {
      for (const ir::Op* reduce : reduces) {
        for (ir::Value x : reduce->results())
          c.b.store(waiting.at(x), place(i), c.b.constant(x.element(), 0));
      }
    }
    c.b.loop(all_steps(c.b, rows, lanes), [&](const Index& step) {
      Index first = rows.begin() + step * lanes;
      for (const ir::Op* reduce : reduces) {
        std::vector<Values> square(lanes);
        for (int i = 0; i < lanes; ++i) {
          for (ir::Value x : reduce->results())
            square[i].push_back(c.b.load(waiting.at(x), place(first + i)));
        }
        for (int i = 0; Value x : fold_together(c, *reduce, std::move(square)))
          c.b.store(folded.at(reduce->result(i++)), step * lanes + c.b.lanes(lanes), x);
      }
    });
    for_vectors(c.b, rows, c.interleaved_lanes, [&](const Index& row) {
      for (const ir::Op* reduce : reduces) {
        for (ir::Value x : reduce->results())
          c.elements.bind(x, c.b.load(folded.at(x), row - rows.begin()));
      }
      c.elements.store_results(row, count);
    });
  });
  return true;
}

}  // namespace kermes::schedule::host
