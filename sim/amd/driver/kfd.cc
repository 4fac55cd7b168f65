#include "driver/kfd.h"

#include <sys/ioctl.h>

#include <bit>
#include <cerrno>
#include <ctime>
#include <system_error>

#include "driver/save_area.h"
#include "driver/topology.h"

namespace kermes::sim {
namespace {

constexpr uint32_t kInterfaceMinorVersion = 14;  // the first with event ages
constexpr uint32_t kMaxQueues = 1024;
constexpr uint64_t kApertureBytes = uint64_t{1} << 32;

// AMDKFD_IOC_RUNTIME_ENABLE and its arguments, which are newer than the toolchain's headers.
constexpr unsigned kRuntimeEnable = 0x25;
struct RuntimeEnableArguments {
  uint64_t r_debug;
  uint32_t mode_mask, capabilities_mask;
};

template <typename T>
T& as(void* argument) {
  return *static_cast<T*>(argument);
}

uint64_t nanoseconds(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

void get_clocks(kfd_ioctl_get_clock_counters_args& request) {
  request.gpu_clock_counter = gpu_clock();
  request.cpu_clock_counter = nanoseconds(CLOCK_MONOTONIC_RAW);
  request.system_clock_counter = nanoseconds(CLOCK_BOOTTIME);
  request.system_clock_freq = 1'000'000'000;
}

void set_xnack_mode(kfd_ioctl_set_xnack_mode_args& request) {
  if (request.xnack_enabled > 0) throw_errno(EPERM);  // Page faults cannot be retried.
  request.xnack_enabled = 0;
}

}  // namespace

Kfd::Kfd(const Machine& machine) : process_(machine) {
  for (size_t gpu = 0; gpu < machine.cards.size(); ++gpu) {
    doorbells_.push_back(
        map_file(file(), Memory::doorbell_offset(gpu), kMaxQueues * sizeof(uint64_t)));
  }
}

int Kfd::ioctl(unsigned long request, void* argument) {
  try {
    // Arguments grow between versions, so only the number tells the ioctls apart.
    dispatch(_IOC_NR(request), argument);
    return 0;
  } catch (const std::system_error& error) {
    return error.code().value();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

void Kfd::dispatch(unsigned number, void* argument) {
  Memory& memory = process_.memory;
  Events& events = process_.events;
  switch (number) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION):
      as<kfd_ioctl_get_version_args>(argument) = {KFD_IOCTL_MAJOR_VERSION, kInterfaceMinorVersion};
      return;
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
      return get_clocks(as<kfd_ioctl_get_clock_counters_args>(argument));
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
      return get_apertures(as<kfd_ioctl_get_process_apertures_new_args>(argument));
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
      return set_xnack_mode(as<kfd_ioctl_set_xnack_mode_args>(argument));
    case kRuntimeEnable:
      return enable_runtime(argument);

    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): {
      auto& request = as<kfd_ioctl_alloc_memory_of_gpu_args>(argument);
      return memory.allocate(gpu_index(request.gpu_id), request);
    }
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
      return memory.free(as<kfd_ioctl_free_memory_of_gpu_args>(argument).handle);
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
      return for_each_gpu(as<kfd_ioctl_map_memory_to_gpu_args>(argument), &Memory::map);
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
      return for_each_gpu(as<kfd_ioctl_unmap_memory_from_gpu_args>(argument), &Memory::unmap);
    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY): {
      auto& request = as<kfd_ioctl_get_available_memory_args>(argument);
      request.available = memory.available(gpu_index(request.gpu_id));
      return;
    }

    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
      return events.create(as<kfd_ioctl_create_event_args>(argument));
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
      return events.destroy(as<kfd_ioctl_destroy_event_args>(argument).event_id);
    case _IOC_NR(AMDKFD_IOC_SET_EVENT):
      process_.naps.end_all();  // The host changed a signal, which a queue may be waiting for.
      return events.set(as<kfd_ioctl_set_event_args>(argument).event_id);
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT):
      return events.reset(as<kfd_ioctl_reset_event_args>(argument).event_id);
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
      process_.naps.end_all();  // Most likely for work that was just submitted.
      return events.wait(as<kfd_ioctl_wait_events_args>(argument));

    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
      return create_queue(as<kfd_ioctl_create_queue_args>(argument));
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
      return destroy_queue(as<kfd_ioctl_destroy_queue_args>(argument).queue_id);

    // These set hardware state that has no counterpart here. ROCr updates a queue to change its
    // priority, or to suspend it after a fault, when it has stopped already.
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
      return;
    default:
      throw_errno(ENOTTY);
  }
}

