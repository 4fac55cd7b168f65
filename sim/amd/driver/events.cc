#include "driver/events.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <span>
#include <vector>

#include "driver/pages.h"

namespace kermes::sim {
namespace {

// Signal events are numbered by their slot in ROCr's event page, the others from here.
constexpr uint32_t kFirstOtherEvent = 1 << 30;
constexpr uint32_t kWaitForever = ~0u;

// Since interface 1.14 a signal event's data starts with the age that the waiter last saw, which
// lets several threads sleep on one event. The header here is older.
uint64_t last_age(const kfd_event_data& data) {
  uint64_t age = 0;
  std::memcpy(&age, &data, sizeof age);
  return age;
}

}  // namespace

struct Events::Waiter {
  std::vector<bool> activated;
  bool lost_an_event = false;
  std::condition_variable wake;
};

void Events::create(kfd_ioctl_create_event_args& request) {
  const std::lock_guard lock(mutex_);
  const bool has_slot =
      request.event_type == KFD_IOC_EVENT_SIGNAL || request.event_type == KFD_IOC_EVENT_DEBUG_EVENT;
  uint32_t id = has_slot ? 1 : kFirstOtherEvent;
  for (auto it = events_.lower_bound(id); it != events_.end() && it->first == id; ++it) ++id;
  if (has_slot && id >= KFD_SIGNAL_EVENT_LIMIT) throw_errno(ENOSPC);
  events_[id] = {.type = request.event_type, .auto_reset = request.auto_reset != 0};
  request.event_id = request.event_trigger_data = id;
  request.event_slot_index = has_slot ? id : 0;
  // ROCr has allocated the page itself, and only asks whether this is zero.
  request.event_page_offset = has_slot ? kPageBytes : 0;
}

void Events::destroy(uint32_t id) {
  const std::lock_guard lock(mutex_);
  for (const auto& [waiter, place] : find(id).waiters) {
    waiter->lost_an_event = true;
    waiter->wake.notify_one();
  }
  events_.erase(id);
}

void Events::set(uint32_t id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = events_.find(id); found != events_.end()) activate(found->second);
}

void Events::reset(uint32_t id) {
  const std::lock_guard lock(mutex_);
  find(id).signalled = false;
}

void Events::wait(kfd_ioctl_wait_events_args& request) {
  const std::span list(reinterpret_cast<kfd_event_data*>(request.events_ptr), request.num_events);
  std::unique_lock lock(mutex_);
  for (const kfd_event_data& data : list) find(data.event_id);

  Waiter waiter;
  for (const kfd_event_data& data : list) {
    Event& event = find(data.event_id);
    const bool aged =
        event.type == KFD_IOC_EVENT_SIGNAL && last_age(data) != 0 && last_age(data) != event.age;
    event.waiters.emplace(&waiter, waiter.activated.size());
    waiter.activated.push_back(event.signalled || aged);
    if (event.auto_reset) event.signalled = false;
  }

  const auto finished = [&] {
    const size_t count = std::ranges::count(waiter.activated, true);
    return waiter.lost_an_event || count >= (request.wait_for_all ? list.size() : 1);
  };
  if (request.timeout == kWaitForever) {
    waiter.wake.wait(lock, finished);
  } else {
    waiter.wake.wait_for(lock, std::chrono::milliseconds(request.timeout), finished);
  }

  for (size_t i = 0; i < list.size(); ++i) {
    const auto found = events_.find(list[i].event_id);
    if (found == events_.end()) continue;
    Event& event = found->second;
    event.waiters.erase(&waiter);
    if (!waiter.activated[i]) continue;
    if (event.type == KFD_IOC_EVENT_MEMORY) list[i].memory_exception_data = event.fault;
    if (event.type == KFD_IOC_EVENT_HW_EXCEPTION) list[i].hw_exception_data = event.reset;
    if (event.type == KFD_IOC_EVENT_SIGNAL && last_age(list[i]) != 0) {
      std::memcpy(&list[i], &event.age, sizeof event.age);
    }
  }
  if (waiter.lost_an_event) throw_errno(EIO);
  request.wait_result = finished() ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
}

void Events::report_page_fault(uint32_t gpu_id, uint64_t address) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, event] : events_) {
    if (event.type != KFD_IOC_EVENT_MEMORY) continue;
    event.fault = {.failure = {.NotPresent = 1}, .va = address & -kPageBytes, .gpu_id = gpu_id};
    activate(event);
  }
}

void Events::report_reset(uint32_t gpu_id) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, event] : events_) {
    if (event.type != KFD_IOC_EVENT_HW_EXCEPTION) continue;
    event.reset = {.reset_cause = KFD_HW_EXCEPTION_GPU_HANG, .memory_lost = 1, .gpu_id = gpu_id};
    activate(event);
  }
}

Events::Event& Events::find(uint32_t id) {
  const auto found = events_.find(id);
  if (found == events_.end()) throw_errno(EINVAL);
  return found->second;
}

void Events::activate(Event& event) {
  event.signalled = !event.auto_reset || event.waiters.empty();
  ++event.age;
  for (const auto& [waiter, place] : event.waiters) {
    waiter->activated[place] = true;
    waiter->wake.notify_one();
  }
}

}  // namespace kermes::sim
