// Where a program wants its parameters and results, and in which layout.
#pragma once

#include "pjrt/layout.h"
#include "pjrt/serialization.h"
#include "runtime/executor/executable.h"

namespace kermes::pjrt {

struct Placement {
  int memory = 0;  // A position in kMemoryKinds.
  LayoutPtr layout;
};

struct Placements {
  // Throws Unimplemented if the C API cannot pass some array.
  Placements(const runtime::Executable& program, const Recipe& recipe);
  Placements() = default;

  std::vector<Placement> parameters, results;
};

// The same, in the arrays that the C API lends out.
struct PlacementLists {
  PlacementLists(std::span<const ir::Type> types, std::span<const Placement> placements);
  PlacementLists(const PlacementLists&) = delete;

  std::vector<const char*> memory_kinds;
  std::vector<size_t> memory_kind_sizes;
  std::vector<Layout> owned_layouts;
  std::vector<Layout*> layouts;
};

}  // namespace kermes::pjrt
