// Element-wise ops in the kernel IR. The functions that programs spend their time in are written
// out in maths/, so that they vectorise, fuse, and agree on every back end.
//
// They are right for NaN, infinities, signed zeros and denormals. Their errors in ulp, with or
// without a fused multiply-add, are below:
//
//                   F32   F64
//   pow, cbrt       1     1
//   exp, log        1.5   1.5
//   sin, cos        2.5   1
//   expm1, log1p    2     2
//   atan2           2     2
//   tan             2.5   2.5
//   tanh            3     3
//   erf             2     The library's
#pragma once

#include "kernel/builder.h"

namespace kermes::schedule {

// Any element-wise op but Convert and Bitcast.
kernel::Value element_op(kernel::Builder& b, ir::Opcode opcode, kernel::Values operands);

// e^x for an F32 that is not positive. It is cheaper than Exp, and 0 where that is tiny.
kernel::Value decay(kernel::Builder& b, kernel::Value x);

}  // namespace kermes::schedule
