// The core ops. Everything else that a program may hold is expanded into these on import.
// Where an op has a StableHLO namesake, it has that op's semantics, with XLA's choices where
// StableHLO leaves one: see docs/architecture.md.
#pragma once

#include <string>

#include "ir/type.h"

namespace kermes::ir {

// X(opcode, printed name, kind, operands or -1, element types that an element-wise op takes)
#define KERMES_OPCODES(X)                                      \
  X(Parameter, "parameter", Source, 0, Any)                    \
  X(Constant, "constant", Source, 0, Any)                      \
  X(Literal, "literal", Source, 0, Any)                        \
  X(Iota, "iota", Source, 0, Any)                              \
  X(Abs, "abs", Arithmetic, 1, Numbers)                        \
  X(Neg, "neg", Arithmetic, 1, Numbers)                        \
  X(Not, "not", Arithmetic, 1, Bits)                           \
  X(Popcount, "popcount", Arithmetic, 1, Integers)             \
  X(LeadingZeros, "leading_zeros", Arithmetic, 1, Integers)    \
  X(Floor, "floor", Arithmetic, 1, Floats)                     \
  X(Ceil, "ceil", Arithmetic, 1, Floats)                       \
  X(RoundEven, "round_even", Arithmetic, 1, Floats)            \
  X(RoundAway, "round_away", Arithmetic, 1, Floats)            \
  X(Add, "add", Arithmetic, 2, Numbers)                        \
  X(Sub, "sub", Arithmetic, 2, Numbers)                        \
  X(Mul, "mul", Arithmetic, 2, Numbers)                        \
  X(Div, "div", Arithmetic, 2, Numbers)                        \
  X(Min, "min", Arithmetic, 2, Numbers)                        \
  X(Max, "max", Arithmetic, 2, Numbers)                        \
  X(And, "and", Arithmetic, 2, Bits)                           \
  X(Or, "or", Arithmetic, 2, Bits)                             \
  X(Xor, "xor", Arithmetic, 2, Bits)                           \
  X(ShiftLeft, "shift_left", Arithmetic, 2, Integers)          \
  X(ShiftRight, "shift_right", Arithmetic, 2, Integers)        \
  X(ShiftRightSigned, "shift_signed", Arithmetic, 2, Integers) \
  X(Equal, "equal", Comparison, 2, Any)                        \
  X(NotEqual, "not_equal", Comparison, 2, Any)                 \
  X(Less, "less", Comparison, 2, Any)                          \
  X(LessEqual, "less_equal", Comparison, 2, Any)               \
  X(Select, "select", Arithmetic, 3, Any)                      \
  X(Convert, "convert", Arithmetic, 1, Any)                    \
  X(Bitcast, "bitcast", Arithmetic, 1, Numbers)                \
  X(Real, "real", Arithmetic, 1, Inexact)                      \
  X(Imag, "imag", Arithmetic, 1, Inexact)                      \
  X(Complex, "complex", Arithmetic, 2, Floats)                 \
  X(Rem, "rem", Function, 2, Numbers)                          \
  X(Sqrt, "sqrt", Function, 1, Inexact)                        \
  X(Rsqrt, "rsqrt", Function, 1, Inexact)                      \
  X(Cbrt, "cbrt", Function, 1, Inexact)                        \
  X(Exp, "exp", Function, 1, Inexact)                          \
  X(Expm1, "expm1", Function, 1, Inexact)                      \
  X(Log, "log", Function, 1, Inexact)                          \
  X(Log1p, "log1p", Function, 1, Inexact)                      \
  X(Tanh, "tanh", Function, 1, Inexact)                        \
  X(Sin, "sin", Function, 1, Inexact)                          \
  X(Cos, "cos", Function, 1, Inexact)                          \
  X(Tan, "tan", Function, 1, Inexact)                          \
  X(Erf, "erf", Function, 1, Floats)                           \
  X(Pow, "pow", Function, 2, Inexact)                          \
  X(Atan2, "atan2", Function, 2, Inexact)                      \
  X(Broadcast, "broadcast", View, 1, Any)                      \
  X(Transpose, "transpose", View, 1, Any)                      \
  X(Reshape, "reshape", View, 1, Any)                          \
  X(Slice, "slice", View, 1, Any)                              \
  X(Reverse, "reverse", View, 1, Any)                          \
  X(Windows, "windows", View, 1, Any)                          \
  X(Pad, "pad", Movement, 2, Any)                              \
  X(Concatenate, "concatenate", Movement, -1, Any)             \
  X(DynamicSlice, "dynamic_slice", Movement, -1, Any)          \
  X(Gather, "gather", Movement, 2, Any)                        \
  X(Update, "update", Anchor, -1, Any)                         \
  X(Scatter, "scatter", Anchor, -1, Any)                       \
  X(BlockedScatter, "blocked_scatter", Anchor, 4, Any)         \
  X(Reduce, "reduce", Anchor, -1, Any)                         \
  X(Dot, "dot", Anchor, 2, Any)                                \
  X(Attention, "attention", Anchor, -1, Any)                   \
  X(Scan, "scan", Anchor, -1, Any)                             \
  X(Sort, "sort", Anchor, -1, Any)                             \
  X(Fourier, "fourier", Anchor, 3, Any)                        \
  X(Barrier, "barrier", Control, -1, Any)                      \
  X(Send, "send", Control, -1, Any)                            \
  X(Recv, "recv", Control, -1, Any)                            \
  X(Exchange, "exchange", Control, 1, Any)                     \
  X(Rank, "rank", Control, 0, Any)                             \
  X(Shard, "shard", Control, 1, Any)                           \
  X(Local, "local", Control, 1, Any)                           \
  X(Global, "global", Control, 1, Any)                         \
  X(Resident, "each", Control, -1, Any)                        \
  X(While, "while", Control, -1, Any)                          \
  X(Case, "case", Control, -1, Any)

enum class Opcode {
#define KERMES_ENUMERATOR(opcode, name, kind, arity, domain) opcode,
  KERMES_OPCODES(KERMES_ENUMERATOR)
#undef KERMES_ENUMERATOR
};

enum class OpKind {
  Source,      // Has no operands.
  Arithmetic,  // Element-wise, and a few instructions.
  Comparison,  // Element-wise, giving Bool.
  Function,    // Element-wise, and expensive enough not to compute twice.
  View,        // Reads its one operand at an index that depends on the result's index alone.
  Movement,    // Reads at an index that also depends on a condition or on data.
  Anchor,      // Needs a loop nest of its own.
  Control,
};

OpKind kind(Opcode opcode);
int arity(Opcode opcode);  // -1 if it varies.
bool is_elementwise(Opcode opcode);
bool accepts(Opcode opcode, ElementType type);
std::string to_string(Opcode opcode);

}  // namespace kermes::ir
