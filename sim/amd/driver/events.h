// The kernel driver's events, on which ROCr sleeps until a signal changes. Thread-safe.
#pragma once

#include <linux/kfd_ioctl.h>

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>

namespace kermes::sim {

// A wrong request throws std::system_error with the kernel's errno.
class Events {
 public:
  void create(kfd_ioctl_create_event_args& request);
  void destroy(uint32_t id);
  // Does nothing if there is no such event, like an interrupt that comes too late.
  void set(uint32_t id);
  void reset(uint32_t id);
  void wait(kfd_ioctl_wait_events_args& request);

  void report_page_fault(uint32_t gpu_id, uint64_t address);
  void report_reset(uint32_t gpu_id);

 private:
  struct Waiter;
  struct Event {
    uint32_t type = 0;
    bool auto_reset = false;
    bool signalled = false;
    uint64_t age = 1;                   // grows each time the event is set
    std::map<Waiter*, size_t> waiters;  // to the event's place in the waiter's list
    kfd_hsa_memory_exception_data fault = {};
    kfd_hsa_hw_exception_data reset = {};
  };

  Event& find(uint32_t id);
  static void activate(Event& event);

  std::mutex mutex_;
  std::map<uint32_t, Event> events_;
};

}  // namespace kermes::sim
