// Contraction. Each task owns a rectangle of the result. For each block of k it packs its columns
// of the right operand, then takes a few rows of the left at a time: packs them, multiplies tile by
// tile in registers and, after the last block, runs the fused work on sums that are still in cache.

#include "schedule/host/inner_products.h"
#include "schedule/host/panels.h"
#include "schedule/host/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {

constexpr int64_t kLineBytes = 64;
// For an instruction whose left bytes are unsigned, 128 is added to each. What that adds to a
// column's sums is what a row of these alone would give.
constexpr int64_t kBias = 0x80808080;

// A matrix instruction takes several neighbours along k in each 32-bit word. So the operands are
// packed as such words, and the product is scheduled as one of words, with a shorter sum.
Gemm in_words(Gemm gemm, int per_word) {
  if (per_word == 1) return gemm;
  gemm.depth /= per_word;
  for (Gemm::Walk* walk : {&gemm.left_walks.depth, &gemm.right_walks.depth}) {
    int64_t step = walk->step == 1 ? 1 : walk->step * per_word;
    *walk = walk->run % per_word == 0 ? Gemm::Walk{walk->run / per_word, step} : Gemm::Walk{};
  }
  for (Runs* runs : {&gemm.left_runs, &gemm.right_runs})
    runs->depth = runs->depth % per_word == 0 ? runs->depth / per_word : 1;
  return gemm;
}

class Contraction {
 public:
  // `gemm` counts its depth in the instruction's words.
  Contraction(Context& c, const Gemm& gemm, const kernel::LaneProduct* instruction)
      : c_(c), b_(c.b), gemm_(gemm), t_(choose_tiling(gemm, instruction, c.cpu)) {
    if (t_.packs_right) right_.emplace(b_, "right", gemm_.accumulator, t_);
    int64_t lines = t_.left.along_depth ? t_.block_rows : t_.block_depth;
    left_ = b_.shared("left", gemm_.accumulator, lines * left_pitch() + margin());
    bool is_long = gemm_.is_too_long(t_.block_depth * per_word() + depth_blocks());
    sums_ = b_.shared("sums", is_long ? ir::ElementType::F64 : gemm_.accumulator,
                      (depth_blocks() > 1 ? t_.task_rows : t_.block_rows) * t_.task_columns);
    if (is_long && right_)
      products_ = b_.shared("products", gemm_.accumulator, t_.tile_rows * t_.tile_columns);
    if (is_biased()) excess_ = b_.shared("excess", gemm_.accumulator, t_.task_columns);
  }

  void emit() {
    Dims tasks{gemm_.batches, ceil_div(gemm_.columns, t_.task_columns),
               ceil_div(gemm_.rows, t_.task_rows)};
    parallel_for(b_, ir::product(tasks), t_.groups, [&](const Index& task) {
      Indices at = ir::delinearize(task, tasks);
      batch_ = at[0];
      columns_ = {at[1], t_.task_columns, gemm_.columns};
      if (right_) right_->clear_padding(columns_);
      if (gemm_.rows < t_.block_rows) clear(b_, left_, 0, b_.array(left_).size, t_.lanes);
      last_block_ = gemm_.last_block(b_, c_.elements, batch_, t_.block_depth);
      if (gemm_.is_ragged()) {
        Value depth = c_.elements.at(anchor_of(c_.fusion).operands[2], batch_);
        has_terms_ = b_.math(ir::Opcode::Less, {b_.constant(depth->type.element, 0), depth});
      }
      b_.loop(last_block_ + 1, [&](const Index& block) {
        depth_ = {block, t_.block_depth, gemm_.depth};
        b_.when(has_terms_, [&] {
          if (right_) right_->pack(depth_, columns_, std::bind_front(&Contraction::right, this));
        });
        if (is_biased()) find_excess();
        multiply_rows({at[2], t_.task_rows, gemm_.rows});
      });
    });
  }

 private:
  int64_t depth_blocks() const { return ceil_div(gemm_.depth, t_.block_depth); }
  int per_word() const { return t_.instruction ? t_.instruction->per_word() : 1; }
  bool is_biased() const { return t_.instruction && t_.instruction->left_is_unsigned(); }
  Value is_later_block() { return b_.less(0, depth_.number); }
  Value bias() { return b_.constant(ir::Scalar::of_integer(gemm_.accumulator, kBias)); }

  Value left(const Index& m, const Index& k) {
    Value x = word(k, [&](const Index& i) { return gemm_.left(c_.elements, batch_, m, i); });
    return is_biased() ? b_.math(ir::Opcode::Xor, {x, bias()}) : x;
  }
  Value right(const Index& k, const Index& n) {
    return word(k, [&](const Index& i) { return gemm_.right(c_.elements, batch_, i, n); });
  }

