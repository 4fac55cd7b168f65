// Contraction. Each task owns a rectangle of the result. For each block of k it packs its columns
// of the right operand, then takes a few rows of the left at a time: packs them, multiplies tile by
// tile in registers and, after the last block, runs the fused work on sums that are still in cache.

#include <numeric>

#include "schedule/host/schedules.h"
#include "schedule/host/tiling.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {

class Contraction {
 public:
  explicit Contraction(Context& c)
      : c_(c), b_(c.b), gemm_(c.fusion), t_(choose_tiling(gemm_, c.cpu)) {
    left_ = b_.shared("left", gemm_.accumulator, t_.block_rows * t_.block_depth);
    right_ = b_.shared("right", gemm_.accumulator, t_.block_depth * t_.task_columns);
    sums_ = b_.shared("sums", gemm_.accumulator,
                      (depth_blocks() > 1 ? t_.task_rows : t_.block_rows) * t_.task_columns);
  }

  void emit() {
    Dims tasks{gemm_.batches, ceil_div(gemm_.columns, t_.task_columns),
               ceil_div(gemm_.rows, t_.task_rows)};
    parallel_for(b_, ir::product(tasks), t_.groups, [&](const Index& task) {
      Indices at = ir::delinearize(task, tasks);
      batch_ = at[0];
      columns_ = {at[1], t_.task_columns, gemm_.columns};
      clear_padding();
      b_.loop(depth_blocks(), [&](const Index& block) {
        depth_ = {block, t_.block_depth, gemm_.depth};
        t_.right.along_depth ? pack_right_transposed() : pack_right();
        multiply_rows({at[2], t_.task_rows, gemm_.rows});
      });
    });
  }

 private:
  int64_t depth_blocks() const { return ceil_div(gemm_.depth, t_.block_depth); }
  Value zero(int lanes = 1) { return b_.constant(gemm_.accumulator, 0, lanes); }
  Value left(const Index& m, const Index& k) {
    return b_.convert(gemm_.left(c_.elements, batch_, m, k), gemm_.accumulator);
  }
  Value right(const Index& k, const Index& n) {
    return b_.convert(gemm_.right(c_.elements, batch_, k, n), gemm_.accumulator);
  }

  // Packed layouts, by position within the block. The left keeps the order that it is read in;
  // the right is a row of panels, each one tile wide.
  Index left_at(const Index& m, const Index& k) const {
    return t_.left.along_depth ? m * t_.block_depth + k : k * t_.block_rows + m;
  }
  Index right_at(const Index& k, const Index& n) const {
    return (n / t_.tile_columns * t_.block_depth + k) * t_.tile_columns + n % t_.tile_columns;
  }

  // Tiles at the edges are computed whole. What they make of the padding is never used, but
  // leftover bits that happen to be denormal would be slow.
  void clear_padding() {
    auto clear = [&](const kernel::ArrayRef& array, const Index& first, int64_t count) {
      for_vectors(b_, Part::whole(count), t_.lanes,
                  [&](const Index& i) { b_.store(array, first + i, zero()); });
    };
    if (gemm_.rows < t_.block_rows) clear(left_, 0, b_.array(left_).size);
    if (gemm_.columns % t_.tile_columns == 0) return;
    int64_t panel = t_.block_depth * t_.tile_columns;
    clear(right_, (all_steps(b_, columns_, t_.tile_columns) - 1) * panel, panel);
  }

  void pack_right() {
    for_each(b_, depth_, [&](const Index& k) {
      for_vectors(b_, columns_, t_.right.lanes, [&](const Index& n) {
        b_.store(right_, right_at(k - depth_.begin(), n - columns_.begin()), right(k, n));
      });
    });
  }

  void pack_right_transposed() {
    for_runs(b_, columns_, t_.lanes, [&](const Index& n, int columns) {
      for_runs(b_, depth_, t_.right.lanes, [&](const Index& k, int count) {
        Values square(t_.lanes, zero(count));
        for (int i = 0; i < columns; ++i) {
          square[i] = b_.splat(right(k + b_.lanes(count), n + i), count);
        }
        Index top = k - depth_.begin(), edge = n - columns_.begin();
        if (count != t_.lanes) {
          for (int i = 0; i < columns; ++i)
            b_.store(right_, right_at(top + b_.lanes(count), edge + i), square[i]);
          return;
        }
        transpose(b_, square);
        for (int i = 0; i < count; ++i)
          b_.store(right_, right_at(top + i, edge + b_.lanes(count)), square[i]);
      });
    });
  }

