// Which kernels, copies and memory a program comes to. That it computes the right values is tested
// through JAX.

#include "plan/plan.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "support/text.h"

namespace kermes::plan {
namespace {

using namespace ir;

constexpr ElementType kF32 = ElementType::F32, kI32 = ElementType::I32;

Plan planned(Builder& b, Values results, std::vector<Donation> donations = {}) {
  return make_plan({"test", b.finish(std::move(results)), std::move(donations)});
}

std::string outline(const Plan& plan, const Steps& steps) {
  std::vector<std::string> words;
  for (const Step& step : steps) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) {
      words.push_back(plan.fusions[launch->fusion].name);
    } else if (const auto* loop = std::get_if<While>(&step.action)) {
      words.push_back(cat('{', outline(plan, loop->body), '}'));
    } else {
      words.emplace_back("copy");
    }
  }
  return join(words, " ");
}

std::string outline(const Plan& plan) { return outline(plan, plan.steps); }

Value matmul(Builder& b, Value x, Value y) {
  return b.dot(x, y, {{0, 2}, {2, 1}}, {kF32, {x.dims()[0], y.dims()[1]}});
}

TEST(Fusion, SoftmaxIsOneKernel) {
  Builder b;
  Value x = b.parameter({kF32, {5, 100}});
  auto by_row = [&](Value of, Opcode opcode) {
    return b.broadcast(b.reduce(of, opcode, {1}), {5, 100}, {0});
  };
  Value e = b.apply(Opcode::Exp, {b.apply(Opcode::Sub, {x, by_row(x, Opcode::Max)})});
  Plan plan = planned(b, {b.apply(Opcode::Div, {e, by_row(e, Opcode::Add)})});
  EXPECT_EQ(outline(plan), "rows_0");
  EXPECT_EQ(plan.temporary_bytes, 0);
}

TEST(Fusion, ARowsTotalUsedByColumnWaitsForAllRows) {
  Builder b;
  Value x = b.parameter({kF32, {16, 16}});
  Value totals = b.broadcast(b.reduce(x, Opcode::Add, {1}), {16, 16}, {1});
  EXPECT_EQ(outline(planned(b, {b.apply(Opcode::Sub, {x, totals})})), "rows_0 loop_1");
}

TEST(Fusion, ADotTakesInViewsBeforeItAndArithmeticAfter) {
  Builder b;
  Values in = b.parameters({{kF32, {8, 16}}, {kF32, {32, 16}}, {kF32, {32}}});
  Value y = b.apply(Opcode::Add, {matmul(b, in[0], b.transpose(in[1], {1, 0})),
                                  b.broadcast(in[2], {8, 32}, {1})});
  EXPECT_EQ(outline(planned(b, {y, b.apply(Opcode::Tanh, {y})})), "contraction_0");
}

TEST(Fusion, DearWorkIsNotRepeatedUnderABroadcast) {
  Builder b;
  Value expensive = b.apply(Opcode::Exp, {b.parameter({kF32, {32}})});
  EXPECT_EQ(outline(planned(b, {b.broadcast(expensive, {100, 32}, {1})})), "loop_0 loop_1");
}

TEST(Fusion, AChainOfViewsIsCutBeforeItOverflowsTheStack) {
  Builder b;
  Value x = b.parameter({kF32, {4}});
  for (int i = 0; i < 1000; ++i) x = b.reverse(x, {0});
  EXPECT_EQ(planned(b, {x}).steps.size(), 4);
}

TEST(Buffers, EqualKernelsAreSharedAndTemporariesReused) {
  Builder b;
  Value w = b.parameter({kF32, {16, 16}}), x = b.parameter(w.type());
  for (int layer = 0; layer < 5; ++layer) x = matmul(b, x, w);
  Plan plan = planned(b, {x});
  EXPECT_EQ(plan.fusions.size(), 1);
  EXPECT_EQ(plan.temporary_bytes, 2 * 16 * 16 * sizeof(float));
}

Plan update_plan(bool donate, bool keep_old) {
  Builder b;
  Values in = b.parameters({{kF32, {1000}}, {kF32, {4}}, {kI32}});
  Values results{b.update(in[0], in[1], {in[2]})};
  if (keep_old) results.push_back(b.apply(Opcode::Neg, {in[0]}));
  return planned(b, results, donate ? std::vector<Donation>{{0, 0}} : std::vector<Donation>{});
}

TEST(Buffers, AnUpdateIsInPlaceOnlyIfTheOldArrayIsGivenUp) {
  EXPECT_EQ(outline(update_plan(true, false)), "update_0");
  EXPECT_EQ(outline(update_plan(false, false)), "copy update_0");
  EXPECT_EQ(outline(update_plan(true, true)), "loop_0 update_1");
}

TEST(Buffers, ADonatedArrayIsOverwrittenOnlyWhereItIsBeingRead) {
  auto plan = [](bool reversed) {
    Builder b;
    Value x = b.parameter({kF32, {1000}});
    return planned(b, {b.apply(Opcode::Neg, {reversed ? b.reverse(x, {0}) : x})}, {{0}});
  };
  EXPECT_EQ(outline(plan(false)), "loop_0");
  EXPECT_EQ(plan(false).temporary_bytes, 0);
  EXPECT_EQ(outline(plan(true)), "loop_0 copy");
}

TEST(Buffers, ALoopCarryNeedsNoCopy) {
  Type type{kF32, {1000}};
  Builder b, condition, body;
  condition.parameter(type);
  Values results =
      b.while_loop({b.apply(Opcode::Exp, {b.parameter(type)})},
                   condition.finish({condition.constant(Scalar{ElementType::Bool, 1})}),
                   body.finish({body.apply(Opcode::Sin, {body.parameter(type)})}), 10);
  Plan plan = planned(b, results);
  EXPECT_EQ(outline(plan), "loop_0 {loop_1}");
  EXPECT_EQ(plan.temporary_bytes, 0);
}

}  // namespace
}  // namespace kermes::plan
