// RowReduction and Reduction. Neighbouring threads, and the lanes of their vectors, run along
// whichever axis is contiguous in memory: across the terms of one result, or across many results.

#include <algorithm>

#include "schedule/accumulator.h"
#include "schedule/gpu/schedules.h"
#include "schedule/gpu/sliding.h"
#include "schedule/gpu/team.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {
namespace {

constexpr int kMaxTeam = 1024;        // The largest workgroup.
constexpr int kMaxUnroll = 4;         // Loads in flight for each thread and array.
constexpr int kMaxKept = 32;          // Elements of a row in the registers of one thread.
constexpr int kColumnsTogether = 64;  // Results that are read side by side, for whole cache lines.
constexpr int kMinTerms = 8;          // For a thread: fewer are not worth the shuffles.
constexpr int kGroupsPerUnit = 4;     // Enough to hide the latency of memory.

int unroll_for(const Context& c, int lanes) { return std::min(c.max_elements / lanes, kMaxUnroll); }

// How a team walks the `length` terms of a result, if they are neighbours in memory.
struct Sweep {
  // A row that is walked again is best kept in registers.
  Sweep(const Context& c, int64_t results, int64_t length, const Probe::Axis& axis,
        bool is_repeated = false)
      : lanes(c.lanes_along(axis)), unroll(unroll_for(c, lanes)), vectors(length / lanes) {
    // A team outgrows a wave only to keep its row in registers, and the usual workgroup only for
    // that, or if there are too few rows to fill the card.
    bool may_be_large = !c.resident_thread && c.max_elements > kMaxUnroll &&
                        (is_repeated || results <= c.gpu.compute_units);
    int largest = may_be_large ? kMaxTeam : c.group_threads;
    team.size = std::max(power_of_two(vectors, c.gpu.wave_size),
                         power_of_two(ceil_div(vectors, unroll), largest));
    int64_t turns = ceil_div(vectors, team.size);
    if (is_repeated && turns > unroll && turns * lanes <= kMaxKept) unroll = turns;
  }

  int lanes, unroll;
  int64_t vectors;
  Team::Shape team;
};

// Binds each Reduce to the total of its terms, in every member of the team.
void reduce_across_terms(Context& c, const Team& team, const Sweep& sweep,
                         const std::vector<const ir::Op*>& reduces,
                         const std::function<Index(const Index&)>& input_offset) {
  std::vector<Accumulator> accumulators;
  Accumulator::Series series{team.turns(sweep.vectors), sweep.unroll};
  for (const ir::Op* reduce : reduces) {
    accumulators.emplace_back(c.b, c.elements, *reduce, sweep.lanes, series);
  }
  auto add = [&](const Index& vector, kernel::Value is_real) {
    Index offset = input_offset(vector * sweep.lanes + c.b.lanes(sweep.lanes));
    for (const Accumulator& accumulator : accumulators) accumulator.add(offset, is_real);
  };
  team.share(sweep.vectors, sweep.unroll, add,
             [&] { std::ranges::for_each(accumulators, &Accumulator::end_trip); });
  for (size_t i = 0; i < reduces.size(); ++i) {
    c.elements.bind(*reduces[i], team.combine(*reduces[i], accumulators[i].fold()));
  }
}

// Each thread takes a vector of results, alone if there are enough of them to fill the card.
void reduce_across_results(Context& c, const ir::Op& reduce, const Probe::Axis& axis) {
  ReductionShape shape(reduce);
  int lanes = axis.scattered > 0 ? 1 : c.lanes_along(axis);
  int64_t results = reduce.type().size(), terms = ir::product(shape.reduced);
  int64_t threads =
      c.group_threads * (c.resident_thread ? 1 : kGroupsPerUnit * c.gpu.compute_units);
  int stride = power_of_two(axis.size / lanes, std::min(kColumnsTogether / lanes, c.group_threads));
  int size = power_of_two(std::min(threads * lanes / results, terms / kMinTerms),
                          c.group_threads / stride);
  Team::for_each(c, results / lanes, {size, stride}, [&](const Team& team, const Index& vector) {
    Index kept = vector * lanes + c.b.lanes(lanes);
    int unroll = unroll_for(c, lanes);
    Accumulator accumulator(c.b, c.elements, reduce, lanes, {team.turns(terms), unroll});
    auto add = [&](const Index& term, kernel::Value is_real) {
      accumulator.add(shape.input_offset(kept, term), is_real);
    };
    team.share(terms, unroll, add, [&] { accumulator.end_trip(); });
    c.elements.bind(reduce, team.combine(reduce, accumulator.finish()));
    c.b.when(team.is_leader(), [&] { c.elements.store_results(kept, results); });
  });
}

}  // namespace

void row_reduction(Context& c) {
  int64_t count = anchor_of(c.fusion).type().size(), length = c.fusion.row_length;
  auto passes = row_passes(c.fusion);
  auto is_full = [&](ir::Value result) { return result.type().size() > count; };
  bool is_repeated = passes.size() > 1 || std::ranges::any_of(c.fusion.body->results, is_full);
  Sweep sweep(c, count, length, row_axes(c.fusion).back(), is_repeated);
  Team::for_each(c, count, sweep.team, [&](const Team& team, const Index& row) {
    for (const auto& pass : passes) {
      reduce_across_terms(c, team, sweep, pass,
                          [&](const Index& column) { return row * length + column; });
    }
    c.b.when(team.is_leader(), [&] { c.elements.store_results(row, count); });
    c.b.when(team.is_real(), [&] {
      team.share(sweep.vectors, sweep.unroll, [&](const Index& vector, kernel::Value is_real) {
        Index offset = row * length + vector * sweep.lanes + c.b.lanes(sweep.lanes);
        c.b.when(is_real, [&] { c.elements.store_results(offset, count * length); });
      });
    });
  });
}

void reduction(Context& c) {
  const ir::Op& reduce = anchor_of(c.fusion);
  ReductionAxes axes = reduction_axes(c.fusion);
  if (reduce_in_strips(c, axes)) return;
  Probe::Axis result = axes.kept.back(), term = axes.reduced.back();
  if (term.size < kMinTerms || (result.size > 1 && result.scattered <= term.scattered)) {
    return reduce_across_results(c, reduce, result);
  }
  ReductionShape shape(reduce);
  int64_t results = reduce.type().size();
  Sweep sweep(c, results, ir::product(shape.reduced), term);
  Team::for_each(c, results, sweep.team, [&](const Team& team, const Index& kept) {
    reduce_across_terms(c, team, sweep, {&reduce},
                        [&](const Index& i) { return shape.input_offset(kept, i); });
    c.b.when(team.is_leader(), [&] { c.elements.store_results(kept, results); });
  });
}

}  // namespace kermes::schedule::gpu
