#include "plan/resident.h"

#include <algorithm>
#include <map>

namespace kermes::plan {
namespace {

// Half of a GPU's shared memory, or a core's L1 cache.
constexpr int64_t kLocalBytes = 32 << 10;

}  // namespace

ResidentPlan::ResidentPlan(const ir::Op& resident)
    : count(resident.operands[0].dims()[0]), plan(make_plan({.main = resident.regions[0]})) {
  std::vector<BufferId> own;
  std::map<std::tuple<int64_t, int64_t, ir::ElementType>, BufferId> by_place;
  for (BufferId id = 0; const Buffer& buffer : plan.buffers) {
    bool is_temporary = buffer.kind == Buffer::Kind::Temporary;
    // The plan gives two temporaries one place only if their lives do not overlap.
    std::tuple place(buffer.offset, buffer.bytes, buffer.element);
    owners.push_back(is_temporary ? by_place.try_emplace(place, id).first->second : id);
    if (owners[id] == id && (is_temporary || buffer.kind == Buffer::Kind::Constant))
      own.push_back(id);
    ++id;
  }
  std::ranges::stable_sort(own, {}, [&](BufferId id) { return plan.buffers[id].bytes; });
  for (int64_t total = 0; BufferId id : own) {
    total += plan.buffers[id].bytes;
    if (total > kLocalBytes) spilled.push_back(id);
  }
}

}  // namespace kermes::plan
