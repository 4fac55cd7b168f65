// The second half of fusion: roots that can share a loop nest are put in one kernel.
#pragma once

#include <map>

#include "plan/barriers.h"
#include "plan/roots.h"

namespace kermes::plan {

// Roots that will be one task.
struct Group {
  std::optional<ir::Anchor> anchor;  // None for control flow.
  int64_t size = 0;  // Of its results or patches; for RowReduction, of all its rows together.
  int64_t row_length = 0;
  std::vector<const ir::Op*> roots;
  std::map<int, const ir::Op*> ops;  // By id: the roots, and all that is inlined in them.
  std::vector<Cone::Read> reads;     // Of other groups' roots.
  int64_t code_size = 0;
  std::unordered_map<const ir::Op*, int> passes;  // The passes over a row that each root needs.
};

// Whether a root needs no task, because its bytes are known.
bool is_preloaded(const ir::Op& op);

// In an order that they can run in.
std::vector<Group> make_groups(const Unbarred& program, const Options& options);

// Whether one kernel's code and arguments would stay within bounds.
bool has_room(const Group& candidate, const Group& owner);
void absorb(Group& owner, Group candidate);

}  // namespace kermes::plan
