// /dev/kfd: the ioctls of the kernel's compute driver, for one process. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "driver/process.h"
#include "driver/queue.h"

namespace kermes::sim {

class Kfd {
 public:
  explicit Kfd(const Machine& machine);

  // What every descriptor for /dev/kfd or a render node is a duplicate of.
  int file() const { return process_.memory.file(); }
  // Returns 0 or an errno.
  int ioctl(unsigned long request, void* argument);

 private:
  void dispatch(unsigned number, void* argument);
  size_t gpu_index(uint32_t gpu_id) const;

  void get_apertures(kfd_ioctl_get_process_apertures_new_args& request) const;
  template <typename Request>
  void for_each_gpu(Request& request, void (Memory::*change)(uint64_t handle, size_t gpu));
  void enable_runtime(void* argument);
  void check_save_area(size_t gpu, const kfd_ioctl_create_queue_args& request) const;
  void create_queue(kfd_ioctl_create_queue_args& request);
  void destroy_queue(uint32_t id);

  Process process_;
  std::vector<Pages> doorbells_;  // for each GPU, a slot for each queue id
  std::mutex queues_mutex_;
  std::map<uint32_t, std::unique_ptr<Queue>> queues_;
};

}  // namespace kermes::sim
