#include "schedule/host/inner_products.h"

#include <algorithm>

#include "schedule/blocked_sum.h"
#include "schedule/host/panels.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {

using kernel::Value;
using kernel::Values;

namespace {

// "Few" are the lines, rows or columns, of the short operand, and "many" those of the long one.
constexpr int64_t kMaxFew = 12;
constexpr int64_t kMaxTogether = 4;  // Of the many, in registers.
constexpr int64_t kBlock = 96;       // Of the many, finished together: whole tiles and vectors.
constexpr int64_t kFolding = 12;     // Of a sum's lanes, in multiply-adds.
constexpr int64_t kLongLine = 1024;

class InnerProducts {
 public:
  InnerProducts(Context& c, const Gemm& gemm)
      : c_(c),
        b_(c.b),
        gemm_(gemm),
        lanes_(c.cpu.vector_bytes / byte_size(gemm.accumulator)),
        has_few_rows_(gemm.rows < gemm.columns),
        few_(std::min(gemm.rows, gemm.columns)),
        many_(std::max(gemm.rows, gemm.columns)),
        few_walk_((has_few_rows_ ? gemm.left_walks : gemm.right_walks).depth),
        many_walk_((has_few_rows_ ? gemm.right_walks : gemm.left_walks).depth) {}

  bool suits() const {
    bool fills_lanes = many_walk_.run % lanes_ == 0 || many_walk_.run >= 4 * lanes_;
    bool can_read_few = few_walk_.step == 1 && few_walk_.run >= many_walk_.run;
    // A tile would take a multiply-add for each term of a line, however few lanes that filled.
    int64_t vectors = gemm_.depth / lanes_;
    bool repays_folding = vectors >= kFolding || few_ * (vectors + kFolding) < gemm_.depth;
    return few_ <= kMaxFew && many_walk_.step == 1 && fills_lanes && repays_folding &&
           (packs_few() || can_read_few);
  }

  void emit() {
    sums_ = b_.shared("sums", gemm_.accumulator, kBlock * few_);
    if (packs_few()) packed_ = b_.shared("few", gemm_.accumulator, few_ * gemm_.depth);
    int64_t groups = useful_groups(c_.cpu, gemm_.batches * few_ * many_ * gemm_.depth / lanes_);
    int64_t wanted = ceil_div(std::min<int64_t>(groups, c_.cpu.threads), gemm_.batches);
    int64_t blocks = ceil_div(many_, kBlock), share = ceil_div(blocks, wanted);
    int64_t tasks = ceil_div(blocks, share);
    parallel_for(b_, gemm_.batches * tasks, groups, [&](const Index& task) {
      batch_ = task / tasks;
      if (packs_few()) pack();
      for_each(b_, {task % tasks, share, blocks},
               [&](const Index& block) { multiply({block, kBlock, many_}); });
    });
  }

 private:
  bool packs_few() const {
    return many_ >= 4 * few_ &&
           few_ * gemm_.depth * byte_size(gemm_.accumulator) <= c_.cpu.l2_bytes / 2;
  }

  Value element(Elements& elements, bool is_left, const Index& line, const Index& k) {
    return is_left ? gemm_.left(elements, batch_, line, k) : gemm_.right(elements, batch_, k, line);
  }
  Value read(bool is_left, const Index& line, const Index& k) {
    return b_.splat(b_.convert(element(c_.elements, is_left, line, k), gemm_.accumulator),
                    b_.lanes_of(k));
  }

  void pack() {
    int count = std::min<int64_t>(few_walk_.run, lanes_);
    b_.loop(few_, [&](const Index& line) {
      cover_runs(b_, Part::whole(gemm_.depth), few_walk_.run, count, [&](const Index& first) {
        Index k = first + b_.lanes(count);
        b_.store(packed_, line * gemm_.depth + k, read(has_few_rows_, line, k));
      });
    });
  }

  Index sum_at(const Index& of_many, const Index& of_few) const {
    return has_few_rows_ ? of_few * kBlock + of_many : of_many * few_ + of_few;
  }

  void multiply(const Part& block) {
    int64_t together = std::min(kMaxTogether, (c_.cpu.vector_registers - 1) / (few_ + 1));
    together = ceil_div(many_, ceil_div(many_, together));
    b_.loop(all_steps(b_, block, together), [&](const Index& tile) {
      Indices lines;  // A last short tile repeats its last line.
      for (int64_t i = 0; i < together; ++i)
        lines.push_back(clamped(b_, block.begin() + tile * together + i, 0, many_ - 1));
      for (int64_t i = 0; Value sum : sum_products(lines)) {
        b_.store(sums_, sum_at(tile * together + i / few_, i % few_), folded(b_.get(sum)));
        ++i;
      }
    });
    Part whole = Part::whole(few_);
    finish_block(c_, gemm_, batch_, has_few_rows_ ? whole : block, has_few_rows_ ? block : whole,
                 [&](const Index& m, const Index& n) {
                   return b_.load(sums_, has_few_rows_ ? sum_at(n, m) : sum_at(m, n));
                 });
  }

  // A variable for each of `lines` and each of the few, whose lanes add up to their product.
  Values sum_products(const Indices& lines) {
    Values sums(lines.size() * few_);
    for (Value& sum : sums) sum = b_.variable(b_.constant(gemm_.accumulator, 0, lanes_));
    int64_t run = many_walk_.run;
    std::optional<BlockedSums> blocks;
    if (gemm_.is_too_long(gemm_.depth / lanes_))
      blocks.emplace(b_, sums, kMaxProductSeries / 2, ir::ElementType::F64);
    b_.loop(gemm_.depth / run, [&](const Index& number) {
      for_vectors(b_, Part::whole(run), lanes_, [&](const Index& within) {
        Index k = number * run + within;
        // The prefetchers do not follow several short lines at once.
        if (many_walk_.run == gemm_.depth && gemm_.depth < kLongLine) {
          Elements ahead = c_.elements.prefetching();
          for (const Index& line : lines)
            element(ahead, !has_few_rows_, line + 2 * std::ssize(lines),
                    k - b_.lanes(b_.lanes_of(k)));
        }
        Values factors;
        for (const Index& line : lines)
          factors.push_back(widened(b_, read(!has_few_rows_, line, k), lanes_));
        for (int64_t j = 0; j < few_; ++j) {
          Value other =
              packs_few() ? b_.load(packed_, k + j * gemm_.depth) : read(has_few_rows_, j, k);
          for (size_t i = 0; i < lines.size(); ++i) {
            Value sum = sums[i * few_ + j];
            b_.set(sum, b_.mul_add(factors[i], widened(b_, other, lanes_), b_.get(sum)));
          }
        }
        if (blocks) blocks->end_trip();
      });
    });
    if (blocks) blocks->finish();
    return sums;
  }

  Value folded(Value x) {
    for (int half = lanes_ / 2; half > 0; half /= 2)
      x = b_.math(ir::Opcode::Add, {b_.extract(x, 0, half), b_.extract(x, half, half)});
    return x;
  }

  Context& c_;
  kernel::Builder& b_;
  const Gemm& gemm_;
  int lanes_;
  bool has_few_rows_;
  int64_t few_, many_;
  Gemm::Walk few_walk_, many_walk_;  // Along the depth.
  kernel::ArrayRef sums_, packed_;
  Index batch_;
};

}  // namespace

bool try_inner_products(Context& c, const Gemm& gemm) {
  InnerProducts schedule(c, gemm);
  if (!schedule.suits()) return false;
  schedule.emit();
  return true;
}

}  // namespace kermes::schedule::host
