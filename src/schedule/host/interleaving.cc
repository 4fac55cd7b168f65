#include "schedule/host/interleaving.h"

#include <numeric>

#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {

constexpr int64_t kMaxStreams = 4;
constexpr int64_t kMinTurns = 4;  // In a row.
constexpr int64_t kMaxStep = 2;   // A vector of such elements is picked from two loads.

// Whether a vector of elements that lie `streams` apart comes from memory in short, equal steps.
bool is_regular(const Context& c, const Dims& sizes, int64_t streams) {
  int64_t turns = sizes.back() / streams, lanes = std::min<int64_t>(turns, c.lanes);
  if (turns < kMinTurns) return false;
  Dims nest = ir::joined(sizes, {lanes});
  nest[sizes.size() - 1] = turns / lanes;
  Probe probe(c.fusion, nest, [&](Elements& elements, Indices at) {
    Index lane = at.back();
    at.pop_back();
    at.back() = (at.back() * lanes + lane) * streams;
    for (int64_t i = 0; i < streams; ++i)
      elements.at(c.fusion.body->results, ir::linearize(at, sizes) + i);
  });
  Probe::Axis vector = probe.axes(sizes.size(), nest.size())[0];
  return vector.irregular == 0 && vector.stride <= kMaxStep;
}

// The first lane of each, then the second of each, and so on.
Value interleaved(kernel::Builder& b, Values streams) {
  int count = std::ssize(streams), lanes = streams[0]->type.lanes;
  if (lanes == 1) return b.join(streams);
  if (count > 2) {
    std::vector<int> both(2 * lanes);
    std::iota(both.begin(), both.end(), 0);
    streams = {b.shuffle(streams[0], streams[1], both),
               b.shuffle(streams[2], streams.back(), both)};
  }
  std::vector<int> picks;
  for (int i = 0; i < count * lanes; ++i) picks.push_back(i % count * lanes + i / count);
  return b.shuffle(streams[0], streams[1], picks);
}

void interleave(Context& c, int64_t width, int streams) {
  kernel::Builder& b = c.b;
  const ir::Values& results = c.fusion.body->results;
  int64_t size = results[0].type().size(), rows = size / width, turns = width / streams;
  int64_t groups = useful_groups(c.cpu, size / c.lanes * cost_of(c.fusion));
  int64_t part_size = round_up(ceil_div(turns, ceil_div(groups, rows)), c.lanes);
  int64_t parts = ceil_div(turns, part_size);
  parallel_for(b, rows * parts, groups, [&](const Index& item) {
    Index row = item / parts * width;
    for_runs(b, {item % parts, part_size, turns}, c.lanes, [&](const Index& first, int count) {
      Values woven;  // All before any is stored, since a result may overwrite a parameter.
      for (ir::Value result : results) {
        Values each;
        for (int i = 0; i < streams; ++i) {
          Index offset = row + (first + b.lanes(count)) * streams + i;
          each.push_back(b.splat(c.elements.at(result, offset), count));
        }
        woven.push_back(interleaved(b, each));
      }
      for (int i = 0; Value value : woven)
        b.store(c.elements.result(i++), row + first * streams + b.lanes(count * streams), value);
    });
    b.when(b.less(item % parts, 1), [&] {
      for (int64_t i = turns * streams; i < width; ++i) c.elements.store_results(row + i, size);
    });
  });
}

}  // namespace

bool try_interleaving(Context& c, const std::vector<Probe::Axis>& axes) {
  Dims sizes = sizes_of(axes), candidates;
  if (int64_t last = sizes.back(); last <= kMaxStreams && sizes.size() > 1) {
    sizes.pop_back();
    sizes.back() *= last;
    candidates = {last};
  } else if (axes.back().irregular > 0) {
    candidates = ir::sequence(2, kMaxStreams + 1);
  }
  for (int64_t streams : candidates) {
    if (!is_regular(c, sizes, streams)) continue;
    interleave(c, sizes.back(), static_cast<int>(streams));
    return true;
  }
  return false;
}

}  // namespace kermes::schedule::host
