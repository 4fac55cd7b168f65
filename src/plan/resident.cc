#include "plan/resident.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "ir/grid.h"
#include "ir/resident.h"
#include "support/arithmetic.h"

namespace kermes::plan {
namespace {

// Half of a GPU's shared memory, or a core's L1 cache.
constexpr int64_t kLocalBytes = 32 << 10;
constexpr int64_t kVectorBytes = 16;
// These bound the workspaces of a grid, which may have millions of items. The most groups fill any
// card, and the fewest keep a host's cores busy however large their blocks are.
constexpr int64_t kMostSpillingGroups = 2048, kFewestSpillingGroups = 16;
constexpr int64_t kSpilledBytes = 256 << 20;

ir::Program body_of(const ir::Op& resident) {
  ir::Program body{.main = resident.regions[0]};
  size_t in_place = is_grid(resident) ? resident.types.size() : targets_of(resident);
  for (int i = 0; i < static_cast<int>(in_place); ++i) body.donations.push_back({i, i});
  return body;
}

void add_to_area(std::vector<ResidentPlan::SaveArea>& areas, BufferId id, const ir::Type& type) {
  auto area = std::ranges::find(areas, type.element, [](auto& one) { return one.type.element; });
  if (area == areas.end()) area = areas.insert(area, {{type.element, {0}}});
  int64_t& size = area->type.dims[0];
  int64_t alignment = std::min<int64_t>(std::bit_ceil<uint64_t>(type.bytes()), kVectorBytes);
  size = round_up(size, alignment / byte_size(type.element));
  area->offsets.emplace_back(id, size);
  size += type.size();
}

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
    : count(items_of(resident)),
      operands(resident.operands.size()),
      plan(make_plan(body_of(resident))),
      groups(count) {
  if (!is_batched(resident)) pauses = find_pauses(plan.steps);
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
  auto room_for = [&](BufferId id) {
    return round_up(plan.buffers[id].bytes, is_batched(resident) ? 1 : kVectorBytes);
  };
  auto is_transferred = [&](BufferId id) {
    return std::ranges::any_of(pauses, [&](auto& at) { return at && owners[at->buffer] == id; });
  };
  for (BufferId id : own) {
    total += room_for(id);
    if (total > kLocalBytes || is_transferred(id)) {
      spilled.push_back(id);
    } else if (can_pause() && plan.buffers[id].kind == Buffer::Kind::Temporary) {
      add_to_area(save_areas, id, plan.buffers[id].flat_type());
    }
  }
  if (is_grid(resident)) {
    concurrency = concurrency_of(plan);
    int64_t bytes = 0;
    for (BufferId id : spilled) bytes += plan.buffers[id].bytes;
    if (bytes > 0) {
      int64_t most = std::clamp(kSpilledBytes / bytes, kFewestSpillingGroups, kMostSpillingGroups);
      groups = ceil_div(count, ceil_div(count, most));
    }
    if (concurrency == Concurrency::None) groups = 1;
  }
  // A result that a loop builds up stays in the group's own memory until the end, if there is room.
  for (BufferId& result : plan.results) {
    Buffer buffer = plan.buffers[result];
    if (buffer.kind != Buffer::Kind::Result || total + room_for(result) > kLocalBytes ||
        is_transferred(result) || !is_used_in_a_loop(plan.steps, result)) {
      continue;
    }
    total += room_for(result);
    if (can_pause()) add_to_area(save_areas, result, buffer.flat_type());
    plan.buffers[result].kind = Buffer::Kind::Temporary;
    BufferId copy = owners.emplace_back(std::ssize(plan.buffers));
    plan.buffers.push_back(buffer);
    plan.steps.push_back({Copy{std::exchange(result, copy), copy}});
  }
}

std::vector<ir::Type> ResidentPlan::workspaces() const {
  std::vector<ir::Type> types;
  for (BufferId id : spilled) types.emplace_back(plan.buffers[id].flat_type()).dims[0] *= groups;
  for (const SaveArea& area : save_areas) types.push_back(area.type);
  if (can_pause()) types.insert(types.end(), {{ir::ElementType::I32}, {ir::ElementType::Bool}});
  return types;
}

size_t ResidentPlan::argument_of(BufferId id) const {
  if (plan.buffers[id].kind == Buffer::Kind::Argument) return plan.buffers[id].parameter;
  std::vector<BufferId> rest = ir::joined(plan.results, spilled);
  return operands + (std::ranges::find(rest, owners[id]) - rest.begin());
}

std::vector<std::optional<HostTransfer>> find_pauses(std::span<const Step> steps) {
  std::vector<std::optional<HostTransfer>> pauses;
  auto add = [&](const Steps& inner) { pauses = ir::joined(pauses, find_pauses(inner)); };
  for (const auto& [action] : steps) {
    if (const auto* transfer = std::get_if<HostTransfer>(&action)) {
      pauses.emplace_back(*transfer);
    } else if (const auto* loop = std::get_if<While>(&action)) {
      if (!loop->trip_count) pauses.emplace_back();
      add(loop->condition);
      add(loop->body);
    } else if (const auto* choice = std::get_if<Case>(&action)) {
      std::ranges::for_each(choice->branches, add);
    }
  }
  return pauses;
}

}  // namespace kermes::plan
