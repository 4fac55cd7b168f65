#include "import/seed.h"

#include <algorithm>

namespace kermes::import {

bool needs_seed(const tree::Op& op) {
  return op.name == "rng" || std::ranges::any_of(op.regions, [](const tree::Block& block) {
           return std::ranges::any_of(block.ops, needs_seed);
         });
}

// A step of Steele, Lea and Flood's SplitMix64.
ir::Term next_seed(ir::Term seed) {
  ir::Term x = seed + 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace kermes::import
