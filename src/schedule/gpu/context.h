// A fusion whose kernel is being written, on its own or within a Resident.
#pragma once

#include "schedule/analysis.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/tile/panel.h"

namespace kermes::schedule::gpu {

// The loops of one fusion, being written.
struct Context {
  Context(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments,
          const kernel::Gpu& gpu, std::optional<Index> resident_thread = std::nullopt);

  // The lanes of a thread's vectors along an axis. They divide it, so that none is ragged.
  int lanes_along(const Probe::Axis& axis) const;

  const plan::Fusion& fusion;
  const kernel::Gpu& gpu;
  kernel::Builder& b;
  Elements elements;
  int max_elements;  // How many a thread may work on at once, in straight-line code.
  int max_lanes;
  // Within a Resident, the one workgroup that is already running does all the groups' work in turn.
  std::optional<Index> resident_thread;
  int group_threads;  // The usual size of a workgroup, or that one's.
};

// As launch_groups, or its equivalent within a Resident. There, a body with barriers needs all
// group_threads.
void for_groups(Context& c, int64_t count, int threads, const GroupBody& body);

// One thread for each of `count` items.
void for_threads(Context& c, int64_t count, const Body& body);

// A value of the fusion as an operand of a tile's product.
Panel::Operand fused_operand(Context& c, ir::Value value, const OperandShape& shape,
                             std::function<Indices(const Index& outer, const Index& k)> indices);

}  // namespace kermes::schedule::gpu
