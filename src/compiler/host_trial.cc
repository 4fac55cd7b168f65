#include "compiler/host_trial.h"

#include <cstring>
#include <map>
#include <mutex>

#include "codegen/host/compile.h"
#include "ir/builder.h"
#include "ir/dot.h"
#include "kernel/matrix.h"
#include "schedule/analysis.h"
#include "schedule/schedule.h"
#include "support/log.h"

namespace kermes::compiler {
namespace {

using ir::ElementType;
using ir::Scalar;

// Ragged, and deep enough for several blocks.
constexpr int64_t kRows = 21, kColumns = 70, kDepth = 2200;

// Whole numbers whose sums are exact in any order. Integers span their type.
struct Factor {
  Factor(ElementType type, int64_t size) : bytes(size * byte_size(type)) {
    for (uint32_t state = size; std::ssize(values) < size;) {
      state = state * 1664525 + 1013904223;
      Scalar x = is_float(type) ? Scalar::of(type, static_cast<int>(state >> 28) - 8)
                                : Scalar::of_integer(type, state >> 16);
      std::memcpy(&bytes[values.size() * byte_size(type)], &x.bits, byte_size(type));
      values.push_back(static_cast<int64_t>(x.as_double()));
    }
  }

  std::vector<char> bytes;
  std::vector<int64_t> values;
};

void run(const kernel::Kernel& kernel, const kernel::Cpu& cpu, std::vector<void*> arguments) {
  struct alignas(codegen::host::kScratchAlignment) Line {};
  codegen::host::Object object = codegen::host::compile(kernel, cpu, nullptr);
  codegen::host::Function function(object.file, kernel.name);
  std::vector<Line> scratch(object.scratch_bytes / sizeof(Line) + 1);
  for (int64_t group = 0; group < kernel.groups; ++group)
    function.entry(arguments.data(), group, scratch.data());
}

}  // namespace

bool multiplies_rightly(const kernel::Cpu& cpu, ElementType operand) {
  ElementType sum = is_float(operand) ? ElementType::F32 : ElementType::I32;
  ir::Builder b;
  ir::Values in = b.parameters({{operand, {kRows, kDepth}}, {operand, {kDepth, kColumns}}});
  ir::Value dot = b.dot(in[0], in[1], {{0, 2}, {2, 1}}, {sum, {kRows, kColumns}});
  plan::Fusion fusion = plan::make_plan({"trial", b.finish({dot})}).fusions[0];
  Factor left(operand, kRows * kDepth), right(operand, kDepth * kColumns);
  std::vector<uint32_t> result(kRows * kColumns);
  run(schedule::for_host(fusion, cpu), cpu, {left.bytes.data(), right.bytes.data(), result.data()});
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    int64_t total = 0;
    for (int64_t k = 0; k < kDepth; ++k)
      total += left.values[i / kColumns * kDepth + k] * right.values[k * kColumns + i % kColumns];
    Scalar expected = is_float(sum) ? Scalar::of(sum, static_cast<double>(total))
                                    : Scalar::of_integer(sum, total);
    if (result[i] != static_cast<uint32_t>(expected.bits)) return false;
  }
  return true;
}

kernel::Cpu with_proven_instructions(kernel::Cpu cpu, const plan::Fusion& fusion) {
  if (fusion.anchor != plan::Anchor::Contraction) return cpu;
  const ir::Op& dot = schedule::anchor_of(fusion);
  ElementType operand = dot.operands[0].element();
  auto instruction = matrix_instruction(cpu, operand, accumulator_type(dot));
  if (!instruction || instruction->unproven_feature.empty()) return cpu;
  static std::mutex mutex;
  static auto& verdicts = *new std::map<ElementType, bool>;  // A process has one processor.
  std::lock_guard lock(mutex);
  bool is_new = !verdicts.contains(operand);
  if (is_new) verdicts[operand] = multiplies_rightly(cpu, operand);
  if (is_new && !verdicts[operand]) {
    log(LogLevel::Warning, instruction->name,
        " gave a wrong product, and is not used. Please report this");
  }
  if (!verdicts[operand]) cpu.features[cpu.features.find(instruction->unproven_feature) - 1] = '-';
  return cpu;
}

}  // namespace kermes::compiler
