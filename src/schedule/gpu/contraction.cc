// Contraction: a workgroup for each tile of the result, with the fused work on its operands and
// sums.

#include "cost/choice.h"
#include "schedule/gemm.h"
#include "schedule/gpu/schedules.h"
#include "schedule/gpu/tile/product.h"
#include "schedule/schedule.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {
namespace {

constexpr int64_t kMaxUnrolledCost = 1536;  // Of a thread's epilogue.

// Whether an operand's elements are in memory as they are.
bool is_copy(ir::Value x) {
  bool only_moves =
      kind(x.op->opcode) == ir::OpKind::View || x.is(ir::Opcode::Pad) || x.is(ir::Opcode::Bitcast);
  return only_moves ? is_copy(x.operand(0)) : x.is(ir::Opcode::Parameter);
}

ProductShape shape_of(const Gemm& gemm) {
  return {.batches = gemm.batches,
          .rows = gemm.rows,
          .columns = gemm.columns,
          .depth = gemm.depth,
          .operand = gemm.left_value().element(),
          .accumulator = gemm.accumulator,
          .left_runs = gemm.left_runs,
          .right_runs = gemm.right_runs,
          .result_run = gemm.result_run,
          .result_bytes = gemm.result_bytes,
          .is_lean = is_copy(gemm.left_value()) && is_copy(gemm.right_value()),
          .is_blocked = gemm.is_too_long(gemm.depth)};
}

}  // namespace

int contraction_choices(const plan::Fusion& fusion, const kernel::Gpu& gpu) {
  return static_cast<int>(choose_tilings(shape_of(Gemm(fusion)), gpu).size());
}

int contraction_threads(const plan::Fusion& fusion, const kernel::Gpu& gpu) {
  return resident_tiling(shape_of(Gemm(fusion)), gpu, kGroupThreads).threads();
}

void contraction(Context& c, int choice) {
  Gemm gemm(c.fusion);
  ProductShape shape = shape_of(gemm);
  Tiling t = c.resident_thread ? resident_tiling(shape, c.gpu, c.group_threads)
                               : choose_tilings(shape, c.gpu).at(choice);
  KERMES_CHECK(!c.resident_thread || t.threads() == c.group_threads);
  for_groups(
      c, TileProduct::count(shape, t), t.threads(), [&](const Index& group, const Index& thread) {
        TileProduct::Place place = TileProduct::place(c.b, c.gpu, shape, t, group);
        auto left = [&](const Index& m, const Index& k) {
          return gemm.left_indices(place.batch, m, k);
        };
        auto right = [&](const Index& n, const Index& k) {
          return gemm.right_indices(place.batch, k, n);
        };
        TileProduct tile(c.b, c.gpu, t, place,
                         fused_operand(c, gemm.left_value(), shape.left(), left),
                         fused_operand(c, gemm.right_value(), shape.right(), right), thread);
        tile.multiply(gemm.last_block(c.b, c.elements, place.batch, t.depth));
        tile.store(cost_of(c.fusion) * t.sums_per_thread() <= kMaxUnrolledCost,
                   [&](const Index& m, const Index& n, kernel::Value sums, kernel::Value is_owned) {
                     gemm.finish(c.b, c.elements, place.batch, m, n, sums, is_owned);
                   });
        if (c.resident_thread) c.b.barrier();  // The next tile writes the same panels.
      });
}

}  // namespace kermes::schedule::gpu

namespace kermes::schedule {

double product_seconds(const ir::ProductSizes& sizes, int64_t parts, const kernel::Gpu& gpu) {
  int64_t depth = ceil_div(sizes.depth, parts);
  int sum_bytes = byte_size(sizes.accumulator);
  gpu::ProductShape shape{.batches = sizes.batches * parts,
                          .rows = sizes.rows,
                          .columns = sizes.columns,
                          .depth = depth,
                          .operand = sizes.operand,
                          .accumulator = sizes.accumulator,
                          .left_runs = {.depth = depth},
                          .right_runs = {.depth = depth},
                          .result_bytes = parts > 1 ? sum_bytes : byte_size(sizes.operand)};
  double seconds = cost::seconds_alone(work_of(shape, choose_tilings(shape, gpu)[0], gpu), gpu);
  cost::Work sum = cost::sum_work(parts, sizes.batches * sizes.rows * sizes.columns, sum_bytes);
  return parts > 1 ? seconds + cost::seconds_alone(sum, gpu) : seconds;
}

}  // namespace kermes::schedule
