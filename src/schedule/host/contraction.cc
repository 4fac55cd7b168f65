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
  // With an instruction, `gemm` is in its words.
  Contraction(Context& c, const Gemm& gemm,
              std::optional<kernel::MatrixInstruction> instruction = {})
      : c_(c),
        b_(c.b),
        gemm_(gemm),
        instruction_(std::move(instruction)),
        t_(choose_tiling(gemm, c.cpu)) {
    if (t_.packs_right) right_.emplace(b_, "right", gemm_.accumulator, t_);
    int64_t lines = t_.left.along_depth ? t_.block_rows : t_.block_depth;
    left_ = b_.shared("left", gemm_.accumulator, lines * left_pitch() + margin());
    bool is_long = gemm_.is_too_long(t_.block_depth * per_word() + depth_blocks());
    sums_ = b_.shared("sums", is_long ? ir::ElementType::F64 : gemm_.accumulator,
                      (depth_blocks() > 1 ? t_.task_rows : t_.block_rows) * t_.task_columns);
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
  int per_word() const { return instruction_ ? instruction_->depth : 1; }
  // With an instruction, LLVM reorders an unrolled loop until it spills the sums.
  int unroll() const { return right_ && !instruction_ ? Panels::kUnroll : 1; }
  bool is_biased() const { return instruction_ && instruction_->left_is_unsigned; }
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
    if (!instruction_) return b_.convert(element(k), gemm_.accumulator);
    if (int lanes = b_.lanes_of(k); lanes > 1) {  // The words' parts are in order already.
      Value parts = element((k - b_.lanes(lanes)) * per_word() + b_.lanes(lanes * per_word()));
      return b_.bitcast(b_.splat(b_.convert(parts, instruction_->operand), lanes * per_word()),
                        gemm_.accumulator);
    }
    ir::ElementType type = ir::ElementType::U32;
    int bytes = byte_size(instruction_->operand);
    Value word = b_.constant(type, 0);
    for (int i = 0; i < per_word(); ++i) {
      Value part = b_.convert(element(k * per_word() + i), instruction_->operand);
      Value bits = b_.convert(b_.bitcast(part, ir::unsigned_type(bytes)), type);
      word = b_.math(Opcode::Or,
                     {word, b_.math(Opcode::ShiftLeft, {bits, b_.constant(type, 8 * bytes * i)})});
    }
    return b_.bitcast(word, gemm_.accumulator);
  }

  // What the bias adds to each column's sums in this block.
  void find_excess() {
    b_.loop(all_steps(b_, columns_, t_.tile_columns), [&](const Index& j) {
      Indices columns;
      Values row;
      for (int first = 0; first < t_.tile_columns; first += t_.lanes) {
        columns.push_back(j * t_.tile_columns + first + b_.lanes(t_.lanes));
        row.push_back(b_.variable(b_.constant(gemm_.accumulator, 0, t_.lanes)));
      }
      add_products(
          b_, row, depth_, 1, [&](const Index&, const Index&) { return bias(); },
          [&](const Index& k) { return right_vectors(k, columns); }, instruction_);
      for (size_t i = 0; i < row.size(); ++i) b_.store(excess_, columns[i], b_.get(row[i]));
    });
  }

  // Both count from the start of the block.
  Values right_vectors(const Index& k, const Indices& columns) {
    Values row;
    for (const Index& column : columns) {
      row.push_back(right_ ? right_->load(k, column)
                           : right(depth_.begin() + k, columns_.begin() + column));
    }
    return row;
  }

  // The left is packed in the order that it is read in, with margins if cover_runs needs them.
  int64_t left_pitch() const {
    int64_t size = t_.left.along_depth ? t_.block_depth : t_.block_rows;
    bool is_even = size % t_.left.lanes == 0 && t_.left.run % t_.left.lanes == 0;
    return is_even ? size : size + t_.lanes;
  }
  Index left_at(const Index& m, const Index& k) const {
    return (t_.left.along_depth ? m * left_pitch() + k : k * left_pitch() + m) + margin();
  }
  int64_t margin() const { return kLineBytes / byte_size(gemm_.accumulator); }

  void pack_left(const Part& rows) {
    auto [along_depth, lanes, run] = t_.left;
    auto copy = [&](const Index& m, const Index& k) {
      b_.store(left_, left_at(m - rows.begin(), k - depth_.begin()), left(m, k));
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
      Index sums = depth_blocks() > 1 ? block * (t_.block_rows * t_.task_columns) : 0;
      b_.when(has_terms_, [&] { pack_left(rows); });
      auto multiply_strip = [&](const Index& n, int width) {
        b_.loop(all_steps(b_, rows, t_.tile_rows),
                [&](const Index& i) { multiply_tile(i * t_.tile_rows, n, width, sums); });
      };
      if (right_) {
        b_.loop(all_steps(b_, columns_, t_.tile_columns), [&](const Index& j) {
          prefetch_left(rows.begin() + t_.block_rows, j);
          multiply_strip(j * t_.tile_columns, t_.tile_columns);
        });
      } else {
        for_runs(b_, columns_, t_.tile_columns,
                 [&](const Index& n, int width) { multiply_strip(n - columns_.begin(), width); });
      }
      b_.when(b_.less(last_block_ - 1, depth_.number), [&] {
        finish_block(c_, gemm_, batch_, rows, columns_, [&](const Index& m, const Index& n) {
          return b_.convert(b_.load(sums_, sums + m * t_.task_columns + n), gemm_.accumulator);
        });
      });
    });
  }

  void multiply_tile(const Index& m, const Index& n, int width, const Index& sums) {
    Indices columns, places;
    for (int first = 0; first < width; first += t_.lanes)
      columns.push_back(n + first + b_.lanes(std::min(t_.lanes, width - first)));
    Values tile;
    for (int row = 0; row < t_.tile_rows; ++row) {
      for (const Index& column : columns) {
        places.push_back(sums + (m + row) * t_.task_columns + column);
        tile.push_back(b_.variable(b_.constant(gemm_.accumulator, 0, b_.lanes_of(column))));
      }
    }
    // A deep product sums each block from zero, so that its rounding errors do not build.
    bool is_blocked = gemm_.is_too_long(gemm_.depth * per_word());
    Value is_later = b_.less(0, depth_.number);
    if (!is_blocked) {
      b_.when(is_later, [&] {
        for (size_t i = 0; i < tile.size(); ++i) b_.set(tile[i], b_.load(sums_, places[i]));
      });
    }
    auto factor = [&](const Index& row, const Index& k) {
      return b_.load(left_, left_at(m + row, k));
    };
    b_.when(has_terms_, [&] {
      add_products(
          b_, tile, depth_, unroll(), factor,
          [&](const Index& k) { return right_vectors(k, columns); }, instruction_);
    });
    auto store = [&](bool adds) {
      for (size_t i = 0; i < tile.size(); ++i) {
        Value sum = b_.convert(b_.get(tile[i]), b_.array(sums_).element);
        if (is_biased())
          sum = b_.math(ir::Opcode::Sub, {sum, b_.load(excess_, columns[i % columns.size()])});
        if (adds) sum = b_.math(ir::Opcode::Add, {b_.load(sums_, places[i]), sum});
        b_.store(sums_, places[i], sum);
      }
    };
    if (!is_blocked) return store(false);
    b_.when(is_later, [&] { store(true); }, [&] { store(false); });
  }

  Context& c_;
  kernel::Builder& b_;
  const Gemm& gemm_;
  std::optional<kernel::MatrixInstruction> instruction_;
  Tiling t_;
  std::optional<Panels> right_;
  kernel::ArrayRef left_, sums_, excess_;
  Index batch_, last_block_;
  Value has_terms_ = nullptr;  // Only a ragged product has batches with none.
  Part columns_, depth_;
};

}  // namespace

void contraction(Context& c) {
  Gemm gemm(c.fusion);
  if (gemm.is_ragged()) return Contraction(c, gemm).emit();
  if (try_inner_products(c, gemm)) return;
  auto instruction = matrix_instruction(c.cpu, gemm.left_value().element(), gemm.accumulator);
  if (instruction && instruction->left_is_unsigned && gemm.depth % instruction->depth != 0)
    instruction = matrix_instruction(c.cpu, ir::ElementType::I16, gemm.accumulator);
  // The instruction takes whole vectors, which only a packed right operand always gives.
  if (instruction && gemm.depth % instruction->depth == 0 && choose_tiling(gemm, c.cpu).packs_right)
    return Contraction(c, in_words(gemm, instruction->depth), instruction).emit();
  Contraction(c, gemm).emit();
}

}  // namespace kermes::schedule::host
