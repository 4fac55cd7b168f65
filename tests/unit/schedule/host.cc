// The host schedules for each vector width, whatever this machine's own is: LLVM splits or joins
// the vectors, and the tiles and tails are those of the processor being imitated.

#include <gtest/gtest.h>

#include <random>

#include "codegen/host/compile.h"
#include "ir/builder.h"
#include "schedule/schedule.h"
#include "support/text.h"

namespace kermes::schedule {
namespace {

using namespace ir;
using Array = std::vector<float>;

constexpr ElementType kF32 = ElementType::F32;

// Small integers, so that sums are exact in any order.
Array integers(int64_t size) {
  std::mt19937 random(size);
  Array values(size);
  for (float& value : values) value = static_cast<float>(random() % 9) - 4;
  return values;
}

class HostSchedule : public testing::TestWithParam<int> {
 protected:
  // Runs a program that comes to one kernel.
  Array run(Builder& b, Value result, std::vector<Array> arrays) {
    kernel::Cpu cpu = codegen::host::detect_cpu();
    cpu.vector_bytes = GetParam();
    cpu.vector_registers = GetParam() == 64 ? 32 : 16;
    cpu.l2_bytes = 128 << 10;
    cpu.threads = 3;
    arrays.emplace_back(result.type().size());
    plan::Plan plan = plan::make_plan({"test", b.finish({result})});
    EXPECT_EQ(plan.steps.size(), 1);
    std::vector<void*> arguments;
    for (plan::BufferId id : std::get<plan::Launch>(plan.steps[0].action).arguments) {
      const plan::Buffer& buffer = plan.buffers[id];
      bool is_result = buffer.kind == plan::Buffer::Kind::Result;
      arguments.push_back((is_result ? arrays.back() : arrays[buffer.parameter]).data());
    }
    kernel::Kernel kernel = for_host(plan.fusions[0], cpu);
    codegen::host::Object object = codegen::host::compile(kernel, cpu);
    codegen::host::Function function(object.file, kernel.name);
    struct alignas(codegen::host::kScratchAlignment) Line {};
    std::vector<Line> scratch(object.scratch_bytes / sizeof(Line) + 1);
    for (int64_t group = kernel.groups; group-- > 0;)
      function.entry(arguments.data(), group, scratch.data());
    return arrays.back();
  }
};

TEST_P(HostSchedule, MultipliesInEveryLayout) {
  for (auto [m, k, n] : {std::tuple{2, 3, 2}, {37, 701, 131}, {1100, 20, 9}, {5, 203, 1031}}) {
    Array x = integers(m * k), y = integers(k * n);
    for (int layout = 0; layout < 4; ++layout) {
      bool x_flipped = layout & 1, y_flipped = layout & 2;
      Array expected(m * n);
      for (int i = 0; i < m * n; ++i) {
        for (int row = i / n, column = i % n, j = 0; j < k; ++j) {
          expected[i] += x[x_flipped ? j * m + row : row * k + j] *
                         y[y_flipped ? column * k + j : j * n + column];
        }
      }
      Dims sizes{m, n, k}, lhs = x_flipped ? Dims{2, 0} : Dims{0, 2},
                           rhs = y_flipped ? Dims{1, 2} : Dims{2, 1};
      Builder b;
      Values in = b.parameters({{kF32, pick(sizes, lhs)}, {kF32, pick(sizes, rhs)}});
      EXPECT_TRUE(run(b, b.dot(in[0], in[1], {lhs, rhs}, {kF32, {m, n}}), {x, y}) == expected)
          << m << 'x' << k << 'x' << n << " in layout " << layout;
    }
  }
}

// Neither the blocks nor the vectors fit the rows of these images.
TEST_P(HostSchedule, MultipliesWindowsInEveryLayout) {
  constexpr int kChannels = 31, kFilters = 19, kHeight = 9, kWidth = 21, kTaps = 19;
  constexpr int kInput = kWidth + kTaps - 1;
  Array x = integers(kChannels * kHeight * kInput);
  // The labels are filter, height, width, channel and tap. Any two of them may be summed over.
  Dims sizes{kFilters, kHeight, kWidth, kChannels, kTaps};
  for (const auto& [result, other] : {std::pair<Dims, Dims>{{0, 1, 2}, {0, 3, 4}},
                                      {{1, 2, 0}, {3, 4, 0}},
                                      {{0, 3, 4}, {0, 1, 2}},
                                      {{3, 4, 0}, {1, 2, 0}}}) {
    Array y = integers(product(pick(sizes, other))), expected(product(pick(sizes, result)));
    Dims at(sizes.size());
    auto offset = [&](const Dims& labels) {
      return (at[labels[0]] * sizes[labels[1]] + at[labels[1]]) * sizes[labels[2]] + at[labels[2]];
    };
    for (int64_t i = product(sizes); i-- > 0;) {
      for (int64_t rest = i, dim = 0; dim < 5; rest /= sizes[dim++]) at[dim] = rest % sizes[dim];
      expected[offset(result)] +=
          x[(at[3] * kHeight + at[1]) * kInput + at[2] + at[4]] * y[offset(other)];
    }
    Builder b;
    Values in = b.parameters({{kF32, {kChannels, kHeight, kInput}}, {kF32, pick(sizes, other)}});
    Value windows = b.reshape(b.windows(in[0], {1, 1, kTaps}, {{1, 1, 1}, {1, 1, 1}}),
                              {kChannels, kHeight, kWidth, kTaps});
    Dims labels = inverse(joined(result, complement(result, 5)));
    Value dot = b.dot(windows, in[1], {pick(labels, {3, 1, 2, 4}), pick(labels, other)},
                      {kF32, pick(sizes, result)});
    EXPECT_TRUE(run(b, dot, {x, y}) == expected) << join(result);
  }
}

TEST_P(HostSchedule, SumsRowsAndColumns) {
  for (auto [rows, columns] : {std::pair{3, 5}, {40, 21}, {44, 2501}, {2501, 3}}) {
    Array x = integers(rows * columns);
    for (int dim : {0, 1}) {
      Array expected(dim == 0 ? columns : rows);
      for (int i = 0; i < rows * columns; ++i)
        expected[dim == 0 ? i % columns : i / columns] += x[i];
      Builder b;
      EXPECT_TRUE(run(b, b.reduce(b.parameter({kF32, {rows, columns}}), Opcode::Add, {dim}), {x}) ==
                  expected)
          << rows << 'x' << columns << " over " << dim;
    }
  }
}

TEST_P(HostSchedule, PadsAReversedArray) {
  constexpr int kSize = 100'003;
  Array x = integers(kSize), expected(5, 7);
  expected.insert(expected.end(), x.rbegin(), x.rend() - 2);
  Builder b;
  Value reversed = b.reverse(b.parameter({kF32, {kSize}}), {0});
  EXPECT_TRUE(run(b, b.pad(reversed, b.constant(Scalar::of(kF32, 7)), {{5}, {-2}, {0}}), {x}) ==
              expected);
}

// Each row is doubled until its largest element reaches 100, however many trips that takes.
TEST_P(HostSchedule, RunsALoopForEachRowInOneKernel) {
  constexpr int kRows = 7, kLength = 21;
  Type row{kF32, {kLength}};
  Builder b, each, condition, body;
  Value largest = condition.reduce(condition.parameter(row), Opcode::Max, {0});
  Value again = condition.apply(Opcode::Less, {largest, condition.constant_like(largest, 100)});
  Value carried = body.parameter(row);
  Values doubled = each.while_loop({each.parameter(row)}, condition.finish({again}),
                                   body.finish({body.apply(Opcode::Add, {carried, carried})}));
  Array x = integers(kRows * kLength), expected;
  for (int i = 0; i < kRows; ++i) {
    x[i * kLength + i] = 4 << i;
    for (int j = 0; j < kLength; ++j) expected.push_back(x[i * kLength + j] * std::max(32 >> i, 1));
  }
  Value result = b.resident({b.parameter({kF32, {kRows, kLength}})}, each.finish(doubled))[0];
  EXPECT_TRUE(run(b, result, {x}) == expected);
}

INSTANTIATE_TEST_SUITE_P(VectorBytes, HostSchedule, testing::Values(16, 32, 64));

}  // namespace
}  // namespace kermes::schedule
