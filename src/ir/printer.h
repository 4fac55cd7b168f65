// The IR as text. Two regions without literals that print alike compute alike.
#pragma once

#include "ir/op.h"

namespace kermes::ir {

std::string to_string(const Region& region);
std::string to_string(const Program& program);  // With source locations.

}  // namespace kermes::ir
