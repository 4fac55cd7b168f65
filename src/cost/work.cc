#include "cost/work.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "kernel/matrix.h"

namespace kermes::cost {
namespace {

using kernel::Op;
using Number = std::optional<int64_t>;  // Empty if it depends on data, or is no scalar integer.

constexpr double kInstructionsPerFunction = 10;  // For a division, a root or a library's routine.

Number fold(ir::Opcode opcode, int64_t a, int64_t b) {
  using enum ir::Opcode;
  if (opcode == Convert) return a;
  if (opcode == Min) return std::min(a, b);
  if (opcode == Max) return std::max(a, b);
  if (opcode == And) return a & b;
  if (opcode == Or) return a | b;
  if (opcode == Equal || opcode == NotEqual) return (a == b) == (opcode == Equal);
  if (opcode == Less || opcode == LessEqual) return opcode == Less ? a < b : a <= b;
  return std::nullopt;
}

// Follows one thread of the middle workgroup, through the middle trip of each loop. It takes a
// branch that depends on data.
class Thread {
 public:
  Thread(const kernel::Kernel& kernel, const kernel::Gpu& gpu, int id, int64_t unknown_trips)
      : kernel_(kernel),
        gpu_(gpu),
        id_(id),
        unknown_trips_(unknown_trips),
        values_(kernel.instruction_count) {
    if (walk(kernel.body, 1)) ++waits;
  }

  double cycles = 0, bytes = 0, waits = 0, product_flops = 0;

 private:
  // Whether the block itself, and not a loop within it, loads from memory.
  bool walk(const kernel::Block& block, double times) {
    bool loads = false;
    for (const auto& x : block) {
      values_[x->id] = evaluate(*x);
      if (x->op == Op::Loop || x->op == Op::Repeat) {
        int64_t trips = x->op == Op::Loop ? value(*x, 0).value_or(unknown_trips_) : unknown_trips_;
        values_[x->id] = trips / 2;
        // Such a loop within another is taken to run once.
        int64_t outer = unknown_trips_;
        if (x->op == Op::Repeat) unknown_trips_ = 1;
        if (trips > 0 && walk(x->body, times * trips)) waits += times * trips;
        unknown_trips_ = outer;
      } else if (x->op == Op::If) {
        loads |= walk(value(*x, 0).value_or(true) ? x->body : x->otherwise, times);
      } else if (x->array >= 0 && kernel_.arrays[x->array].space == kernel::Space::Argument) {
        bool is_load = x->op == Op::Load || x->op == Op::Gather;
        kernel::Type moved = is_load ? x->type : x->operands.back()->type;
        bytes += times * moved.lanes * byte_size(moved.element);
        loads |= is_load;
      } else {
        cycles += times * cycles_of(*x);
        product_flops += times * product_flops_of(*x);
      }
    }
    return loads;
  }

  Number value(const kernel::Instruction& x, size_t operand) const {
    return values_[x.operands[std::min(operand, x.operands.size() - 1)]->id];
  }

  Number evaluate(const kernel::Instruction& x) const {
    if (x.type.lanes != 1 || is_float(x.type.element)) return std::nullopt;
    if (x.op == Op::Constant) return x.constant.as_integer();
    if (x.op == Op::GroupId) return kernel_.groups / 2;
    if (x.op == Op::ThreadId) return id_;
    if (x.operands.empty()) return std::nullopt;
    Number a = value(x, 0), b = value(x, 1);
    if (x.op == Op::Math && x.math == ir::Opcode::Select) return a ? value(x, *a ? 1 : 2) : a;
    if (!a || !b) return std::nullopt;
    if (x.op == Op::IndexAdd) return *a + *b;
    if (x.op == Op::IndexMul) return *a * *b;
    if (x.op == Op::IndexDiv && *b > 0) return *a / *b;
    if (x.op == Op::IndexRem && *b > 0) return *a % *b;
    return x.op == Op::Math ? fold(x.math, *a, *b) : std::nullopt;
  }

  const kernel::MatrixInstruction& row_of(const kernel::Instruction& x) const {
    return *std::ranges::find(instructions_, x.name, &kernel::MatrixInstruction::name);
  }

  double product_flops_of(const kernel::Instruction& x) const {
    if (x.op != Op::Matrix) return x.op == Op::MulAdd ? 2 * x.type.lanes : 0;
    const kernel::MatrixInstruction& row = row_of(x);
    return 2.0 * row.rows * row.columns * row.depth / gpu_.wave_size;
  }

  // This thread's share. Index arithmetic is left out: most of it leaves the loops.
  double cycles_of(const kernel::Instruction& x) const {
    if (x.op == Op::Matrix)
      return product_flops_of(x) / operations_per_cycle(gpu_, row_of(x).operand);
    bool is_function = x.op == Op::Math && kind(x.math) == ir::OpKind::Function;
    if (x.op != Op::Math && x.op != Op::MulAdd && x.op != Op::Larger && x.op != Op::Exp2) return 0;
    using enum ir::ElementType;
    double multiply_add = 2 / operations_per_cycle(gpu_, x.type.element == F64 ? F64 : F32);
    return multiply_add * x.type.lanes * (is_function ? kInstructionsPerFunction : 1);
  }

  const kernel::Kernel& kernel_;
  const kernel::Gpu& gpu_;
  int id_;
  int64_t unknown_trips_;
  std::vector<Number> values_;
  std::vector<kernel::MatrixInstruction> instructions_ = matrix_instructions(gpu_);
};

}  // namespace

int64_t guess_trips(const kernel::Kernel& kernel, const kernel::Gpu& gpu, double flops) {
  double first = Thread(kernel, gpu, 0, 1).product_flops,
         each = Thread(kernel, gpu, 0, 2).product_flops - first;
  double missing = flops / static_cast<double>(kernel.groups * kernel.threads) - first;
  return each > 0 && missing > 0 ? 1 + std::llround(missing / each) : 1;
}

Work count_work(const kernel::Kernel& kernel, const kernel::Gpu& gpu, int64_t trips) {
  Work work{.groups = kernel.groups, .threads = kernel.threads};
  for (const kernel::Array& array : kernel.arrays) {
    if (array.space == kernel::Space::Shared)
      work.shared_bytes += array.size * byte_size(array.element);
  }
  // The first thread does what is left over for a few, and the last does not.
  for (int id : {0, kernel.threads - 1}) {
    Thread thread(kernel, gpu, id, trips);
    work.arithmetic_cycles += thread.cycles * kernel.threads / 2;
    work.fetched_bytes += thread.bytes * kernel.threads / 2;
    work.waits = std::max(work.waits, thread.waits);
  }
  return work;
}

}  // namespace kermes::cost
