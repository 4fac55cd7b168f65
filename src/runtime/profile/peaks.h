// The most that a card could do, by its vendor's figures. It may not hold its highest clock.
#pragma once

#include <optional>

#include "ir/type.h"
#include "kernel/hardware.h"
#include "runtime/ratings.h"

namespace kermes::runtime {

// Of dense matrix products with operands of this type, for each second. A multiply-add is two.
std::optional<double> peak_operations(const kernel::Gpu& gpu, const Ratings& ratings,
                                      ir::ElementType operand);

std::optional<double> peak_bytes_per_second(const kernel::Gpu& gpu, const Ratings& ratings);

}  // namespace kermes::runtime
