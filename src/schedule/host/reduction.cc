// RowReduction and Reduction. Lanes run along whichever axis is contiguous in memory: across the
// terms of one result, and are then folded, or across many results.

#include <algorithm>

#include "ir/dot.h"
#include "schedule/accumulator.h"
#include "schedule/host/row_cache.h"
#include "schedule/host/schedules.h"
#include "schedule/host/short_rows.h"
#include "schedule/host/strip.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {

// Independent accumulators hide the latency of the combiner.
constexpr int kMaxAccumulators = 4;
// Up to this many streams, the prefetchers follow them all.
constexpr int64_t kMaxStreams = 16;

// Binds each Reduce to the total of its terms, which lie in `outer` runs of `width`.
void reduce_across_lanes(Context& c, const std::vector<const ir::Op*>& reduces, const Dims& outer,
                         int64_t width, const std::function<Index(const Index&)>& input_offset) {
  int lanes = c.lanes;
  while (lanes * std::ssize(reduces) < kMaxAccumulators * c.lanes && width >= 8 * lanes) lanes *= 2;
  // Whole vectors and the short last one accumulate apart.
  std::unordered_map<int, std::vector<Accumulator>> by_lanes;
  Dims counts{std::min<int64_t>(lanes, width)};
  if (width > lanes && width % lanes > 0) counts.push_back(width % lanes);
  for (int count : counts) {
    Accumulator::Series series{ir::product(outer) * (count == counts[0] ? width / count : 1)};
    for (const ir::Op* reduce : reduces)
      by_lanes[count].emplace_back(c.b, c.elements, *reduce, count, series);
  }
  for_nest(c.b, outer, [&](const Index& run) {
    for_runs(c.b, Part::whole(width), lanes, [&](const Index& first, int count) {
      Index offset = input_offset(run * width + first + c.b.lanes(count));
      for (const Accumulator& accumulator : by_lanes[count]) accumulator.add(offset);
      for (const Accumulator& accumulator : by_lanes[count]) accumulator.end_trip();
    });
  });
  for (size_t i = 0; i < reduces.size(); ++i) {
    Values total = by_lanes[counts[0]][i].fold();
    if (counts.size() > 1)
      total = c.elements.combine(*reduces[i], total, by_lanes[counts[1]][i].fold());
    c.elements.bind(*reduces[i], total);
  }
}

// Lanes across results, each finished in registers before the next is begun.
void columns_in_registers(Context& c, const ir::Op& reduce, const Dims& reduced, const Index& row,
                          const Part& strip, int lanes) {
  ReductionShape shape(reduce);
  for_runs(c.b, strip, lanes, [&](const Index& first, int count) {
    Index kept = row + first + c.b.lanes(count);
    // Few vectors of results would each wait for their last sums, so the terms take turns at more.
    int64_t terms = ir::product(reduced), vectors = ceil_div(count, c.lanes);
    int64_t together = terms > kMaxStreams
                           ? largest_divisor(reduced.back(), ceil_div(kMaxAccumulators, vectors))
                           : 1;
    std::vector<Accumulator> accumulators;
    for (int64_t i = 0; i < together; ++i)
      accumulators.emplace_back(c.b, c.elements, reduce, count,
                                Accumulator::Series{terms / together});
    Dims visits = reduced;
    visits.back() /= together;
    for_nest(c.b, visits, [&](const Index& visit) {
      for (int64_t i = 0; i < together; ++i)
        accumulators[i].add(shape.input_offset(kept, visit * together + i));
      std::ranges::for_each(accumulators, &Accumulator::end_trip);
    });
    Values total = accumulators[0].finish();
    for (int64_t i = 1; i < together; ++i)
      total = c.elements.combine(reduce, total, accumulators[i].finish());
    c.elements.bind(reduce, total);
    c.elements.store_results(kept, reduce.type().size());
  });
}

// Lanes across results, a whole strip of which is advanced by one term at a time.
void columns_in_cache(Context& c, const ir::Op& reduce, const Dims& reduced, const Index& row,
                      const Part& strip) {
  ReductionShape shape(reduce);
  Strip partials(c, reduce, strip);
  auto for_columns = [&](const Body& body) { for_vectors(c.b, strip, c.lanes, body); };

  // Several terms a visit save loads and stores, and keep several streams from memory going.
  int64_t together = largest_divisor(reduced.back(), kMaxAccumulators);
  Dims visits = reduced;
  visits.back() /= together;
  std::optional<Strip> totals;
  std::optional<TripCounter> blocks;
  if (needs_blocks(reduce, ir::product(reduced))) {
    totals.emplace(c, reduce, strip, ir::ElementType::F64);
    blocks.emplace(c.b, kMaxSumSeries / together);
  }
  auto so_far = [&](const Index& column) {
    Values sums = partials.load(column);
    return totals ? add_to_totals(c.b, totals->load(column), sums) : sums;
  };
  for_nest(c.b, visits, [&](const Index& visit) {
    for_columns([&](const Index& column) {
      Values sums = partials.load(column);
      for (int64_t i = 0; i < together; ++i) {
        Index offset = shape.input_offset(row + column, visit * together + i);
        sums = c.elements.combine(reduce, sums, c.elements.inputs_at(reduce, offset));
      }
      partials.store(column, sums);
    });
    if (!blocks || !totals) return;
    blocks->count([&] {
      for_columns([&](const Index& column) {
        totals->store(column, so_far(column));
        partials.store(column, c.elements.initial_values(reduce));
      });
    });
  });
  for_columns([&](const Index& column) {
    c.elements.bind(reduce, as_results(c.b, reduce, so_far(column)));
    c.elements.store_results(row + column, reduce.type().size());
  });
}

