// The body of a Resident has a plan of its own, whose steps all run inside one kernel.
//
// The kernel of a single Resident may pause: for a transfer, or before a trip of a loop with no
// count, once it has run for long enough. It then saves its local memory, and leaves the number of
// that point in an argument. Launched again with the same arguments, it goes on from there. So no
// launch is long, and the runtime can interrupt the work or time it out.
#pragma once

#include <span>

#include "plan/grid.h"

namespace kermes::plan {

struct ResidentPlan {
  // Where a pause keeps the local temporaries of one element type.
  struct SaveArea {
    ir::Type type;
    std::vector<std::pair<BufferId, int64_t>> offsets;  // In elements.
  };

  explicit ResidentPlan(const ir::Op& resident);

  bool can_pause() const { return !pauses.empty(); }
  // The kernel's further arguments: one for each spilled buffer, and if it can pause, one for each
  // save area, an I32 for the point, which is 0 at the start, and a Bool that says if it has
  // paused.
  std::vector<ir::Type> workspaces() const;
  // Where a buffer that is transferred is, among the operands, all the results and the workspaces.
  size_t argument_of(BufferId id) const;

  int64_t count;  // How many times the body runs.
  size_t operands;
  Plan plan;
  Concurrency concurrency = Concurrency::Any;
  int64_t groups;  // That share out the items, in runs. Only a grid has fewer than `count`.
  // For each buffer, the one whose array it uses: itself, or an earlier temporary.
  std::vector<BufferId> owners;
  // The temporaries and constants that are too large for a group's own memory, or that the host
  // must reach. Each has `groups` times its size.
  std::vector<BufferId> spilled;
  // From point 1 on, in the order that they are written. A loop's is ahead of those within it.
  std::vector<std::optional<HostTransfer>> pauses;
  std::vector<SaveArea> save_areas;  // Only if it can pause.
};

// The points in these steps at which a single Resident may pause.
std::vector<std::optional<HostTransfer>> find_pauses(std::span<const Step> steps);

}  // namespace kermes::plan
