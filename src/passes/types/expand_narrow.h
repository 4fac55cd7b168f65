// Kernels know no integer below 8 bits and no float below 16. Such a value becomes a u8 that holds
// its bits, which is also how the host stores it. It moves as a byte; for arithmetic it is widened
// to i8, u8 or f32, and the result is wrapped or rounded at once.
//
// The exception is a float that the device multiplies as it is: the bytes are cast back to it just
// before a Dot, and kernels carry it without computing with it.
#pragma once

#include "ir/op.h"

namespace kermes::passes {

ir::RegionPtr expand_narrow(const ir::Region& main, const std::vector<ir::ElementType>& dot_types);

}  // namespace kermes::passes
