// Contraction. Each task owns a rectangle of the result. For each block of k it packs its columns
// of the right operand, then takes a few rows of the left at a time: packs them, multiplies tile by
// tile in registers and, after the last block, runs the fused work on sums that are still in cache.

#include <numeric>

#include "schedule/host/panels.h"
#include "schedule/host/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {

class Contraction {
 public:
  explicit Contraction(Context& c)
      : c_(c),
        b_(c.b),
        gemm_(c.fusion),
        t_(choose_tiling(gemm_, c.cpu)),
        right_(b_, "right", gemm_.accumulator, t_) {
    left_ = b_.shared("left", gemm_.accumulator, t_.block_rows * t_.block_depth);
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
      right_.clear_padding(columns_);
      if (gemm_.rows < t_.block_rows) clear(b_, left_, 0, b_.array(left_).size, t_.lanes);
      b_.loop(depth_blocks(), [&](const Index& block) {
        depth_ = {block, t_.block_depth, gemm_.depth};
        right_.pack(depth_, columns_, [&](const Index& k, const Index& n) { return right(k, n); });
        multiply_rows({at[2], t_.task_rows, gemm_.rows});
      });
    });
  }

 private:
  int64_t depth_blocks() const { return ceil_div(gemm_.depth, t_.block_depth); }
  Value left(const Index& m, const Index& k) {
    return b_.convert(gemm_.left(c_.elements, batch_, m, k), gemm_.accumulator);
  }
  Value right(const Index& k, const Index& n) {
    return b_.convert(gemm_.right(c_.elements, batch_, k, n), gemm_.accumulator);
  }

  // The left is packed in the order that it is read in.
  Index left_at(const Index& m, const Index& k) const {
    return t_.left.along_depth ? m * t_.block_depth + k : k * t_.block_rows + m;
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

  // Packing would wait for memory, so each tile asks for its share of the next rows' cache lines.
  void prefetch_left(const Index& first_row, const Index& tile) {
    constexpr int kLineBytes = 64;
    int64_t bytes = byte_size(gemm_.accumulator), line = kLineBytes / bytes;
    bool is_plain = t_.left.along_depth && gemm_.left_runs.depth == gemm_.depth;
    if (!is_plain || gemm_.rows * gemm_.depth * bytes <= c_.cpu.l2_bytes) return;
    int64_t share = ceil_div(t_.block_depth / line + 1, t_.task_columns / t_.tile_columns);
    Elements ahead = c_.elements.prefetching();
    b_.loop(share, [&](const Index& i) {
      Index k = depth_.begin() + (tile * share + i) * line;
      for (int m = 0; m < t_.block_rows; ++m) gemm_.left(ahead, batch_, first_row + m, k);
    });
  }

  void multiply_rows(const Part& task) {
    b_.loop(all_steps(b_, task, t_.block_rows), [&](const Index& block) {
      Part rows{task.number * (t_.task_rows / t_.block_rows) + block, t_.block_rows, gemm_.rows};
      Index sums = depth_blocks() > 1 ? block * (t_.block_rows * t_.task_columns) : 0;
      pack_left(rows);
      b_.loop(all_steps(b_, columns_, t_.tile_columns), [&](const Index& j) {
        prefetch_left(rows.begin() + t_.block_rows, j);
        b_.loop(all_steps(b_, rows, t_.tile_rows), [&](const Index& i) {
          multiply_tile(i * t_.tile_rows, j * t_.tile_columns, sums);
        });
      });
      b_.when(b_.less(depth_blocks() - 2, depth_.number), [&] { finish(rows, sums); });
    });
  }

  void multiply_tile(const Index& m, const Index& n, const Index& sums) {
    auto sum_at = [&](int i) {
      return sums + (m + right_.row_of(i)) * t_.task_columns + n + right_.column_of(i);
    };
    Values tile = right_.new_tile();
    b_.when(b_.less(0, depth_.number), [&] {
      for (size_t i = 0; i < tile.size(); ++i) b_.set(tile[i], b_.load(sums_, sum_at(i)));
    });
    right_.multiply(tile, depth_, n, [&](const Index& row, const Index& k) {
      return b_.load(left_, left_at(m + row, k));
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
  Panels right_;
  kernel::ArrayRef left_, sums_;
  Index batch_;
  Part columns_, depth_;
};

}  // namespace

void contraction(Context& c) { Contraction(c).emit(); }

}  // namespace kermes::schedule::host
