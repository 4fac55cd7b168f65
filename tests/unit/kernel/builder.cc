#include "kernel/builder.h"

#include <gtest/gtest.h>

namespace kermes::kernel {
namespace {

constexpr ir::ElementType kF32 = ir::ElementType::F32;

TEST(KernelBuilder, AnAddressDecidesTheKindOfLoad) {
  Builder b("k", ir::ElementType::I64);
  ArrayRef x = b.argument("x", kF32, 1000);
  Index i = b.group_id(10), lane = b.lanes(8);
  EXPECT_EQ(b.load(x, i)->type.lanes, 1);
  EXPECT_EQ(b.load(x, i * 8 + lane)->op, Op::Load);
  EXPECT_EQ(b.load(x, 900 - lane)->op, Op::Shuffle);
  EXPECT_EQ(b.load(x, i + lane * 10)->op, Op::Gather);
}

TEST(KernelBuilder, AnAddressDecidesTheAlignment) {
  Builder b("k", ir::ElementType::I64);
  ArrayRef x = b.argument("x", kF32, 1000), odd = b.argument("odd", kF32, 1002);
  Index i = b.group_id(10), lane = b.lanes(4);
  EXPECT_EQ(b.load(x, i * 8 + lane)->alignment, 16);
  EXPECT_EQ(b.load(x, i * 8 + 2 + lane)->alignment, 8);
  EXPECT_EQ(b.load(x, i * 8 + 3 - lane)->operands[0]->alignment, 16);
  EXPECT_EQ(b.load({x.id, i * 5}, lane)->alignment, 4);
  EXPECT_EQ(b.load(odd, i * 8 + lane)->alignment, 8);
}

TEST(KernelBuilder, AComparisonIsScalarIfAllLanesAgree) {
  Builder b("k", ir::ElementType::I64);
  Index column = b.group_id(10) * 8 + b.lanes(8);
  EXPECT_EQ(b.less(column, 80)->op, Op::Constant);
  EXPECT_EQ(b.less(column, 40)->type.lanes, 1);
  EXPECT_EQ(b.less(39, column)->type.lanes, 1);
  EXPECT_EQ(b.less(column, 41)->type.lanes, 8);
}

TEST(KernelBuilder, SharesPureInstructionsOnlyWhereTheyAreVisible) {
  Builder b("k", ir::ElementType::I64);
  Value x = b.load(b.argument("x", kF32, 1), 0), inside = nullptr;
  b.loop(3, [&](const Index&) { inside = b.math(ir::Opcode::Neg, {x}); });
  Value outside = b.math(ir::Opcode::Neg, {x});
  EXPECT_NE(outside, inside);
  EXPECT_EQ(b.math(ir::Opcode::Neg, {x}), outside);
}

TEST(KernelPrinter, ReadsLikeAProgram) {
  Builder b("negate", ir::ElementType::I64);
  ArrayRef x = b.argument("x", kF32, 64);
  b.loop(8, [&](const Index& i) {
    Index at = i * 8 + b.lanes(8);
    b.store(x, at, b.math(ir::Opcode::Neg, {b.load(x, at)}));
  });
  EXPECT_EQ(to_string(b.finish()), R"(kernel negate: 1 groups of 1
  out x: f32[64]
{
  for i1 < 8 {
    %3: f32x8 = x[i1 * 8]
    %4: f32x8 = neg(%3)
    x[i1 * 8] = %4
  }
}
)");
}

}  // namespace
}  // namespace kermes::kernel
