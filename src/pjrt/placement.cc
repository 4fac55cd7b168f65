#include "pjrt/placement.h"

#include "import/import.h"
#include "pjrt/memory.h"
#include "pjrt/types.h"

namespace kermes::pjrt {
namespace {

std::vector<Placement> place(std::span<const ir::Type> types,
                             std::vector<import::Placement> asked) {
  require_array_types(types);
  asked.resize(types.size());
  std::vector<Placement> placements;
  for (size_t i = 0; const auto& [kind, layout] : asked) {
    placements.push_back(
        {kind.empty() ? 0 : find_memory_kind(kind), read_layout(types[i++], layout)});
  }
  return placements;
}

}  // namespace

Placements::Placements(const runtime::Executable& program, const Recipe& recipe) {
  import::Placements asked = import::read_placements(recipe.program);
  parameters = place(program.parameter_types(), std::move(asked.parameters));
  results = place(program.result_types(), std::move(asked.results));
}

PlacementLists::PlacementLists(std::span<const ir::Type> types,
                               std::span<const Placement> placements) {
  owned_layouts.reserve(types.size());
  for (size_t i = 0; const auto& [memory, layout] : placements) {
    memory_kinds.push_back(kMemoryKinds[memory].data());
    memory_kind_sizes.push_back(kMemoryKinds[memory].size());
    layouts.push_back(&owned_layouts.emplace_back(layout_or_default(layout, types[i++].rank())));
  }
}

}  // namespace kermes::pjrt
