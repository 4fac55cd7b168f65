#include "plan/resident.h"

#include <algorithm>
#include <map>
#include <utility>

namespace kermes::plan {
namespace {

// Half of a GPU's shared memory, or a core's L1 cache.
constexpr int64_t kLocalBytes = 32 << 10;

bool is_used_in_a_loop(const Steps& steps, BufferId id, bool is_in_a_loop = false) {
  return std::ranges::any_of(steps, [&](const Step& step) {
    if (const auto* loop = std::get_if<While>(&step.action))
      return is_used_in_a_loop(loop->body, id, true);
    const auto* launch = std::get_if<Launch>(&step.action);
    return is_in_a_loop && launch && std::ranges::count(launch->arguments, id) > 0;
  });
}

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
  int64_t total = 0;
  for (BufferId id : own) {
    total += plan.buffers[id].bytes;
    if (total > kLocalBytes) spilled.push_back(id);
  }
  // A result that a loop builds up stays in the group's own memory until the end, if there is room.
  for (BufferId& result : plan.results) {
    Buffer buffer = plan.buffers[result];
    if (total + buffer.bytes > kLocalBytes || !is_used_in_a_loop(plan.steps, result)) continue;
    total += buffer.bytes;
    plan.buffers[result].kind = Buffer::Kind::Temporary;
    BufferId copy = owners.emplace_back(std::ssize(plan.buffers));
    plan.buffers.push_back(buffer);
    plan.steps.push_back({Copy{std::exchange(result, copy), copy}});
  }
}

}  // namespace kermes::plan
