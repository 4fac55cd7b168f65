// Element-wise ops in the kernel IR. The F32 functions that programs spend their time in are
// written out here, so that they vectorise, fuse, and agree on every back end.
//
// They are right for NaN, infinities, signed zeros and denormals. Their errors, with or without a
// fused multiply-add, are below:
//
//   exp, log            1.5 ulp
//   expm1, log1p, erf   2
//   sin, cos            2.5
//   tanh                3
#pragma once

#include "kernel/builder.h"

namespace kermes::schedule {

// Any element-wise op but Convert and Bitcast.
kernel::Value element_op(kernel::Builder& b, ir::Opcode opcode, kernel::Values operands);

// e^x for an F32 that is not positive. It is cheaper than Exp, and 0 where that is tiny.
kernel::Value decay(kernel::Builder& b, kernel::Value x);

}  // namespace kermes::schedule