  Value word(const Index& k, const std::function<Value(const Index&)>& element) {
    using ir::Opcode;
    if (per_word() == 1) return b_.convert(element(k), gemm_.accumulator);
    if (int lanes = b_.lanes_of(k); lanes > 1) {  // The words' parts are in order already.
      Value parts = element((k - b_.lanes(lanes)) * per_word() + b_.lanes(lanes * per_word()));
      return b_.bitcast(b_.splat(b_.convert(parts, t_.instruction->operand), lanes * per_word()),
                        gemm_.accumulator);
    }
    ir::ElementType type = ir::ElementType::U32;
    int bytes = byte_size(t_.instruction->operand);
    Value word = b_.constant(type, 0);
    for (int i = 0; i < per_word(); ++i) {
      Value part = b_.convert(element(k * per_word() + i), t_.instruction->operand);
      Value bits = b_.convert(b_.bitcast(part, ir::unsigned_type(bytes)), type);
      word = b_.math(Opcode::Or,
                     {word, b_.math(Opcode::ShiftLeft, {bits, b_.constant(type, 8 * bytes * i)})});
    }
    return b_.bitcast(word, gemm_.accumulator);
  }

  // Adds up what the bias adds to each column's sums.
  void find_excess() {
    Strided row{b_.shared("bias", gemm_.accumulator, 1), 0, 0}, excess{excess_};
    b_.store(row.array, 0, bias());
    b_.loop(all_steps(b_, columns_, t_.tile_columns), [&](const Index& j) {
      Index n = j * t_.tile_columns;
      right_->multiply(row, 1, depth_, n, excess.from(0, n), is_later_block());
    });
  }

  // The left is packed in the order that it is read in, with margins if cover_runs needs them.
  int64_t left_pitch() const {
    int64_t size = t_.left.along_depth ? t_.block_depth : t_.block_rows;
    bool is_even = size % t_.left.lanes == 0 && t_.left.run % t_.left.lanes == 0;
    return is_even ? size : size + t_.lanes;
  }
  Strided packed_left() const {
    kernel::ArrayRef array{left_.id, margin()};
    return t_.left.along_depth ? Strided{array, left_pitch(), 1} : Strided{array, 1, left_pitch()};
  }
  int64_t margin() const { return kLineBytes / byte_size(gemm_.accumulator); }

  void pack_left(const Part& rows) {
    auto [along_depth, lanes, run] = t_.left;
    auto copy = [&](const Index& m, const Index& k) {
      b_.store(packed_left().from(m - rows.begin(), k - depth_.begin()).array, 0, left(m, k));
    };
    auto for_rows = [&](const Body& body) {
      cover_runs(b_, rows, run, lanes, [&](const Index& m) { body(m + b_.lanes(lanes)); });
    };
    auto for_depth = [&](const Body& body) { for_each(b_, depth_, body); };
    if (along_depth) {
      for_each(b_, rows, [&](const Index& m) {
        cover_runs(b_, depth_, run, lanes, [&](const Index& k) { copy(m, k + b_.lanes(lanes)); });
      });
    } else if (run == gemm_.rows || rows.size >= gemm_.rows) {
      for_depth([&](const Index& k) { for_rows([&](const Index& m) { copy(m, k); }); });
    } else {  // Finding a run costs too much to do for each k.
      for_rows([&](const Index& m) { for_depth([&](const Index& k) { copy(m, k); }); });
    }
  }

  // Packing would wait for memory, so each tile asks for its share of the next rows' cache lines.
  void prefetch_left(const Index& first_row, const Index& tile) {
    int64_t line = margin(), tiles = t_.task_columns / t_.tile_columns;
    if (gemm_.is_ragged()) return;  // Its addresses come from memory.
    if (gemm_.rows * gemm_.depth * byte_size(gemm_.accumulator) <= c_.cpu.l2_bytes) return;
    Elements ahead = c_.elements.prefetching();
    if (gemm_.left_runs.depth == gemm_.depth) {
      int64_t share = ceil_div(t_.block_depth / line + 1, tiles);
      b_.loop(share, [&](const Index& i) {
        Index k = depth_.begin() + (tile * share + i) * line;
        for (int m = 0; m < t_.block_rows; ++m)
          gemm_.left(ahead, batch_, first_row + m, k * per_word());
      });
    } else if (gemm_.left_runs.outer == gemm_.rows && t_.block_rows < gemm_.rows) {
      int64_t share = ceil_div(t_.block_depth, tiles);
      b_.loop(share, [&](const Index& i) {
        for (int64_t m = t_.block_rows - 1; m >= 0; m -= line)
          gemm_.left(ahead, batch_, first_row + m,
                     (depth_.begin() + tile * share + i) * per_word());
      });
    }
  }

