#include "plan/bundles.h"

#include <algorithm>
#include <unordered_set>

namespace kermes::plan {

using namespace ir;

namespace {

constexpr int64_t kSmallSize = 1 << 19;  // About what a card gets through in a launch's time.
// A bundle's results are all live at once. They may take this much, or this share of the arguments.
constexpr int64_t kFreeBytes = 16 << 20, kShareOfArguments = 32;

// A bundle does not transpose through shared memory, nor take long runs of an odd length in
// vectors.
bool may_be_bundled(const Group& group) {
  auto reorders = [](const auto& entry) { return entry.second->opcode == Opcode::Transpose; };
  constexpr int64_t kLanes = 16;
  return group.anchor == Anchor::Loop &&
         (group.size <= kSmallSize ||
          (group.size % kLanes == 0 && std::ranges::none_of(group.ops, reorders)));
}

int64_t bytes_of(const Group& group) {
  int64_t bytes = 0;
  for (const Op* root : group.roots) bytes += root->type().bytes();
  return bytes;
}

}  // namespace

std::vector<Group> bundled(std::vector<Group> groups, const Region& region) {
  int64_t room = 0;
  for (Value parameter : region.parameters) room += parameter.type().bytes() / kShareOfArguments;
  room = std::max(room, kFreeBytes);
  std::unordered_set<const Op*> results;
  for (Value result : region.results) results.insert(storage_of(result).op);

  std::vector<Group> fewer;
  std::vector<int> home(region.ops.size(), -1);
  int open = -1;  // The last that may take more.
  for (Group& group : groups) {
    bool is_loop = may_be_bundled(group);
    // A result that moved up might overwrite a donated array that others still read.
    bool may_move =
        open + 1 == std::ssize(fewer) ||
        std::ranges::none_of(group.roots, [&](const Op* x) { return results.contains(x); });
    bool joins = is_loop && open >= 0 && may_move && has_room(group, fewer[open]) &&
                 bytes_of(group) + bytes_of(fewer[open]) <= room &&
                 std::ranges::all_of(group.reads, [&](const Cone::Read& read) {
                   return home[read.root.op->id] < open;
                 });
    for (const Op* root : group.roots)
      home[root->id] = joins ? open : static_cast<int>(fewer.size());
    if (joins) {
      fewer[open].anchor = Anchor::Bundle;
      absorb(fewer[open], std::move(group));
    } else {
      if (is_loop) open = static_cast<int>(fewer.size());
      fewer.push_back(std::move(group));
    }
  }
  return fewer;
}

}  // namespace kermes::plan
