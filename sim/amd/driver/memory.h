// A process's GPU allocations, and which card can reach which. Thread-safe.
#pragma once

#include <linux/kfd_ioctl.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "driver/pages.h"
#include "isa/dispatch.h"
#include "machine/machine.h"

namespace kermes::sim {

struct Buffer : isa::Allocation {
  uint64_t handle = 0;  // never reused
  uint32_t flags = 0;   // KFD_IOC_ALLOC_MEM_FLAGS_*
  size_t owner = 0;
  uint32_t mapped = 0;  // a bit for each GPU
  uint64_t file_offset = 0;
  Pages pages;          // empty if `host` points into the application's own mapping
  Pages writes;         // the record of driver/fences.h; empty for coherent memory
  Pages history_pages;  // behind `history`; likewise, and empty unless races are checked

  bool is_vram() const { return flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM; }
};

class Lease;

// A wrong request throws std::system_error with the kernel's errno.
class Memory {
 public:
  explicit Memory(const Machine& machine);

  // The sparse file behind /dev/kfd and the render nodes. The offsets that the driver hands out
  // are plain offsets into it, so mmap needs no interposing.
  int file() const { return file_; }
  // Where a GPU's doorbells lie in the file. ROCr 5.2 needs the low 32 bits clear.
  static uint64_t doorbell_offset(size_t gpu) { return (gpu + 1) << 32; }

  void allocate(size_t gpu, kfd_ioctl_alloc_memory_of_gpu_args& request);
  void free(uint64_t handle);
  void map(uint64_t handle, size_t gpu);
  void unmap(uint64_t handle, size_t gpu);
  uint64_t available(size_t gpu);

  // Null unless `gpu` reaches the whole range. Nothing keeps it mapped: for that, see Lease.
  std::byte* translate(size_t gpu, uint64_t address, uint64_t size);

 private:
  friend class Lease;

  Buffer& by_handle(uint64_t handle);
  Buffer* by_address(size_t gpu, uint64_t address);
  void revoke(std::unique_lock<std::mutex>& lock, const Buffer& buffer, uint32_t gpus);

  const Machine& machine_;
  const int file_;
  std::mutex mutex_;
  std::condition_variable lease_ended_;
  std::map<uint64_t, Buffer> buffers_;      // by handle
  std::map<uint64_t, Buffer*> by_address_;  // those that a GPU has mapped
  std::vector<Lease*> leases_;
  std::vector<uint64_t> free_vram_;
  uint64_t next_handle_ = 1;
  uint64_t next_offset_ = doorbell_offset(kMaxCards);
};

// The buffers that one queue's running kernel or copy has touched. Unmapping one of them revokes
// the lease, and waits for it to end.
class Lease {
 public:
  Lease(Memory& memory, size_t gpu, std::atomic<bool>& revoked);
  Lease(const Lease&) = delete;
  ~Lease();

  // The buffer around `address`, or null. It stays mapped until end().
  const Buffer* hold(uint64_t address);
  // Returns the address of the buffer over which the lease was revoked, or 0.
  uint64_t end();

 private:
  friend class Memory;

  Memory& memory_;
  const size_t gpu_;
  std::atomic<bool>& revoked_;
  std::vector<const Buffer*> held_;
  uint64_t lost_ = 0;
};

}  // namespace kermes::sim