  void multiply_rows(const Part& task) {
    b_.loop(all_steps(b_, task, t_.block_rows), [&](const Index& block) {
      Part rows{task.number * (t_.task_rows / t_.block_rows) + block, t_.block_rows, gemm_.rows};
      Strided sums =
          Strided{sums_, t_.task_columns}.from(depth_blocks() > 1 ? block * t_.block_rows : 0, 0);
      auto for_tiles = [&](const Body& body) {
        b_.loop(all_steps(b_, rows, t_.tile_rows), [&](const Index& i) { body(i * t_.tile_rows); });
      };
      auto multiply = [&] {
        pack_left(rows);
        if (!right_) {
          return for_runs(b_, columns_, t_.tile_columns, [&](const Index& n, int width) {
            for_tiles([&](const Index& m) {
              multiply_in_place(m, n, width, sums.from(m, n - columns_.begin()));
            });
          });
        }
        b_.loop(all_steps(b_, columns_, t_.tile_columns), [&](const Index& j) {
          Index n = j * t_.tile_columns;
          prefetch_left(rows.begin() + t_.block_rows, j);
          for_tiles([&](const Index& m) { multiply_packed(m, n, sums.from(m, n)); });
        });
      };
      b_.when(has_terms_, multiply,
              [&] { clear(b_, sums.array, 0, t_.block_rows * t_.task_columns, t_.lanes); });
      b_.when(b_.less(last_block_ - 1, depth_.number), [&] {
        finish_block(c_, gemm_, batch_, rows, columns_, [&](const Index& m, const Index& n) {
          Value sum = b_.convert(b_.load(sums.from(m, n).array, 0), gemm_.accumulator);
          return is_biased() ? b_.math(ir::Opcode::Sub, {sum, b_.load(excess_, n)}) : sum;
        });
      });
    });
  }

  // Each block is summed from zero, so that the rounding errors of a deep product do not build.
  void multiply_packed(const Index& m, const Index& n, const Strided& sums) {
    Strided left = packed_left().from(m, 0);
    if (!products_) return right_->multiply(left, t_.tile_rows, depth_, n, sums, is_later_block());
    Strided products{*products_, t_.tile_columns};
    right_->multiply(left, t_.tile_rows, depth_, n, products,
                     b_.constant(ir::ElementType::Bool, 0));
    b_.loop(t_.tile_rows, [&](const Index& row) {
      for_vectors(b_, Part::whole(t_.tile_columns), t_.lanes, [&](const Index& column) {
        add_block(sums.from(row, column).array, b_.load(products.from(row, column).array, 0));
      });
    });
  }

  void multiply_in_place(const Index& m, const Index& n, int width, const Strided& sums) {
    Indices columns;
    for (int first = 0; first < width; first += t_.lanes)
      columns.push_back(first + b_.lanes(std::min(t_.lanes, width - first)));
    std::vector<kernel::ArrayRef> places;
    Values tile;
    for (int row = 0; row < t_.tile_rows; ++row) {
      for (const Index& column : columns) {
        places.push_back(sums.from(row, column).array);
        tile.push_back(b_.variable(b_.constant(gemm_.accumulator, 0, b_.lanes_of(column))));
      }
    }
    // Its blocks are short, so only a deep product sums each from zero.
    bool is_blocked = gemm_.is_too_long(gemm_.depth);
    if (!is_blocked) {
      b_.when(is_later_block(), [&] {
        for (size_t i = 0; i < tile.size(); ++i) b_.set(tile[i], b_.load(places[i], 0));
      });
    }
    add_products(
        b_, tile, depth_,
        [&](const Index& row, const Index& k) {
          return b_.load(packed_left().from(m + row, k).array, 0);
        },
        [&](const Index& k) {
          Values row;
          for (const Index& column : columns) row.push_back(right(depth_.begin() + k, n + column));
          return row;
        });
    for (size_t i = 0; i < tile.size(); ++i) {
      if (is_blocked) {
        add_block(places[i], b_.get(tile[i]));
      } else {
        b_.store(places[i], 0, b_.get(tile[i]));
      }
    }
  }

  void add_block(const kernel::ArrayRef& place, Value products) {
    Value sum = b_.convert(products, b_.array(sums_).element);
    Value total = b_.math(ir::Opcode::Add, {b_.load(place, 0), sum});
    b_.store(place, 0, b_.math(ir::Opcode::Select, {is_later_block(), total, sum}));
  }

  Context& c_;
  kernel::Builder& b_;
  const Gemm& gemm_;
  Tiling t_;
  std::optional<Panels> right_;
  kernel::ArrayRef left_, sums_, excess_;
  std::optional<kernel::ArrayRef> products_;  // One tile's, on their way to wider sums.
  Index batch_, last_block_;
  Value has_terms_ = nullptr;  // Only a ragged product has batches with none.
  Part columns_, depth_;
};

}  // namespace

void contraction(Context& c) {
  Gemm gemm(c.fusion);
  if (!gemm.is_ragged() && try_inner_products(c, gemm)) return;
  // Only a microkernel takes words of several elements, and it needs a packed right operand.
  const kernel::LaneProduct* instruction = lane_product(c.cpu, gemm.accumulator, gemm.accumulator);
  if (!gemm.is_ragged() && should_pack_right(gemm, c.cpu)) {
    const kernel::LaneProduct* narrow =
        lane_product(c.cpu, gemm.left_value().element(), gemm.accumulator);
    if (narrow && narrow->left_is_unsigned() && gemm.depth % narrow->per_word() != 0)
      narrow = lane_product(c.cpu, ir::ElementType::I16, gemm.accumulator);
    if (narrow && gemm.depth % narrow->per_word() == 0) instruction = narrow;
  }
  Contraction(c, in_words(gemm, instruction ? instruction->per_word() : 1), instruction).emit();
}

}  // namespace kermes::schedule::host
