// The passes between import and planning, in order.
#pragma once

#include <functional>
#include <string_view>

#include "ir/problem_sizes.h"
#include "ir/scan.h"

namespace kermes::passes {

struct Options {
  // How many results a reduction or contraction needs before it fills the device. Longer sums
  // with fewer results are split in two stages.
  int64_t parallel_results = 1;
  // The operands that the device's matrix instructions take. Narrow floats among them stay narrow.
  std::vector<ir::ElementType> dot_types;
  // How much of a row one workgroup or thread sorts at a time. At most ir::kMaxSortBytes.
  int64_t sort_block_bytes = ir::kMaxSortBytes;
  // Whether a launch costs so much that factorisations should take their steps in larger blocks.
  bool launches_are_costly = false;
  // Whether the device can call LAPACK. Only a program that needs it asks, since that loads it.
  std::function<bool()> has_lapack;
  // Whether a Scatter's updates are atomics, which wait for each other where they meet.
  bool scatters_contend = false;
  // Whether no two updates of a Scatter may meet where their order would show.
  bool orders_scatters = false;
  // A card's cost model: the seconds that a product would take, with its depth cut into `parts`
  // that another kernel then adds.
  std::function<double(const ir::ProductSizes&, int64_t parts)> product_seconds;
  // Whether a card's workgroup can hold an attention. Unset for the host, which holds any.
  std::function<ir::Fit(const ir::AttentionSizes&)> attention_fit;
  // Called after each pass, if set.
  std::function<void(std::string_view pass, const ir::Program&)> observe;
};

// The parameters and results keep their bytes, in element types that kernels know.
ir::Program optimize(ir::Program program, const Options& options);

}  // namespace kermes::passes
