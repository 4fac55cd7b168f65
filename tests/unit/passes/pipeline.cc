// What the passes make of small programs. That results stay right is tested through JAX.

#include "passes/pipeline.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "passes/keep_loops_resident.h"
#include "passes/simplify.h"
#include "passes/simplify_control.h"
#include "passes/split_long_sums.h"
#include "support/text.h"

namespace kermes::passes {
namespace {

using namespace ir;

constexpr ElementType kF32 = ElementType::F32, kI32 = ElementType::I32;

RegionPtr optimized(Builder& b, Values results, int64_t parallel_results = 1) {
  return optimize({"test", b.finish(std::move(results))}, {parallel_results}).main;
}

// The ops that do something, in order.
std::string work_of(const RegionPtr& region) {
  std::vector<Opcode> opcodes;
  for (const auto& op : region->ops) {
    if (kind(op->opcode) != OpKind::Source) opcodes.push_back(op->opcode);
  }
  return join(opcodes, " ");
}

TEST(Simplify, DropsOnlyExactIdentities) {
  Builder b;
  Value x = b.parameter({kF32, {4}});
  Value same = b.apply(
      Opcode::Add, {b.apply(Opcode::Mul, {x, b.constant_like(x, 1)}), b.constant_like(x, -0.0)});
  Value positive_zero = b.apply(Opcode::Add, {x, b.constant_like(x, 0)});  // Turns -0 into +0.
  EXPECT_EQ(work_of(optimized(b, {same, positive_zero})), "add");
}

TEST(Simplify, ComputesBeforeItBroadcasts) {
  Builder b;
  Value wide = b.broadcast(b.parameter({kF32, {4}}), {4, 100}, {0});
  EXPECT_EQ(work_of(optimized(b, {b.apply(Opcode::Exp, {wide})})), "exp broadcast");
}

TEST(Simplify, AppliesAnInitialValueOnce) {
  Builder b;
  Value x = b.parameter({kF32, {100}});
  Values sum =
      b.reduce({x}, {b.constant(Scalar::of(kF32, 3))}, {0}, binary_region(Opcode::Add, kF32));
  EXPECT_EQ(work_of(optimized(b, sum)), "reduce add");
}

TEST(MergeDuplicates, StopsAtABarrier) {
  Builder b;
  Value x = b.parameter({kF32, {4}});
  Values results;
  for (Value from : {x, x, b.barrier({x})[0]}) results.push_back(b.apply(Opcode::Exp, {from}));
  EXPECT_EQ(work_of(optimized(b, results)), "barrier exp exp");
}

TEST(RemoveEmpty, ASumOfNothingIsItsInitialValue) {
  Builder b;
  RegionPtr region = optimized(b, {b.reduce(b.parameter({kF32, {3, 0}}), Opcode::Mul, {1})});
  EXPECT_EQ(constant_value(region->results[0]), Scalar::of(kF32, 1));
}

Value matmul(Builder& b, int64_t m, int64_t k, int64_t n) {
  Values in = b.parameters({{kF32, {m, k}}, {kF32, {k, n}}});
  return b.dot(in[0], in[1], {{0, 2}, {2, 1}}, {kF32, {m, n}});
}

TEST(FoldTransposes, FoldsOnlyIntoADotThatNothingElseUses) {
  Builder alone, shared;
  EXPECT_EQ(work_of(optimized(alone, {alone.transpose(matmul(alone, 4, 5, 6), {1, 0})})), "dot");
  Value product = matmul(shared, 4, 5, 6);
  EXPECT_EQ(work_of(optimized(shared, {product, shared.transpose(product, {1, 0})})),
            "dot transpose");
}

TEST(ExpandThinDots, AMatrixTimesAVectorIsAReduction) {
  Builder b;
  EXPECT_EQ(work_of(optimized(b, {matmul(b, 40, 50, 1)})).find("dot"), std::string::npos);
}

TEST(SplitLongSums, SplitsOnlyWhatCannotFillTheDevice) {
  auto work = [](Dims dims) {
    Builder b;
    return work_of(
        optimized(b, {b.reduce(b.parameter({kF32, std::move(dims)}), Opcode::Add, {0})}, 4096));
  };
  EXPECT_EQ(work({65536, 4}), "reshape reduce reduce");
  EXPECT_EQ(work({65537, 4}), "pad reshape reduce reduce");
  EXPECT_EQ(work({256, 8192}), "reduce");
}

// Adds one update at each of `indices` to a vector of zeros.
Value scatter_into_zeros(Builder& b, Value indices, int64_t size) {
  return b.scatter({b.constant(Scalar{kF32}, {size})}, indices,
                   {b.parameter({kF32, {indices.dims()[0]}})}, {.start_dims = {0}},
                   binary_region(Opcode::Add, kF32))[0];
}

TEST(SplitLongSums, GivesEachPartOfAScatterItsOwnCopyOfASmallResult) {
  auto work = [](int64_t size) {
    Builder b;
    Value sums = scatter_into_zeros(b, b.parameter({kI32, {65536, 1}}), size);
    return work_of(simplify(*split_long_sums(*b.finish({sums}), {.parallel_results = 4096})));
  };
  EXPECT_EQ(work(100), "reshape reshape scatter reduce add");
  EXPECT_EQ(work(65536), "scatter");
}

TEST(FoldScatters, ScattersIntoWhatIsAddedOnlyIfNoUpdatesMeet) {
  auto work = [](bool counts) {
    Builder b;
    Value indices = counts ? b.iota({kI32, {5, 1}}, 0) : b.parameter({kI32, {5, 1}});
    Value sums = scatter_into_zeros(b, indices, 9);
    return work_of(optimized(b, {b.apply(Opcode::Add, {b.parameter(sums.type()), sums})}));
  };
  EXPECT_EQ(work(true), "add scatter");
  EXPECT_EQ(work(false), "scatter add");
}

// for (i = first; i < limit; i += step), with an unchanging array beside it.
RegionPtr counted_loop(int64_t first, int64_t limit, int64_t step) {
  std::vector<Type> types{{kI32}, {kI32}, {kF32, {4}}};
  Builder b, condition, body;
  Values tested = condition.parameters(types), carried = body.parameters(types);
  carried[0] = body.apply(Opcode::Add, {carried[0], body.constant(Scalar::of_integer(kI32, step))});
  Values operands{b.constant(Scalar::of_integer(kI32, first)),
                  b.constant(Scalar::of_integer(kI32, limit)), b.parameter(types[2])};
  RegionPtr main = b.finish(b.while_loop(
      operands, condition.finish({condition.apply(Opcode::Less, {tested[0], tested[1]})}),
      body.finish(carried)));
  return simplify_control(*main);
}

TEST(SimplifyControl, CountsTripsAndCarriesOnlyWhatChanges) {
  RegionPtr region = counted_loop(1, 11, 3);
  const Op& loop = *region->results[0].op;
  EXPECT_EQ(loop.get<Trips>().count, 4);
  EXPECT_EQ(loop.types.size(), 1);
  EXPECT_EQ(region->results[2], region->parameters[0]);
  EXPECT_EQ(work_of(counted_loop(5, 5, 1)), "");
}

// A kernel may pause only between the trips of a loop that has no count.
TEST(KeepLoopsResident, OnlyALongLoopMayPause) {
  for (int64_t trips : {1000, 1 << 30}) {
    RegionPtr region = keep_loops_resident(*counted_loop(0, trips, 1), /*is_card=*/true);
    ASSERT_EQ(work_of(region), "resident");
    const Op& loop = *region->results[0].op->regions[0]->results[0].op;
    EXPECT_EQ(loop.get<Trips>().count.has_value(), trips == 1000);
  }
}

TEST(SimplifyControl, DoesNotCountALoopThatMayWrap) {
  RegionPtr region = counted_loop(0, INT32_MAX, 2);
  EXPECT_FALSE(region->results[0].op->get<Trips>().count);
}

}  // namespace
}  // namespace kermes::passes
