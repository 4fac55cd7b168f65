// Each row of the host's table of instructions for products. One that this machine lacks is only
// compiled.

#include <random>

#include "codegen/harness.h"
#include "ir/builder.h"
#include "schedule/schedule.h"

namespace kermes::codegen {
namespace {

using enum ElementType;

struct Row {
  kernel::Cpu cpu;
  const char* feature;
  const char* assembly;
};

template <typename T>
void check(const Row& row, ElementType type, const ir::Contraction& labels, int64_t depth = 1030) {
  const ir::Dims sizes{37, 53, depth};  // m, n and k.
  ir::Builder b;
  ir::Values in =
      b.parameters({{type, ir::pick(sizes, labels.lhs)}, {type, ir::pick(sizes, labels.rhs)}});
  ir::Value dot = b.dot(in[0], in[1], labels, {I32, {sizes[0], sizes[1]}});
  kernel::Kernel kernel =
      schedule::for_host(plan::make_plan({"product", b.finish({dot})}).fusions[0], row.cpu);
  EXPECT_GT(count(assembly(kernel, row.cpu), row.assembly), 0) << row.feature;
  if (!host::detect_cpu().has(row.feature)) return;

  // The extremes are common, since only two lowest values overflow a pair's sum.
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  auto draw = [&](const ir::Dims& own) {
    std::vector<T> values(ir::product(ir::pick(sizes, own)));
    for (T& value : values) value = random() % 2 ? std::numeric_limits<T>::min() : T(random());
    return values;
  };
  std::vector<T> left = draw(labels.lhs), right = draw(labels.rhs);
  std::vector<uint32_t> result(sizes[0] * sizes[1]), expected(result.size());
  run(kernel, {row.cpu}, {left.data(), right.data(), result.data()});
  for (ir::Dims at(3); at[0] < sizes[0]; ++at[0]) {
    auto offset = [&](const ir::Dims& own) { return at[own[0]] * sizes[own[1]] + at[own[1]]; };
    for (at[1] = 0; at[1] < sizes[1]; ++at[1]) {
      for (at[2] = 0; at[2] < sizes[2]; ++at[2])
        expected[offset({0, 1})] += int64_t{left[offset(labels.lhs)]} * right[offset(labels.rhs)];
    }
  }
  EXPECT_EQ(result, expected) << row.feature << ' ' << to_string(type);
}

TEST(HostMatrix, MultipliesShortIntegersInPairs) {
  kernel::Cpu with_bytes = avx512();
  with_bytes.features += ",+avx512bw";
  for (const Row& row :
       {Row{avx2(), "avx2", "vpmaddwd"}, Row{with_bytes, "avx512bw", "vpmaddwd"}}) {
    check<int8_t>(row, I8, {{0, 2}, {2, 1}});
    check<uint8_t>(row, U8, {{2, 0}, {1, 2}});
    check<int16_t>(row, I16, {{0, 2}, {1, 2}});
  }
}

kernel::Cpu with(kernel::Cpu cpu, const char* features) {
  cpu.features += features;
  return cpu;
}

TEST(HostMatrix, MultipliesWholeWordsWithAndWithoutAMicrokernel) {
  for (const Row& row : {Row{sse2(), "sse2", "pmuludq"}, Row{avx2(), "avx2", "vpmulld"},
                         Row{avx512(), "avx512f", "vpmulld"}}) {
    check<uint16_t>(row, U16, {{0, 2}, {2, 1}});
    check<uint16_t>(row, U16, {{2, 0}, {1, 2}});
  }
}

TEST(HostMatrix, UsesVnni) {
  kernel::Cpu wide = with(avx512(), ",+avx512bw,+avx512vnni"), narrow = with(avx2(), ",+avxvnni");
  for (const auto& [cpu, feature] : {std::pair(wide, "avx512vnni"), {narrow, "avxvnni"}}) {
    check<int8_t>({cpu, feature, "vpdpbusd"}, I8, {{0, 2}, {2, 1}}, 1028);
    check<int8_t>({cpu, feature, "vpdpbusd"}, I8, {{2, 0}, {1, 2}}, 1028);
    check<int8_t>({cpu, feature, "vpdpwssd"}, I8, {{0, 2}, {2, 1}});
    check<uint8_t>({cpu, feature, "vpdpwssd"}, U8, {{2, 0}, {1, 2}});
  }
}

TEST(HostMatrix, MultipliesBf16InPairsWithNoSpill) {
  kernel::Cpu cpu = with(avx512(), ",+avx512bw,+avx512bf16");
  ir::Builder b;
  ir::Values in = b.parameters({{BF16, {512, 512}}, {BF16, {512, 512}}});
  ir::Value dot = b.dot(in[0], in[1], {{0, 2}, {2, 1}}, {BF16, {512, 512}});
  std::string text = assembly(
      schedule::for_host(plan::make_plan({"product", b.finish({dot})}).fusions[0], cpu), cpu);
  size_t first = text.find("vdpbf16ps"), last = text.rfind("vdpbf16ps");
  ASSERT_NE(first, std::string::npos);
  EXPECT_EQ(count(text.substr(first, last - first), "%rsp"), 0);
  EXPECT_EQ(count(text, "vfmadd"), 0);
}

}  // namespace
}  // namespace kermes::codegen
