// Every row of the table of matrix instructions, and every way through shared memory, in the
// simulator's interpreter. Each card has one compute unit, so small products get large tiles.

#include <cstring>
#include <numeric>

#include "codegen/amdgpu/compile.h"
#include "codegen/harness.h"
#include "ir/builder.h"
#include "kernel/matrix.h"
#include "schedule/gpu/tile/product.h"
#include "schedule/schedule.h"
#include "sim_isa/card.h"
#include "support/text.h"

namespace kermes::codegen {
namespace {

using enum ElementType;

// Each operand is contiguous along k or along its other axis. Labels: 0 is m, 1 is n and 2 is k.
ir::Contraction layout(int number) {
  return {number / 2 % 2 == 0 ? ir::Dims{0, 2} : ir::Dims{2, 0},
          number % 2 == 0 ? ir::Dims{2, 1} : ir::Dims{1, 2}};
}

struct Product {
  ElementType operand, sum;
  ir::Dims sizes;
  ir::Contraction labels;

  plan::Fusion fusion() const {
    ir::Builder b;
    ir::Values in = b.parameters(
        {{operand, ir::pick(sizes, labels.lhs)}, {operand, ir::pick(sizes, labels.rhs)}});
    ir::Value dot = b.dot(in[0], in[1], labels, {sum, {sizes[0], sizes[1]}});
    return plan::make_plan({"product", b.finish({dot})}).fusions.back();
  }
};

// Small whole numbers, whose sums are exact in any order. Unsigned bytes use their top bit.
struct Factor {
  Factor(const Product& product, const ir::Dims& labels) : depth(product.sizes[2]) {
    int64_t outer = product.sizes[std::min(labels[0], labels[1])];
    int size = byte_size(product.operand);
    bytes.resize(outer * depth * size);
    uint32_t state = outer;
    for (int64_t i = 0; i < outer * depth; ++i) {
      state = state * 1664525 + 1013904223;
      int value = values.emplace_back(static_cast<int>(state >> 29) - 4);
      if (product.operand == U8) value = values.back() &= 0xff;
      uint64_t bits = Scalar::of(product.operand, value).bits;
      int64_t at = labels[1] == 2 ? i : i % depth * outer + i / depth;
      memcpy(&bytes[at * size], &bits, size);
    }
  }

  const int* row(int64_t i) const { return &values[i * depth]; }

  int64_t depth;
  std::vector<int> values;  // As [outer, k].
  std::vector<char> bytes;
};

class GpuContraction : public sim::isa::CardTest {
 protected:
  GpuContraction() { gpu_.compute_units = 1; }

  kernel::Kernel check(const Product& product, int choice = 0) {
    SCOPED_TRACE(cat(product.operand, product.sizes, product.labels.lhs, product.labels.rhs,
                     " choice ", choice));
    kernel::Kernel kernel = schedule::for_gpu(product.fusion(), gpu_, choice);
    kernel.name += cat('_', kernels_++);
    card_.load(amdgpu::compile(kernel, gpu_));
    Factor left(product, product.labels.lhs), right(product, product.labels.rhs);
    int64_t rows = product.sizes[0], columns = product.sizes[1], size = byte_size(product.sum);
    std::span<char> result = card_.upload(std::vector<char>(rows * columns * size, -1));
    card_.counters = {};
    EXPECT_TRUE(card_.runs(
        kernel.name, sim::isa::Grid(kernel.groups * kernel.threads, kernel.threads),
        {card_.upload(left.bytes).data(), card_.upload(right.bytes).data(), result.data()}));

    int wrong = 0;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int* row = left.row(i / columns);
      int sum = std::inner_product(row, row + left.depth, right.row(i % columns), 0);
      uint64_t bits = Scalar::of(product.sum, sum).bits;
      wrong += memcmp(&result[i * size], &bits, size) != 0;
    }
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(card_.counters.lds_bank_conflicts, 0);
    EXPECT_EQ(card_.counters.matrix_instructions > 0,
              matrix_instruction(gpu_, product.operand, product.sum).uses_matrix_core());
    return kernel;
  }

  kernel::Gpu gpu_ = kernel::find_gpu(GetParam());
  int kernels_ = 0;
};

class EveryFamily : public GpuContraction {};

KERMES_TEST_ON(EveryFamily, "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100",
               "gfx1201");
KERMES_TEST_ON(GpuContraction, "gfx942", "gfx1100", "gfx1201");

TEST_P(GpuContraction, LeavesRowsOffATileThatWouldStickOut) {
  check({BF16, F32, {256, 128, 136}, layout(0)});
  auto whole = card_.counters.matrix_instructions;
  for (int number = 0; int64_t rows : {192, 181, 380}) {
    check({BF16, F32, {rows, 128, 136}, layout(number++ % 2)});
    EXPECT_EQ(4 * card_.counters.matrix_instructions, (rows > 256 ? 6 : 3) * whole) << rows;
  }
  check({I8, I32, {90, 100, 300}, layout(1)});
  check({F16, F32, {150, 61, 75}, layout(0)});
}

TEST_P(EveryFamily, HasTheRightLayoutForEachInstruction) {
  for (int i = 0; const kernel::MatrixInstruction& x : matrix_instructions(gpu_)) {
    // An instruction of 32 rows is for the largest tile alone.
    ir::Dims sizes = x.rows == 32 ? ir::Dims{256, 256, 256} : ir::Dims{40, 56, 280};
    kernel::Kernel kernel = check({x.operand, x.sum, sizes, layout(i++)});
    EXPECT_GT(count(to_string(kernel), cat(x.name, '(')), 0) << x.name;
  }
}

TEST_P(EveryFamily, MultipliesOtherTypesInLanes) { check({I16, I32, {24, 40, 70}, layout(0)}); }

TEST_P(GpuContraction, TakesLargeTilesOverRaggedEdges) {
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(check({F16, F32, {489, 471, 141}, layout(i)}).groups, 4);
  }
}

