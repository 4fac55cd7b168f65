// The kernel IR: structured loops and branches over scalars and explicit vectors. Instructions
// are SSA values, visible to what follows in their block and in the blocks nested there; state
// that crosses a loop or a branch lives in variables or arrays.
//
// A kernel runs once for each of `groups`, in any order and in parallel: as a task of the thread
// pool on the host, and as a workgroup of `threads` on a GPU.
#pragma once

#include <memory>
#include <string_view>

#include "ir/opcode.h"
#include "ir/scalar.h"
#include "kernel/microkernel.h"

namespace kermes::kernel {

struct Type {
  ir::ElementType element = ir::ElementType::F32;
  int lanes = 1;  // 1 is a scalar. Any count is allowed, not only powers of two.
  bool operator==(const Type&) const = default;
};

enum class Space {
  Argument,  // A buffer passed by the caller. No two overlap if either is written.
  Shared,    // One for each group: a GPU's shared memory, or a host thread's scratch memory.
};

// A shared array starts at a multiple of this many bytes. So does an argument, or else of the
// largest power of two that divides its size: an allocator may put it at the very end of a page.
inline constexpr int kArrayAlignment = 16;

struct Array {
  std::string name;
  Space space = Space::Argument;
  ir::ElementType element = ir::ElementType::F32;
  int64_t size = 0;  // In elements.
  bool written = false;
};

// Offsets count elements, and have the kernel's index type or, in a Gather, perhaps I32.
// Masked-off lanes touch no memory, and their value is arbitrary.
enum class Op {
  Constant,  // `constant` in every lane.
  // An element-wise op of the tensor IR, `math`, with its semantics, on operands of equal lanes.
  // F16 and BF16 appear only in Convert, Bitcast and Select.
  Math,
  MulAdd,  // a * b + c, fused where the target can.
  Matrix,  // (left, right, sums): the new sums, by the instruction `name` of matrix.h.

  // Index arithmetic, which never overflows. Quotients and remainders have a non-negative
  // dividend and a positive divisor.
  IndexAdd,
  IndexMul,
  IndexDiv,
  IndexRem,

  Splat,    // (scalar)
  Lanes,    // 0, 1, 2, ...
  Shuffle,  // (a, b) of one type: lane i is lane picks[i] of both joined. One pick gives a scalar.
  Join,     // (parts...) of one element type: the lanes of each in turn.

  Load,      // (offset [, mask]): consecutive elements of `array`.
  Gather,    // (offsets [, mask]): an element of `array` for each lane.
  Store,     // (offset, value): consecutive elements of `array`.
  Prefetch,  // (offset), which may lie outside `array`.

  Variable,  // (initial value)
  Get,       // (variable)
  Set,       // (variable, value)
  Loop,      // (count): runs `body` count times, perhaps none. Its value counts from 0.
  If,        // (scalar condition): runs `body`, or else `otherwise`.
  Repeat,    // (Bool variable): runs `body`, and again while the variable holds true.

  GroupId,

  // The host only.
  Subroutine,  // Runs `body`, which is compiled as a function of its own.
  Address,     // (offset): that of an element of `array`, as an I64.
  // (left, right, trips, sums, adds), of which the arrays are Addresses: runs the kernel's
  // microkernel `number`, and stores its product in the sums, or adds it to them.
  Microkernel,

  // GPUs only. The atomics take scalars.
  ThreadId,
  Barrier,          // Waits for the workgroup, and orders its accesses to shared arrays.
  FullBarrier,      // Also those to arguments.
  ExchangeLanes,    // (value): that of the lane of this wave whose number is ours xor `number`.
  Larger,           // (a, b) of F32: the larger, or the one that is not NaN.
  Exp2,             // (x) of F32: 2^x to an ulp or two, and perhaps 0 in place of a denormal.
  CompareExchange,  // (offset, expected, desired) on `array`, by bits, atomically: the old value.
  AtomicExchange,   // (offset, value) on `array`, whose elements have 32 or 64 bits: the old value.
  AtomicAdd,        // (offset, value) on `array`, whose elements have 32 or 64 bits.
  // (offset, load): a Store to a shared `array` of what an unmasked Load of an argument gives. The
  // target may move it in the background, past the registers, until this thread's AwaitCopies.
  Copy,
  AwaitCopies,
  // Asks the code generator to move no access to an argument, and no Matrix, past this point.
  Fence,
};

struct Instruction;
using Value = const Instruction*;
using Block = std::vector<std::unique_ptr<Instruction>>;

struct Instruction {
  Op op = Op::Constant;
  Type type;  // Meaningless for an instruction that gives no value.
  std::vector<Value> operands;
  ir::Opcode math = ir::Opcode::Add;
  ir::Scalar constant;
  int array = -1;  // A position in Kernel::arrays.
  int64_t number = 0;
  std::vector<int> picks;
  Block body, otherwise;
  // Of a Load, Store or Copy: its address is known to be a multiple of this many bytes.
  int alignment = 1;
  std::string_view name;
  int id = 0;  // Unique in the kernel, and below Kernel::instruction_count.
};

struct Kernel {
  std::string name;  // A valid symbol.
  ir::ElementType index_type = ir::ElementType::I64;
  std::vector<Array> arrays;  // The arguments come first, in the caller's order.
  int64_t groups = 1;
  int threads = 1;
  Block body;
  std::vector<Microkernel> microkernels;
  int instruction_count = 0;
};

std::string to_string(const Type& type);
std::string to_string(const Kernel& kernel);

}  // namespace kermes::kernel