size_t Kfd::gpu_index(uint32_t gpu_id) const {
  if (gpu_id - kFirstGpuId >= process_.machine.cards.size()) throw_errno(EINVAL);
  return gpu_id - kFirstGpuId;
}

void Kfd::get_apertures(kfd_ioctl_get_process_apertures_new_args& request) const {
  auto* apertures =
      reinterpret_cast<kfd_process_device_apertures*>(request.kfd_process_device_apertures_ptr);
  const uint32_t gpus = process_.machine.cards.size();
  for (uint32_t gpu = 0; gpu < std::min(gpus, request.num_of_nodes); ++gpu) {
    apertures[gpu] = {.lds_base = isa::kLdsAperture,
                      .lds_limit = isa::kLdsAperture + kApertureBytes - 1,
                      .scratch_base = isa::kScratchAperture,
                      .scratch_limit = isa::kScratchAperture + kApertureBytes - 1,
                      .gpuvm_base = 0x10000,
                      .gpuvm_limit = (uint64_t{1} << 47) - 1,
                      .gpu_id = kFirstGpuId + gpu};
  }
  request.num_of_nodes = request.num_of_nodes ? std::min(gpus, request.num_of_nodes) : gpus;
}

template <typename Request>
void Kfd::for_each_gpu(Request& request, void (Memory::*change)(uint64_t handle, size_t gpu)) {
  const auto* ids = reinterpret_cast<const uint32_t*>(request.device_ids_array_ptr);
  for (; request.n_success < request.n_devices; ++request.n_success) {
    (process_.memory.*change)(request.handle, gpu_index(ids[request.n_success]));
  }
}

void Kfd::enable_runtime(void* argument) {
  // Unless the driver says that it writes core dumps, ROCr tries to, through the debugger's ioctl.
  constexpr uint32_t kEnable = 1, kWritesCoreDumps = 0x80000000;
  auto& request = as<RuntimeEnableArguments>(argument);
  process_.runtime_enabled = (request.mode_mask & kEnable) != 0;
  request.capabilities_mask = kWritesCoreDumps;
}

// As kfd_queue_acquire_buffers.
void Kfd::check_save_area(size_t gpu, const kfd_ioctl_create_queue_args& request) const {
  const Machine& machine = process_.machine;
  if (!machine.setup.checks_save_area) return;
  const SaveAreaSizes needed = save_area_sizes(*machine.cards[gpu], machine.target_version_of(gpu));
  if (request.ctl_stack_size != needed.control_stack_bytes ||
      request.ctx_save_restore_size < needed.total_bytes) {
    throw_errno(EINVAL);
  }
}

void Kfd::create_queue(kfd_ioctl_create_queue_args& request) {
  const size_t gpu = gpu_index(request.gpu_id);
  const auto translate = [&](uint64_t address, uint64_t size) {
    std::byte* host = process_.memory.translate(gpu, address, size);
    if (!host) throw_errno(EFAULT);
    return host;
  };
  const auto word = [](std::byte* host) {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(host));
  };
  const bool aql = request.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
  const bool sdma = request.queue_type == KFD_IOC_QUEUE_TYPE_SDMA ||
                    request.queue_type == KFD_IOC_QUEUE_TYPE_SDMA_XGMI;
  if (!aql && !sdma) throw_errno(EOPNOTSUPP);
  if (!std::has_single_bit(request.ring_size)) throw_errno(EINVAL);
  if (aql) check_save_area(gpu, request);

  const std::lock_guard lock(queues_mutex_);
  uint32_t id = 0;
  while (queues_.contains(id)) ++id;
  if (id == kMaxQueues || !process_.machine.setup.has_queues) throw_errno(ENOMEM);
  const Ring ring{.gpu = gpu,
                  .address = request.ring_base_address,
                  .size = request.ring_size,
                  .bytes = translate(request.ring_base_address, request.ring_size),
                  .read_index_address = request.read_pointer_address,
                  .read_index = word(translate(request.read_pointer_address, sizeof(uint64_t))),
                  .write_index = word(translate(request.write_pointer_address, sizeof(uint64_t))),
                  .doorbell = word(&doorbells_[gpu][id * sizeof(uint64_t)]),
                  .save_area = aql ? request.ctx_save_restore_address : 0};
  auto queue = (aql ? create_aql_queue : create_sdma_queue)(process_, ring);
  queue->start();
  queues_[id] = std::move(queue);
  request.queue_id = id;
  request.doorbell_offset = Memory::doorbell_offset(gpu) + id * sizeof(uint64_t);
}

void Kfd::destroy_queue(uint32_t id) {
  const std::lock_guard lock(queues_mutex_);
  const auto found = queues_.find(id);
  if (found == queues_.end()) throw_errno(EINVAL);
  found->second->stop();
  queues_.erase(found);
}

}  // namespace kermes::sim