// With one block of k and a test around each store, nothing but the stores needs the sums.
TEST_P(GpuContraction, KeepsEveryLaneInProductsSmallerThanATile) {
  for (int i = 0; const ir::Dims& sizes : {ir::Dims{2, 2, 2}, {3, 70, 5}, {130, 7, 33}}) {
    check({F16, F32, sizes, layout(i++)});
    check({I8, I32, sizes, layout(i)});
  }
}

// As a kernel that a user has written would: result = 2 * left * right^T, with no tensor IR.
TEST_P(GpuContraction, TheTileLayerNeedsNoFusion) {
  namespace gpu = schedule::gpu;
  constexpr int64_t kRows = 70, kColumns = 50, kDepth = 200;
  gpu::ProductShape shape{.rows = kRows,
                          .columns = kColumns,
                          .depth = kDepth,
                          .operand = F16,
                          .left_runs = {1, kDepth},
                          .right_runs = {1, kDepth},
                          .result_run = kColumns};
  gpu::Tiling t = choose_tilings(shape, gpu_)[0];
  Builder b("by_hand", I32);
  auto operand = [&](const char* name, const gpu::OperandShape& its) {
    auto load = [&, array = b.argument(name, F16, its.outer * kDepth)](const Index& i,
                                                                       const Index& k) {
      return [x = b.load(array, i * kDepth + k)] { return x; };
    };
    return gpu::Panel::Operand{load, its, F16};
  };
  gpu::Panel::Operand left = operand("left", shape.left()), right = operand("right", shape.right());
  ArrayRef out = b.argument("out", F32, kRows * kColumns);
  gpu::launch_groups(
      b, gpu::TileProduct::count(shape, t), t.threads(),
      [&](const Index& group, const Index& thread) {
        gpu::TileProduct tile(b, gpu_, t, gpu::TileProduct::place(b, gpu_, shape, t, group), left,
                              right, thread);
        tile.multiply((kDepth - 1) / t.depth);
        tile.store(true, [&](const Index& m, const Index& n, Value sums, Value is_owned) {
          b.when(is_owned,
                 [&] { b.store(out, m * kColumns + n, b.math(Opcode::Add, {sums, sums})); });
        });
      });
  kernel::Kernel kernel = b.finish();

  Product product{F16, F32, {kRows, kColumns, kDepth}, layout(1)};
  Factor x(product, product.labels.lhs), y(product, product.labels.rhs);
  std::span<float> result = card_.upload(std::vector<float>(kRows * kColumns));
  card_.load(amdgpu::compile(kernel, gpu_));
  ASSERT_TRUE(
      card_.runs(kernel.name, sim::isa::Grid(kernel.groups * kernel.threads, kernel.threads),
                 {card_.upload(x.bytes).data(), card_.upload(y.bytes).data(), result.data()}));
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    const int* row = x.row(i / kColumns);
    ASSERT_EQ(result[i], 2 * std::inner_product(row, row + kDepth, y.row(i % kColumns), 0)) << i;
  }
}

TEST_P(GpuContraction, KeepsItsDigitsOverADeepSumOfEqualTerms) {
  constexpr int64_t kSide = 16, kDepth = 60'000;
  constexpr float kTerm = 0.1F;
  Product product{F32, F32, {kSide, kSide, kDepth}, layout(0)};
  kernel::Kernel kernel = schedule::for_gpu(product.fusion(), gpu_);
  card_.load(amdgpu::compile(kernel, gpu_));
  std::span<float> terms = card_.upload(std::vector(kSide * kDepth, kTerm));
  std::span<float> sums = card_.upload(std::vector<float>(kSide * kSide));
  ASSERT_TRUE(card_.runs(kernel.name,
                         sim::isa::Grid(kernel.groups * kernel.threads, kernel.threads),
                         {terms.data(), terms.data(), sums.data()}));
  for (double sum : sums) ASSERT_NEAR(sum / (double{kTerm} * kTerm * kDepth), 1, 1e-4);
  check({BF16, F32, {40, 24, 5000}, layout(1)});
}

TEST_P(GpuContraction, OffersChoicesThatAreAllRight) {
  Product product{BF16, F32, {72, 80, 264}, layout(0)};
  int choices = schedule::gpu_choices(product.fusion(), gpu_);
  EXPECT_GE(choices, 3);
  for (int choice = 0; choice < choices; ++choice) check(product, choice);
}

}  // namespace
}  // namespace kermes::codegen
