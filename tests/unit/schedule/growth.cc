// The code that a chain of steps comes to grows in proportion to the chain, and no kernel without
// bound. That is what keeps compile time linear; bench/growth.py measures the time itself.

#include <gtest/gtest.h>

#include "codegen/host/compile.h"
#include "ir/builder.h"
#include "plan/resident.h"
#include "schedule/schedule.h"

namespace kermes::schedule {
namespace {

using namespace ir;
using Step = std::function<Value(Builder&, Value, int)>;

constexpr ElementType kF32 = ElementType::F32;

RegionPtr chain(const Type& type, const Step& step, int length) {
  Builder b;
  Value x = b.parameter(type);
  for (int i = 0; i < length; ++i) x = step(b, x, i);
  return b.finish({x});
}

struct Code {
  int total = 0, largest = 0;  // In instructions.
};

Code code_of(const RegionPtr& program) {
  plan::Plan plan = plan::make_plan({"chain", program});
  Code code;
  for (const plan::Step& step : plan.steps) {
    const plan::Fusion& fusion = plan.fusions[std::get<plan::Launch>(step.action).fusion];
    int size = for_host(fusion, codegen::host::detect_cpu()).instruction_count;
    code = {code.total + size, std::max(code.largest, size)};
  }
  return code;
}

void expect_linear(const Type& type, const Step& step, int length) {
  Code few = code_of(chain(type, step, length)), many = code_of(chain(type, step, 10 * length));
  EXPECT_LE(many.total, 12 * few.total);
  EXPECT_LE(many.largest, 2 * few.largest);
}

TEST(Growth, OfReshapesAndTransposes) {
  const std::vector<Dims> shapes{{6, 35, 4}, {10, 12, 7}, {21, 5, 8}};
  auto step = [&](Builder& b, Value x, int i) {
    return b.transpose(b.reshape(x, shapes[i % 3]), {2, 0, 1});
  };
  expect_linear({kF32, {840}}, step, 12);
}

TEST(Growth, OfSlicesThatDependOnEachOther) {
  auto step = [](Builder& b, Value x, int) {
    return b.dynamic_slice(x, {b.reshape(b.slice(x, {0}, {1}), {})}, {x.dims()[0] - 8});
  };
  expect_linear({ElementType::I32, {4000}}, step, 20);
}

TEST(Growth, OfFunctions) {
  auto step = [](Builder& b, Value x, int) {
    return b.apply(Opcode::Add, {b.apply(Opcode::Tanh, {x}), x});
  };
  expect_linear({kF32, {64}}, step, 50);
}

Value less_its_sum(Builder& b, Value x, int) {
  return b.apply(Opcode::Sub, {x, b.broadcast(b.reduce(x, Opcode::Add, {0}), x.dims())});
}

TEST(Growth, OfReductionsThatDependOnEachOther) { expect_linear({kF32, {64}}, less_its_sum, 15); }

TEST(Growth, OfTheArraysOfAResidentBody) {
  Builder b;
  Values results =
      b.resident({b.parameter({kF32, {1, 1000}})}, chain({kF32, {1000}}, less_its_sum, 300));
  EXPECT_TRUE(plan::ResidentPlan(*results[0].op).spilled.empty());
}

}  // namespace
}  // namespace kermes::schedule
