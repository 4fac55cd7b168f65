// Loop and Update: vectors along the last axis, and threads over the rest.

#include "schedule/host/interleaving.h"
#include "schedule/host/schedules.h"
#include "schedule/transposition.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Values;

namespace {

// Vectors of a strip. Its lines of a transposed input stay in the L1 cache until they are used up.
constexpr int64_t kStripVectors = 16;
// So few elements are worked on one by one, at constant indices, which decide every branch.
constexpr int64_t kMaxScalars = 4;

// Reads squares of each transposed input, and transposes them in registers.
void for_squares(Context& c, const Transposition& t, int64_t groups, const Visit& visit) {
  kernel::Builder& b = c.b;
  int side = c.lanes;
  int64_t height = t.sizes[t.across], width = t.sizes.back(), strip = kStripVectors * side;
  std::vector<kernel::ArrayRef> tiles;
  for (ir::Value x : t.turned) tiles.push_back(b.shared("tile", x.element(), side * strip));
  Dims counts = t.sizes;
  counts.back() = ceil_div(width, strip);
  counts[t.across] = 1;
  // Bands of rows go innermost, and are items too, so that there are enough to share.
  int64_t bands = ceil_div(height, side);
  parallel_for(b, ir::product(counts) * bands, groups, [&](const Index& item) {
    Indices at = ir::delinearize(item / bands, counts);
    Part rows{item % bands, side, height}, columns{at.back(), strip, width};
    auto offset = [&](const Index& row, const Index& column) {
      Indices element = at;
      element[t.across] = row;
      element.back() = column;
      return ir::linearize(element, t.sizes);
    };
    // A last short band is read as a whole one that ends at the edge.
    Index top =
        b.index_of(b.math(ir::Opcode::Min, {b.value_of(rows.begin()), b.value_of(height - side)}),
                   0, height - side);
    for_runs(b, columns, side, [&](const Index& first, int count) {
      for (size_t i = 0; i < tiles.size(); ++i) {
        Values square;
        for (int j = 0; j < side; ++j) {
          Index column = first + std::min(j, count - 1);
          square.push_back(
              b.splat(c.elements.at(t.turned[i], offset(top + b.lanes(side), column)), side));
        }
        transpose(b, square);
        for (int j = 0; j < side; ++j) {
          b.store(tiles[i], j * strip + first - columns.begin() + b.lanes(side), square[j]);
        }
      }
    });
    for_each(b, rows, [&](const Index& row) {
      Index line = b.index_of(b.value_of(row - top), 0, side - 1) * strip - columns.begin();
      for_vectors(b, columns, side, [&](const Index& column) {
        for (size_t i = 0; i < tiles.size(); ++i) {
          c.elements.bind(t.turned[i], b.load(tiles[i], line + column));
        }
        visit(c.elements, offset(row, column));
      });
    });
  });
}

// Calls `visit` with vectors of offsets that cover `values`.
void for_all(Context& c, const ir::Values& values, const std::vector<Probe::Axis>& axes,
             const Visit& visit) {
  int64_t size = values[0].type().size();
  int64_t width = axes.back().size, rows = size / width;
  int64_t groups = useful_groups(c.cpu, rows * ceil_div(width, c.lanes) * cost_of(c.fusion));
  auto transposition = width >= c.lanes ? find_transposition(c.fusion, values, axes) : std::nullopt;
  if (transposition && transposition->sizes[transposition->across] >= c.lanes) {
    return for_squares(c, *transposition, groups, visit);
  }
  // Rows are cut only if there are too few to go round.
  int lanes = c.interleaved_lanes;
  int64_t part_size = round_up(ceil_div(width, ceil_div(groups, rows)), lanes);
  int64_t parts = ceil_div(width, part_size);
  parallel_for(c.b, rows * parts, groups, [&](const Index& item) {
    for_vectors(c.b, {item % parts, part_size, width}, lanes,
                [&](const Index& column) { visit(c.elements, item / parts * width + column); });
  });
}

}  // namespace

void loop(Context& c) {
  const ir::Values& results = c.fusion.body->results;
  int64_t size = results[0].type().size();
  if (size <= kMaxScalars) {
    for (int64_t i = 0; i < size; ++i) c.elements.store_results(i, size);
    return;
  }
  Visit visit = [&](Elements& elements, const Index& at) { elements.store_results(at, size); };
  std::vector<Probe::Axis> axes = nest_axes(c.fusion, results[0].dims(), visit);
  if (!try_interleaving(c, axes)) for_all(c, results, axes, visit);
}

void update(Context& c) {
  const ir::Op& op = anchor_of(c.fusion);
  ir::Value patch = op.operands[1];
  Visit visit = [&](Elements& elements, const Index& at) {
    elements.store_patches(at, patch.type().size());
  };
  if (patch.type().size() <= kMaxScalars) {
    for (int64_t i = 0; i < patch.type().size(); ++i) visit(c.elements, i);
    return;
  }
  for_all(c, {patch}, nest_axes(c.fusion, patch.dims(), visit), visit);
}

}  // namespace kermes::schedule::host