  void pack_left(const Part& rows) {
    auto copy = [&](const Index& m, const Index& k) {
      b_.store(left_, left_at(m - rows.begin(), k - depth_.begin()), left(m, k));
    };
    if (t_.left.along_depth) {
      for_each(b_, rows, [&](const Index& m) {
        for_vectors(b_, depth_, t_.left.lanes, [&](const Index& k) { copy(m, k); });
      });
    } else {
      for_each(b_, depth_, [&](const Index& k) {
        for_vectors(b_, rows, t_.left.lanes, [&](const Index& m) { copy(m, k); });
      });
    }
  }

  void multiply_rows(const Part& task) {
    b_.loop(all_steps(b_, task, t_.block_rows), [&](const Index& block) {
      Part rows{task.number * (t_.task_rows / t_.block_rows) + block, t_.block_rows, gemm_.rows};
      Index sums = depth_blocks() > 1 ? block * (t_.block_rows * t_.task_columns) : 0;
      pack_left(rows);
      b_.loop(all_steps(b_, columns_, t_.tile_columns), [&](const Index& j) {
        b_.loop(all_steps(b_, rows, t_.tile_rows), [&](const Index& i) {
          multiply_tile(i * t_.tile_rows, j * t_.tile_columns, sums);
        });
      });
      b_.when(b_.less(depth_blocks() - 2, depth_.number), [&] { finish(rows, sums); });
    });
  }

  void multiply_tile(const Index& m, const Index& n, const Index& sums) {
    int vectors = t_.tile_columns / t_.lanes;
    auto column = [&](int v) { return n + v * t_.lanes + b_.lanes(t_.lanes); };
    auto sum_at = [&](int i) {
      return sums + (m + i / vectors) * t_.task_columns + column(i % vectors);
    };
    Values tile;
    for (int i = 0; i < t_.tile_rows * vectors; ++i) tile.push_back(b_.variable(zero(t_.lanes)));
    b_.when(b_.less(0, depth_.number), [&] {
      for (size_t i = 0; i < tile.size(); ++i) b_.set(tile[i], b_.load(sums_, sum_at(i)));
    });
    int unroll = std::gcd<int64_t>(std::gcd(gemm_.depth, t_.block_depth), 4);
    b_.loop(whole_steps(b_, depth_, unroll), [&](const Index& step) {
      for (int u = 0; u < unroll; ++u) {
        Index k = step * unroll + u;
        Values right;
        for (int v = 0; v < vectors; ++v) right.push_back(b_.load(right_, right_at(k, column(v))));
        for (int r = 0; r < t_.tile_rows; ++r) {
          Value left = b_.load(left_, left_at(m + r, k));
          for (int v = 0; v < vectors; ++v) {
            Value sum = tile[r * vectors + v];
            b_.set(sum, b_.mul_add(left, right[v], b_.get(sum)));
          }
        }
      }
    });
    for (size_t i = 0; i < tile.size(); ++i) b_.store(sums_, sum_at(i), b_.get(tile[i]));
  }

  void finish(const Part& rows, const Index& sums) {
    int lanes = gemm_.result_run == gemm_.columns ? t_.lanes
                                                  : std::gcd<int64_t>(gemm_.result_run, t_.lanes);
    for_each(b_, rows, [&](const Index& m) {
      for_vectors(b_, columns_, lanes, [&](const Index& n) {
        Value sum =
            b_.load(sums_, sums + (m - rows.begin()) * t_.task_columns + n - columns_.begin());
        gemm_.finish(b_, c_.elements, batch_, m, n, sum);
      });
    });
  }

  Context& c_;
  kernel::Builder& b_;
  Gemm gemm_;
  Tiling t_;
  kernel::ArrayRef left_, right_, sums_;
  Index batch_;
  Part columns_, depth_;
};

}  // namespace

void contraction(Context& c) { Contraction(c).emit(); }

}  // namespace kermes::schedule::host
