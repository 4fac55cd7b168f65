// A user-mode queue: a ring in the application's memory, and the thread that serves it.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "driver/fault.h"
#include "driver/process.h"

namespace kermes::sim {

// What a doorbell holds until it is rung.
inline constexpr uint64_t kDoorbellIdle = ~uint64_t{0};

// A queue's memory, at addresses that the simulator can use.
struct Ring {
  size_t gpu;
  uint64_t address;  // as the GPU sees it
  uint64_t size;
  std::byte* bytes;
  uint64_t read_index_address;
  std::atomic_ref<uint64_t> read_index;
  std::atomic_ref<uint64_t> write_index;
  std::atomic_ref<uint64_t> doorbell;
  uint64_t save_area;  // 0 for a copy engine's queue
};

class Queue {
 public:
  Queue(Process& process, const Ring& ring);
  virtual ~Queue() = default;

  void start();
  // Abandons the work in progress. Must come between start and destruction.
  void stop();

 protected:
  // Does the next piece of work, if there is one. This and all below run on the queue's thread.
  virtual bool advance() = 0;
  // Tells ROCr of a fault, after which the queue does nothing more.
  virtual void deliver(const QueueFault& fault);
  virtual bool has_kernels_left() { return false; }
  // An Order::Filled, and so the one that runs on other threads too.
  virtual uint64_t filled(uint64_t from) = 0;

  // The write index when the doorbell was last rung.
  uint64_t submitted();
  void wait_until(const std::function<bool()>& condition);
  // Ends the lease, and throws if `user` lost memory or the queue was stopped meanwhile.
  void end_lease(const std::string& user);
  // Before each of the application's kernels. Returns whether the kernel is to run, and does not
  // return if `--set fault` stops the queue at this one.
  bool survives_injection(const std::string& kernel);

  template <typename T>
  T& at(uint64_t address, const char* what) {
    return *reinterpret_cast<T*>(translate(address, sizeof(T), what));
  }

  Process& process_;
  const Ring ring_;
  std::atomic<bool> interrupted_ = false;  // by stop, or by the loss of leased memory
  Lease lease_;
  Order::QueueId id_ = 0;

 private:
  struct Stopped {};

  void serve();
  void print(const std::string& message) const;
  std::byte* translate(uint64_t address, uint64_t size, const char* what);

  std::thread thread_;
  uint64_t submitted_ = 0;
  uint64_t naps_seen_ = 0;
};

std::unique_ptr<Queue> create_aql_queue(Process& process, const Ring& ring);
std::unique_ptr<Queue> create_sdma_queue(Process& process, const Ring& ring);

}  // namespace kermes::sim
