#include "compiler/explanation.h"

#include <map>

#include "cost/counts.h"
#include "cost/reuse.h"
#include "cost/work.h"
#include "plan/guards.h"
#include "schedule/analysis.h"
#include "schedule/schedule.h"

namespace kermes::compiler {
namespace {

// No loop that takes more trips will run to its end, and counts of them would overflow.
constexpr int64_t kMostTrips = int64_t{1} << 40;

int64_t counted_down_trips(const plan::Fusion& resident) {
  for (const auto& op : schedule::anchor_of(resident).regions[0]->ops) {
    if (op->opcode == ir::Opcode::While && !op->get<ir::Trips>().count)
      return cost::known_trips(*op).value_or(1);
  }
  return 1;
}

struct Tally {
  void walk(const plan::Steps& steps, int64_t times) {
    for (const auto& [action] : steps) {
      if (const auto* launch = std::get_if<plan::Launch>(&action)) {
        launches[launch->fusion] += times;
        // Each trip of a loop moves its own part of a stack.
        for (plan::BufferId id : launch->arguments) {
          if (plan.buffers[id].kind == plan::Buffer::Kind::Offloaded)
            host_bytes[launch->fusion] += static_cast<double>(plan.buffers[id].bytes);
        }
      } else if (const auto* copy = std::get_if<plan::Copy>(&action)) {
        copies[plan.buffers[copy->from].bytes] += times;
      } else if (const auto* loop = std::get_if<plan::While>(&action)) {
        depends_on_data |= !loop->trip_count;
        if (!loop->trip_count) walk(loop->condition, times);
        int64_t trips = loop->trip_count.value_or(1), most = kMostTrips / std::max(times, 1L);
        is_endless |= trips > most;
        walk(loop->body, times * std::min(trips, most));
      } else if (const auto* choice = std::get_if<plan::Case>(&action)) {
        depends_on_data = true;
        for (const plan::Steps& branch : choice->branches) walk(branch, times);
      } else {
        communicates = true;
      }
    }
  }

  const plan::Plan& plan;
  std::map<int, int64_t> launches;    // By fusion.
  std::map<int, double> host_bytes;   // The same, over all its launches.
  std::map<int64_t, int64_t> copies;  // By size.
  bool depends_on_data = false, communicates = false, is_endless = false;
};

}  // namespace

Explanation explain(const plan::Plan& plan, const kernel::Gpu* gpu) {
  Tally tally{plan};
  tally.walk(plan.steps, 1);
  Explanation all{.depends_on_data = tally.depends_on_data,
                  .communicates = tally.communicates,
                  .is_endless = tally.is_endless};
  std::vector<double> bytes_moved;
  for (const plan::Fusion& fusion : plan.fusions) bytes_moved.push_back(cost::count_bytes(fusion));
  std::vector<double> cached;
  if (gpu) cached = cost::cached_shares(plan, bytes_moved, *gpu);
  for (auto [index, launches] : tally.launches) {
    const plan::Fusion& fusion = plan.fusions[index];
    all.depends_on_data |= plan::guard_of(fusion).has_value();
    Item& item = all.items.emplace_back(index, launches, cost::count_flops(*fusion.body),
                                        bytes_moved[index]);
    if (!gpu) continue;
    kernel::Kernel kernel = schedule::for_gpu(fusion, *gpu);
    item.work = cost::count_work(kernel, *gpu,
                                 fusion.anchor == plan::Anchor::Resident
                                     ? counted_down_trips(fusion)
                                     : cost::guess_trips(kernel, *gpu, item.flops));
    item.work->host_bytes = std::min(tally.host_bytes[index] / std::max(launches, 1L), item.bytes);
    item.work->cached_bytes = cached[index] * item.bytes;
  }
  for (auto [bytes, launches] : tally.copies) {
    Item& item = all.items.emplace_back(std::nullopt, launches, 0, 2.0 * bytes);
    // As a rule, a copy's source has just been written.
    if (gpu) item.work = {.cached_bytes = cost::stays_cached(item.bytes, *gpu) ? item.bytes : 0};
  }
  if (gpu) all.seconds = 0;
  for (Item& item : all.items) {
    all.launches += item.launches;
    all.flops += item.launches * item.flops;
    all.bytes += item.launches * item.bytes;
    if (!item.work) continue;
    item.work->memory_bytes = item.bytes;
    item.estimate = cost::estimate(*item.work, *gpu);
    all.seconds = all.seconds.value_or(0) + item.launches * item.estimate->seconds();
  }
  return all;
}

}  // namespace kermes::compiler
