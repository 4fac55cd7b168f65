// The table of ops. Whatever else a program may hold is written in these on import. Where an op has
// a StableHLO namesake, it has that op's semantics, with XLA's choices where StableHLO leaves one.
// docs/numerics.md lists those choices, and docs/architecture.md says how to add an op.
#pragma once

#include <string>

#include "ir/type.h"

namespace kermes::ir {

// X(opcode, printed name, OpKind, operands or -1, type in attributes.h, fields of OpTraits...)
// clang-format off
#define KERMES_OPCODES(X) \
  X(Parameter, "parameter", Source, 0, Position) \
  X(Constant, "constant", Source, 0, Scalar) \
  X(Literal, "literal", Source, 0, Bytes) \
  X(Iota, "iota", Source, 0, Along) \
  X(Abs, "abs", Arithmetic, 1, None, .domain = Numbers) \
  X(Neg, "neg", Arithmetic, 1, None, .domain = Numbers) \
  X(Not, "not", Arithmetic, 1, None, .domain = Bits) \
  X(Popcount, "popcount", Arithmetic, 1, None, .domain = Integers) \
  X(LeadingZeros, "leading_zeros", Arithmetic, 1, None, .domain = Integers) \
  X(Floor, "floor", Arithmetic, 1, None, .domain = Floats) \
  X(Ceil, "ceil", Arithmetic, 1, None, .domain = Floats) \
  X(RoundEven, "round_even", Arithmetic, 1, None, .domain = Floats) \
  X(RoundAway, "round_away", Arithmetic, 1, None, .domain = Floats) \
  X(Add, "add", Arithmetic, 2, None, .domain = Numbers) \
  X(Sub, "sub", Arithmetic, 2, None, .domain = Numbers) \
  X(Mul, "mul", Arithmetic, 2, None, .domain = Numbers) \
  X(Div, "div", Arithmetic, 2, None, .domain = Numbers) \
  X(Min, "min", Arithmetic, 2, None, .domain = Numbers) \
  X(Max, "max", Arithmetic, 2, None, .domain = Numbers) \
  X(And, "and", Arithmetic, 2, None, .domain = Bits) \
  X(Or, "or", Arithmetic, 2, None, .domain = Bits) \
  X(Xor, "xor", Arithmetic, 2, None, .domain = Bits) \
  X(ShiftLeft, "shift_left", Arithmetic, 2, None, .domain = Integers) \
  X(ShiftRight, "shift_right", Arithmetic, 2, None, .domain = Integers) \
  X(ShiftRightSigned, "shift_signed", Arithmetic, 2, None, .domain = Integers) \
  X(Equal, "equal", Comparison, 2, None) \
  X(NotEqual, "not_equal", Comparison, 2, None) \
  X(Less, "less", Comparison, 2, None) \
  X(LessEqual, "less_equal", Comparison, 2, None) \
  X(Select, "select", Arithmetic, 3, None) \
  X(Convert, "convert", Arithmetic, 1, None) \
  X(Bitcast, "bitcast", Arithmetic, 1, None, .domain = Numbers) \
  X(Real, "real", Arithmetic, 1, None, .domain = Inexact) \
  X(Imag, "imag", Arithmetic, 1, None, .domain = Inexact) \
  X(Complex, "complex", Arithmetic, 2, None, .domain = Floats) \
  X(Rem, "rem", Function, 2, None, .domain = Numbers) \
  X(Sqrt, "sqrt", Function, 1, None, .domain = Inexact) \
  X(Rsqrt, "rsqrt", Function, 1, None, .domain = Inexact) \
  X(Cbrt, "cbrt", Function, 1, None, .domain = Inexact) \
  X(Exp, "exp", Function, 1, None, .domain = Inexact) \
  X(Expm1, "expm1", Function, 1, None, .domain = Inexact) \
  X(Log, "log", Function, 1, None, .domain = Inexact) \
  X(Log1p, "log1p", Function, 1, None, .domain = Inexact) \
  X(Tanh, "tanh", Function, 1, None, .domain = Inexact) \
  X(Sin, "sin", Function, 1, None, .domain = Inexact) \
  X(Cos, "cos", Function, 1, None, .domain = Inexact) \
  X(Tan, "tan", Function, 1, None, .domain = Inexact) \
  X(Erf, "erf", Function, 1, None, .domain = Floats) \
  X(Pow, "pow", Function, 2, None, .domain = Inexact) \
  X(Atan2, "atan2", Function, 2, None, .domain = Inexact) \
  X(Broadcast, "broadcast", View, 1, Broadcasting) \
  X(Transpose, "transpose", View, 1, Permutation) \
  X(Reshape, "reshape", View, 1, None) \
  X(Slice, "slice", View, 1, Slicing) \
  X(Reverse, "reverse", View, 1, Reversal) \
  X(Windows, "windows", View, 1, Windowing) \
  X(Pad, "pad", Movement, 2, Padding) \
  X(Concatenate, "concatenate", Movement, -1, Along) \
  X(DynamicSlice, "dynamic_slice", Movement, -1, None) \
  X(Gather, "gather", Movement, 2, Indexing) \
  X(ShortReduce, "short_reduce", Movement, 2, ReducedDims) \
  X(Update, "update", Anchor, -1, None, .anchor = Update, .in_place = true, .resident = true) \
  X(Scatter, "scatter", Anchor, -1, Indexing, .anchor = Scatter, .in_place = true, .resident = true) \
  X(BlockedScatter, "blocked_scatter", Anchor, 4, Indexing, .anchor = Scatter, .in_place = true) \
  X(Reduce, "reduce", Anchor, -1, ReducedDims, .anchor = Reduction, .resident = true) \
  X(Dot, "dot", Anchor, 2, Contraction, .anchor = Contraction, .resident = true) \
  X(RaggedDot, "ragged_dot", Anchor, 3, Contraction, .anchor = Contraction) \
  X(Attention, "attention", Anchor, -1, AttentionRoles, .anchor = Attention) \
  X(AttentionGradient, "attention_gradient", Anchor, -1, ScoreSums, .anchor = AttentionGradient) \
  X(Scan, "scan", Anchor, -1, Scanning, .anchor = Scan, .resident = true) \
  X(BitonicSort, "bitonic_sort", Anchor, -1, BitonicStage, .anchor = Sort) \
  X(Fourier, "fourier", Anchor, 3, None, .anchor = Fourier) \
  X(Convolution, "convolution", Composite, 2, ConvolutionPtr) \
  X(Sort, "sort", Composite, -1, Sorting) \
  X(LinearAlgebra, "linear_algebra", Composite, -1, Routine) \
  X(CustomCall, "custom_call", Composite, -1, Callee) \
  X(Lapack, "lapack", Call, -1, LapackCall, .anchor = Lapack) \
  X(Barrier, "barrier", Control, -1, Placement, .resident = true) \
  X(Resident, "resident", Control, -1, None, .anchor = Resident) \
  X(While, "while", Control, -1, Trips, .resident = true) \
  X(Case, "case", Control, -1, None, .resident = true) \
  X(Send, "send", Communication, -1, Channel, .has_effects = true) \
  X(Recv, "recv", Communication, -1, Channel, .has_effects = true) \
  X(Exchange, "exchange", Communication, 1, RoutingPtr) \
  X(Sized, "sized", Annotation, -1, SizedDims) \
  X(Rank, "rank", Annotation, 0, None) \
  X(Shard, "shard", Annotation, 1, ShardingPtr) \
  X(ShardGroup, "shard_group", Annotation, 1, ShardGroupId) \
  X(Local, "local", Annotation, 1, ShardingPtr) \
  X(Global, "global", Annotation, 1, ShardingPtr)
// clang-format on

enum class Opcode {
#define KERMES_ENUMERATOR(opcode, ...) opcode,
  KERMES_OPCODES(KERMES_ENUMERATOR)
#undef KERMES_ENUMERATOR
};

enum class OpKind {
  Source,         // Has no operands.
  Arithmetic,     // Element-wise, and a few instructions.
  Comparison,     // Element-wise, giving Bool.
  Function,       // Element-wise, and too expensive to compute twice.
  View,           // Reads its one operand at an index that depends on the result's index alone.
  Movement,       // Reads at several indices, or at one that depends on a condition or on data.
  Anchor,         // Needs a loop nest of its own.
  Composite,      // Stays whole until passes/expand_composites.h, which knows the target.
  Call,           // A library does it, on whole arrays in memory.
  Control,        // Runs regions, or orders other ops.
  Communication,  // With the host or with other devices.
  Annotation,     // Lasts only through import, or until partitioning.
};

// The loop nest that a kernel is built around. Each has a schedule for the host and one for GPUs.
// X(anchor, the name of its kernels)
// clang-format off
#define KERMES_ANCHORS(X) \
  X(Loop, "loop")               /* Element-wise work and movement; all results have one size. */ \
  X(Bundle, "bundle")           /* Small independent Loops, whose results may differ in size. */ \
  X(RowReduction, "rows")       /* Reduce ops over the same rows, and element-wise work. */ \
  X(Reduction, "reduction")     /* One Reduce over any dimensions, with an epilogue. */ \
  X(Contraction, "contraction") /* One Dot or RaggedDot, with an epilogue. */ \
  X(Attention, "attention")     /* One Attention, with an epilogue. */ \
  X(AttentionGradient, "attention_gradient") /* One AttentionGradient. */ \
  X(Scan, "scan")               /* One Scan, with an epilogue. */ \
  X(Sort, "sort")               /* One BitonicSort. */ \
  X(Fourier, "fourier")         /* One Fourier, with an epilogue. */ \
  X(Update, "update")           /* Updates in place, and Loops of their patches' size. */ \
  X(Scatter, "scatter")         /* One Scatter or BlockedScatter, in place. */ \
  X(Resident, "resident")       /* One Resident: see plan/resident.h. */ \
  X(Lapack, "lapack")           /* One Lapack op, on the host. It has no schedule, and no code. */
// clang-format on

enum class Anchor {
#define KERMES_ENUMERATOR(anchor, name) anchor,
  KERMES_ANCHORS(KERMES_ENUMERATOR)
#undef KERMES_ENUMERATOR
};

// The element types that an element-wise op takes.
enum class Domain { Any, Numbers, Floats, Inexact, Integers, Bits };

struct OpTraits {
  Domain domain = Domain::Any;
  Anchor anchor = Anchor::Loop;
  bool in_place = false;     // It overwrites its first operands: see targets_of.
  bool resident = false;     // It may run within a Resident, as all that fuse freely may.
  bool has_effects = false;  // See effects.h.
};

OpKind kind(Opcode opcode);
int arity(Opcode opcode);  // -1 if it varies.
const OpTraits& traits(Opcode opcode);

bool is_elementwise(Opcode opcode);
// Whether it only holds, moves or picks elements, and so may treat them as plain bits.
bool only_moves(Opcode opcode);
// Whether it is a step of the plan by itself, so that nothing fuses with it.
bool is_step(Opcode opcode);
bool may_be_resident(Opcode opcode);
bool accepts(Opcode opcode, ElementType type);

std::string to_string(Opcode opcode);
std::string to_string(Anchor anchor);

}  // namespace kermes::ir