void reduce_columns(Context& c, const ir::Op& reduce, const Dims& reduced, int64_t width,
                    int64_t groups) {
  int64_t rows = reduce.type().size() / width;
  for_strips(c, rows, width, groups, [&](const Index& number, const Part& strip) {
    Index row = number * width;
    if (ir::product(reduced) <= kMaxStreams) {
      // Each sum is a chain, so several go side by side.
      int wide = kMaxAccumulators * c.lanes;
      bool interleaves = ir::product(reduced) > kMaxAccumulators && reduce.types.size() == 1 &&
                         !slides(reduce.operands[0]) &&
                         (strip.size >= strip.total || strip.size % wide == 0);
      columns_in_registers(c, reduce, reduced, row, strip, interleaves ? wide : c.lanes);
    } else if (strip.size <= kMaxAccumulators * c.lanes) {
      columns_in_registers(c, reduce, reduced, row, strip, strip.size);
    } else {
      columns_in_cache(c, reduce, reduced, row, strip);
    }
  });
}

// While a later pass works in the cache, the next row and this one's results can be on their way.
void prefetch_rows(Context& c, const Index& row, const Index& columns) {
  constexpr int kLineBytes = 64;
  const ir::Region& body = *c.fusion.body;
  const int64_t length = c.fusion.row_length, size = anchor_of(c.fusion).operands[0].type().size();
  const int lanes = c.b.lanes_of(columns);
  auto for_lines = [&](ir::Value x, const Body& visit) {
    int64_t bytes = byte_size(x.element());
    if (x.type().size() != size || size * bytes <= c.cpu.l2_bytes ||
        length * bytes > c.cpu.l1_bytes)
      return;
    for (int64_t i = 0; i < lanes; i += kLineBytes / bytes)
      visit(row * length + columns - c.b.lanes(lanes) + i);
  };
  Elements ahead = c.elements.prefetching();
  for (ir::Value x : body.parameters)
    for_lines(x, [&](const Index& offset) { ahead.at(x, offset + length); });
  for (int i = 0; i < std::ssize(body.results); ++i)
    for_lines(body.results[i], [&](const Index& at) { c.b.prefetch(c.elements.result(i), at); });
}

int64_t groups_for(const Context& c, const ir::Op& reduce) {
  return useful_groups(c.cpu, reduce.operands[0].type().size() / c.lanes * cost_of(c.fusion));
}

}  // namespace

void row_reduction(Context& c) {
  const ir::Op& first = anchor_of(c.fusion);
  int64_t count = first.type().size(), length = c.fusion.row_length;
  auto passes = row_passes(c.fusion);
  Dims outer = sizes_of(row_axes(c.fusion));
  int64_t width = outer.back();
  outer.pop_back();
  if (passes.size() == 1 && try_short_rows(c, passes[0], outer, width, groups_for(c, first)))
    return;
  RowCache cache(c);
  parallel_for(c.b, count, groups_for(c, first), [&](const Index& row) {
    auto visit = [&](size_t pass, const Index& column) {
      cache.visit(pass, row, column);
      return row * length + column;
    };
    for (size_t pass = 0; pass < passes.size(); ++pass) {
      reduce_across_lanes(c, passes[pass], outer, width, [&](const Index& column) {
        if (pass > 0 && pass + 1 == passes.size()) prefetch_rows(c, row, column);
        return visit(pass, column);
      });
    }
    c.elements.store_results(row, count);
    for_nest(c.b, outer, [&](const Index& run) {
      for_vectors(c.b, Part::whole(width), c.lanes, [&](const Index& column) {
        c.elements.store_results(visit(passes.size(), run * width + column), count * length);
      });
    });
  });
}

void reduction(Context& c) {
  const ir::Op& reduce = anchor_of(c.fusion);
  ReductionShape shape(reduce);
  auto [kept_axes, reduced] = reduction_axes(c.fusion);
  Probe::Axis result = kept_axes.back(), term = reduced.back();
  // What a vector along an axis costs for each element that it does.
  auto cost = [&](const Probe::Axis& axis) {
    int gathering = axis.stride == 2 ? 1 : c.lanes;  // Every other element comes from two loads.
    return (1.0 + axis.scattered * gathering) / std::min<double>(axis.size, c.lanes);
  };
  int64_t groups = groups_for(c, reduce);
  Dims outer = sizes_of(reduced);
  bool is_short =
      ir::product(outer) < c.lanes && result.size >= c.lanes;  // Folding would dominate.
  if (is_short || cost(result) <= cost(term))
    return reduce_columns(c, reduce, outer, result.size, groups);
  outer.pop_back();
  parallel_for(c.b, reduce.type().size(), groups, [&](const Index& kept) {
    reduce_across_lanes(c, {&reduce}, outer, term.size,
                        [&](const Index& i) { return shape.input_offset(kept, i); });
    c.elements.store_results(kept, reduce.type().size());
  });
}

}  // namespace kermes::schedule::host
