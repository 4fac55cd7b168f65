#include "schedule/host/panels.h"

#include <numeric>

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {}  // namespace

void clear(kernel::Builder& b, const kernel::ArrayRef& array, const Index& first, int64_t count,
           int lanes) {
  for_vectors(b, Part::whole(count), lanes, [&](const Index& i) {
    b.store(array, first + i, b.constant(b.array(array).element, 0));
  });
}

Panels::Panels(kernel::Builder& b, std::string name, ir::ElementType type, const Tiling& t)
    : b_(b),
      t_(t),
      type_(type),
      array_(b.shared(std::move(name), type, t.block_depth * t.task_columns)) {}

Index Panels::at(const Index& k, const Index& n) const {
  return (n / t_.tile_columns * t_.block_depth + k) * t_.tile_columns + n % t_.tile_columns;
}

void Panels::clear_padding(const Part& columns) {
  if (columns.total % t_.tile_columns == 0) return;
  int64_t panel = t_.block_depth * t_.tile_columns;
  clear(b_, array_, (all_steps(b_, columns, t_.tile_columns) - 1) * panel, panel, t_.lanes);
}

void Panels::pack(const Part& depth, const Part& columns, const Element& right) {
  if (t_.right.along_depth) return pack_transposed(depth, columns, right);
  for_each(b_, depth, [&](const Index& k) {
    for_vectors(b_, columns, t_.right.lanes, [&](const Index& n) {
      b_.store(array_, at(k - depth.begin(), n - columns.begin()), right(k, n));
    });
  });
}

void Panels::pack_transposed(const Part& depth, const Part& columns, const Element& right) {
  for_runs(b_, columns, t_.lanes, [&](const Index& n, int width) {
    for_runs(b_, depth, t_.right.lanes, [&](const Index& k, int count) {
      Values square(t_.lanes, b_.constant(type_, 0, count));
      for (int i = 0; i < width; ++i)
        square[i] = b_.splat(right(k + b_.lanes(count), n + i), count);
      Index top = k - depth.begin(), edge = n - columns.begin();
      if (count != t_.lanes) {
        for (int i = 0; i < width; ++i)
          b_.store(array_, at(top + b_.lanes(count), edge + i), square[i]);
        return;
      }
      transpose(b_, square);
      for (int i = 0; i < count; ++i)
        b_.store(array_, at(top + i, edge + b_.lanes(count)), square[i]);
    });
  });
}

Values Panels::new_tile() {
  Values tile(t_.tile_rows * vectors());
  for (Value& sum : tile) sum = b_.variable(b_.constant(type_, 0, t_.lanes));
  return tile;
}

void Panels::multiply(const Values& tile, const Part& depth, const Index& n, const Element& left) {
  int unroll = std::gcd<int64_t>(std::gcd(depth.total, depth.size), 4);
  b_.loop(whole_steps(b_, depth, unroll), [&](const Index& step) {
    for (int u = 0; u < unroll; ++u) {
      Index k = step * unroll + u;
      Values right;
      for (int v = 0; v < vectors(); ++v) right.push_back(b_.load(array_, at(k, n + column_of(v))));
      for (int row = 0; row < t_.tile_rows; ++row) {
        Value factor = left(row, k);
        for (int v = 0; v < vectors(); ++v) {
          Value sum = tile[row * vectors() + v];
          b_.set(sum, b_.mul_add(factor, right[v], b_.get(sum)));
        }
      }
    }
  });
}

}  // namespace kermes::schedule::host
