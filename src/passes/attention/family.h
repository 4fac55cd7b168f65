// One softmax's scores, and every op that reads them. They need not be stored if each of those
// either passes them on, element by element, or sums them in a way that a kernel can.
#pragma once

#include "passes/attention/gradient_pattern.h"

namespace kermes::passes {

struct Family {
  std::vector<AttentionPattern> forward;  // The first supplies the softmax's statistics.
  struct Sum {
    const ir::Op* op;
    int side;
    GradientPattern pattern;
  };
  std::vector<Sum> sums;
};

std::vector<Family> find_families(const ir::Region& region, const Graph& graph);

}  // namespace kermes::passes
