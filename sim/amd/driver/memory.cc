#include "driver/memory.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "driver/fences.h"
#include "isa/races.h"

namespace kermes::sim {
namespace {

constexpr uint64_t kFileBytes = uint64_t{1} << 56;

std::byte* as_pointer(uint64_t address) { return reinterpret_cast<std::byte*>(address); }

}  // namespace

Memory::Memory(const Machine& machine)
    : machine_(machine), file_(create_memory_file("kermes-sim", kFileBytes)) {
  for (size_t gpu = 0; gpu < machine.cards.size(); ++gpu) {
    free_vram_.push_back(machine.memory_of(gpu));
  }
}

void Memory::allocate(size_t gpu, kfd_ioctl_alloc_memory_of_gpu_args& request) {
  if (request.size == 0 || request.va_addr == 0) throw_errno(EINVAL);
  const std::lock_guard lock(mutex_);
  Buffer buffer;
  buffer.base = request.va_addr;
  buffer.size = (request.size + kPageBytes - 1) / kPageBytes * kPageBytes;
  buffer.handle = next_handle_++;
  buffer.flags = request.flags;
  buffer.owner = gpu;
  buffer.file_offset = next_offset_;
  if (buffer.is_vram() && buffer.size > free_vram_[gpu]) throw_errno(ENOMEM);
  if (!(buffer.flags & KFD_IOC_ALLOC_MEM_FLAGS_COHERENT)) {
    buffer.writes = Fences::new_record(buffer.size);
    if (machine_.checks_races) {
      buffer.history_pages = map_zeros(buffer.size * isa::RaceCheck::kHistoryBytes);
      buffer.history = buffer.history_pages.get();
    }
  }

  if (buffer.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
    buffer.host = as_pointer(request.mmap_offset);
  } else if (!buffer.is_vram()) {
    const bool doorbells = buffer.flags & KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL;
    buffer.pages = map_file(file_, doorbells ? doorbell_offset(gpu) : next_offset_, buffer.size);
    buffer.host = buffer.pages.get();
  }
  if (buffer.is_vram()) free_vram_[gpu] -= buffer.size;
  next_offset_ += buffer.size;
  request.handle = buffer.handle;
  request.mmap_offset = buffer.file_offset;
  buffers_.emplace(request.handle, std::move(buffer));
}

void Memory::free(uint64_t handle) {
  std::unique_lock lock(mutex_);
  Buffer& buffer = by_handle(handle);
  if (buffer.mapped) by_address_.erase(buffer.base);
  revoke(lock, buffer, ~0u);
  if (buffer.is_vram()) {
    free_vram_[buffer.owner] += buffer.size;
  } else if (buffer.pages) {
    fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, buffer.file_offset, buffer.size);
  }
  buffers_.erase(handle);
}

void Memory::map(uint64_t handle, size_t gpu) {
  const std::lock_guard lock(mutex_);
  Buffer& buffer = by_handle(handle);
  if (buffer.is_vram() && gpu != buffer.owner && machine_.link(gpu, buffer.owner) == Link::None) {
    throw_errno(EINVAL);
  }
  // Poisoned pages are private, so they can lie at one address only. If the CPU may see them it
  // is the application's, which ROCr has mapped by now and has not yet handed out.
  if (!buffer.host) {
    if (!(buffer.flags & KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC)) buffer.pages = map_zeros(buffer.size);
    std::byte* host = buffer.pages ? buffer.pages.get() : as_pointer(buffer.base);
    map_poison(host, buffer.size);
    buffer.host = host;
  }
  buffer.mapped |= 1u << gpu;
  by_address_[buffer.base] = &buffer;
}

void Memory::unmap(uint64_t handle, size_t gpu) {
  std::unique_lock lock(mutex_);
  Buffer& buffer = by_handle(handle);
  buffer.mapped &= ~(1u << gpu);
  if (!buffer.mapped) by_address_.erase(buffer.base);
  revoke(lock, buffer, 1u << gpu);
}

uint64_t Memory::available(size_t gpu) {
  const std::lock_guard lock(mutex_);
  return free_vram_[gpu];
}

std::byte* Memory::translate(size_t gpu, uint64_t address, uint64_t size) {
  const std::lock_guard lock(mutex_);
  const Buffer* buffer = by_address(gpu, address);
  if (!buffer || size > buffer->base + buffer->size - address) return nullptr;
  return buffer->host + (address - buffer->base);
}

Buffer& Memory::by_handle(uint64_t handle) {
  const auto found = buffers_.find(handle);
  if (found == buffers_.end()) throw_errno(EINVAL);
  return found->second;
}

Buffer* Memory::by_address(size_t gpu, uint64_t address) {
  const auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return nullptr;
  Buffer* buffer = std::prev(after)->second;
  return address - buffer->base < buffer->size && (buffer->mapped >> gpu & 1) ? buffer : nullptr;
}

void Memory::revoke(std::unique_lock<std::mutex>& lock, const Buffer& buffer, uint32_t gpus) {
  lease_ended_.wait(lock, [&] {
    bool in_use = false;
    for (Lease* lease : leases_) {
      if (!(gpus >> lease->gpu_ & 1) || std::ranges::count(lease->held_, &buffer) == 0) continue;
      lease->lost_ = buffer.base;
      lease->revoked_ = true;
      in_use = true;
    }
    return !in_use;
  });
}

Lease::Lease(Memory& memory, size_t gpu, std::atomic<bool>& revoked)
    : memory_(memory), gpu_(gpu), revoked_(revoked) {
  const std::lock_guard lock(memory_.mutex_);
  memory_.leases_.push_back(this);
}

Lease::~Lease() {
  const std::lock_guard lock(memory_.mutex_);
  std::erase(memory_.leases_, this);
}

const Buffer* Lease::hold(uint64_t address) {
  const std::lock_guard lock(memory_.mutex_);
  const Buffer* buffer = memory_.by_address(gpu_, address);
  if (buffer && std::ranges::count(held_, buffer) == 0) held_.push_back(buffer);
  return buffer;
}

uint64_t Lease::end() {
  const std::lock_guard lock(memory_.mutex_);
  held_.clear();
  memory_.lease_ended_.notify_all();
  return std::exchange(lost_, 0);
}

}  // namespace kermes::sim
