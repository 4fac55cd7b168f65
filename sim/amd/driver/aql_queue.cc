// The packet processor of a compute queue.
//
// As in the HSA specification, packets launch in order but may complete in any order. Kernels are
// launched for as long as the barrier bits allow, and only then run, in an order that the seed
// decides. Ring indices count packets.

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "driver/argument_cache.h"
#include "driver/launcher.h"
#include "driver/queue.h"
#include "driver/save_area.h"

namespace kermes::sim {
namespace {

constexpr uint64_t kPacketBytes = 64;
constexpr uint64_t kMaxWorkgroupSize = 1024;
constexpr uint8_t kVendorPm4 = 1;

// Requests to ROCr, which go through queue_inactive_signal as errors do.
constexpr int64_t kNeedWave64Scratch = 0x1;
constexpr int64_t kNeedWave32Scratch = 0x401;
constexpr int64_t kReclaimScratch = 0x200;

struct Header {
  uint16_t type : 8;
  uint16_t barrier : 1;
  uint16_t acquire : 2;
  uint16_t release : 2;
  uint16_t reserved : 3;
};

union Packet {
  Header header;
  hsa_kernel_dispatch_packet_t dispatch;  // Every type has its completion signal in this place.
  hsa_barrier_and_packet_t barrier;       // Barrier-OR has the same layout.
  hsa_amd_vendor_packet_header_t vendor;
  hsa_amd_barrier_value_packet_t barrier_value;
};
static_assert(sizeof(Packet) == kPacketBytes);

// SplitMix64.
uint64_t scramble(uint64_t seed, uint64_t index) {
  uint64_t x = seed + (index + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

template <typename T>
T load(const T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

void check_dispatch(const hsa_kernel_dispatch_packet_t& packet, const Kernel& kernel,
                    const Card& card) {
  const auto require = [&](bool holds, QueueError error, const std::string& rule) {
    if (!holds) throw QueueFault{error, kernel.description() + ": " + rule};
  };
  const uint64_t workgroup =
      uint64_t{packet.workgroup_size_x} * packet.workgroup_size_y * packet.workgroup_size_z;
  require(packet.setup >= 1 && packet.setup <= 3, QueueError::BadDimensions,
          "a grid must have 1 to 3 dimensions");
  require(workgroup > 0, QueueError::BadDimensions, "a workgroup must not be empty");
  require(packet.grid_size_x >= packet.workgroup_size_x &&
              packet.grid_size_y >= packet.workgroup_size_y &&
              packet.grid_size_z >= packet.workgroup_size_z,
          QueueError::BadDimensions, "a grid must not be smaller than its workgroup");
  require(workgroup <= kMaxWorkgroupSize, QueueError::WorkgroupTooLarge,
          "a workgroup must have at most 1024 work-items");
  require(packet.group_segment_size <= card.unit.lds_kib << 10, QueueError::BadGroupSegment,
          "a workgroup must use at most " + std::to_string(card.unit.lds_kib) +
              " KiB of shared memory");
}

class AqlQueue final : public Queue {
 public:
  AqlQueue(Process& process, const Ring& ring)
      : Queue(process, ring),
        queue_address_(ring.read_index_address - offsetof(amd_queue_t, read_dispatch_id)),
        launcher_(process, ring.gpu, lease_),
        next_(ring.read_index) {}

 private:
  struct Launch {
    uint64_t index;
    Packet packet;
    Kernel kernel;
    Order::Place place;
  };

  bool advance() override {
    if (launch_next() || run_one()) return true;
    publish_read_index();
    return false;
  }

  // A packet's header is reset when it completes.
  bool has_kernels_left() override {
    for (uint64_t index = ring_.read_index; index < ring_.write_index; ++index) {
      if (slot(index).header.type == HSA_PACKET_TYPE_KERNEL_DISPATCH) return true;
    }
    return false;
  }

  // A producer may reserve a slot, and wait for a signal before it fills it.
  uint64_t filled(uint64_t from) override {
    const uint64_t end = std::min<uint64_t>(ring_.write_index, ring_.read_index + slots());
    while (from < end && is_valid(from)) ++from;
    return from;
  }

  const Card& card() const { return *process_.machine.cards[ring_.gpu]; }

  void deliver(const QueueFault& fault) override {
    // A page fault comes twice: from the wave's trap handler, and from the memory controller.
    if (process_.runtime_enabled) raise_exception(ring_.save_area, fault.error, process_.events);
    if (fault.error == QueueError::PageFault) return Queue::deliver(fault);
    if (process_.runtime_enabled) return;
    try {
      tell_runtime(static_cast<uint32_t>(fault.error));
    } catch (const QueueFault& second) {
      Queue::deliver(second);
    }
  }

  bool launch_next() {
    if (next_ >= submitted() || next_ - ring_.read_index >= slots()) return false;
    if (!is_valid(next_)) return false;
    const Packet packet = slot(next_);
    if (packet.header.barrier && !launched_.empty()) return false;
    if (std::max(packet.header.acquire, packet.header.release) > HSA_FENCE_SCOPE_SYSTEM) {
      reject(QueueError::BadPacket, "has an unknown fence scope");
    }
    switch (packet.header.type) {
      case HSA_PACKET_TYPE_KERNEL_DISPATCH:
        return launch_kernel(packet);
      case HSA_PACKET_TYPE_BARRIER_AND:
      case HSA_PACKET_TYPE_BARRIER_OR:
        if (!dependencies_met(packet)) return false;
        break;
      case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        if (packet.vendor.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
          if (!condition_met(packet.barrier_value)) return false;
          process_.order.end_wait(id_);
        } else if (packet.vendor.AmdFormat == kVendorPm4) {
          // The only commands that ROCr sends this way invalidate all caches after a code load.
          ++process_.code_invalidations;
          process_.fences.acquire(ring_.gpu, HSA_FENCE_SCOPE_SYSTEM);
        } else {
          reject(QueueError::BadVendorPacket, "has an unknown vendor format");
        }
        break;
      default:
        reject(QueueError::BadPacket, "has an unknown type");
    }
    place(packet);
    // These packets fence on completion, and so after their dependencies.
    acquire(packet);
    complete(next_++, packet, gpu_clock());
    return true;
  }

  [[noreturn]] void reject(QueueError error, const char* problem) {
    throw QueueFault{error, "packet " + std::to_string(next_) + " (header " +
                                hex(slot(next_).dispatch.header) + ") " + problem};
  }

  bool dependencies_met(const Packet& packet) {
    size_t met = 0, unmet = 0;
    for (const hsa_signal_t dependency : packet.barrier.dep_signal) {
      if (dependency.handle) ++(signal(dependency).value == 0 ? met : unmet);
    }
    const bool ends = packet.header.type == HSA_PACKET_TYPE_BARRIER_AND ? unmet == 0 : met > 0;
    if (ends && met > 0) process_.order.end_wait(id_);
    return ends;
  }

  bool condition_met(const hsa_amd_barrier_value_packet_t& packet) {
    if (!packet.signal.handle) return true;
    const int64_t value = signal(packet.signal).value & packet.mask;
    switch (packet.cond) {
      case HSA_SIGNAL_CONDITION_EQ:
        return value == packet.value;
      case HSA_SIGNAL_CONDITION_NE:
        return value != packet.value;
      case HSA_SIGNAL_CONDITION_LT:
        return value < packet.value;
      case HSA_SIGNAL_CONDITION_GTE:
        return value >= packet.value;
      default:
        reject(QueueError::BadVendorPacket, "has an unknown condition");
    }
  }

  bool launch_kernel(const Packet& packet) {
    Kernel kernel = launcher_.identify(packet.dispatch.kernel_object);
    end_lease(kernel.description());
    check_dispatch(packet.dispatch, kernel, card());
    if (!has_scratch_for(packet, kernel)) {
      if (!launched_.empty()) return false;
      ask_for_scratch(packet, kernel);
    }
    acquire(packet);
    launched_.push_back({next_, packet, std::move(kernel), place(packet)});
    ++next_;

    // ROCr lends a large scratch area for one kernel only.
    const auto on_loan = [&] {
      return (load(queue().queue_properties) & AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE) != 0;
    };
    if (on_loan()) {
      run_one([&] {
        tell_runtime(kReclaimScratch);
        wait_until([&] { return !on_loan(); });
      });
    }
    return true;
  }

  bool has_scratch_for(const Packet& packet, const Kernel& kernel) {
    return uint64_t{packet.dispatch.private_segment_size} * kernel.wave_size <=
           uint64_t{queue().scratch_wave64_lane_byte_size} * 64;
  }

  // Up to 6.3, ROCr takes the packet at the read index for the one that asks.
  void ask_for_scratch(const Packet& packet, const Kernel& kernel) {
    tell_runtime(kernel.wave_size == 32 ? kNeedWave32Scratch : kNeedWave64Scratch);
    wait_until([&] { return signal(queue().queue_inactive_signal).value == 0; });
    if (has_scratch_for(packet, kernel)) return;
    throw QueueFault{QueueError::Trap,
                     kernel.description() + " of packet " + std::to_string(next_) +
                         " was given too little scratch, with the read index at " +
                         std::to_string(ring_.read_index)};
  }

  void check_arguments(const hsa_kernel_dispatch_packet_t& packet, const Kernel& kernel) {
    if (!card().unit.caches_host_memory) return;
    const auto address = reinterpret_cast<uint64_t>(packet.kernarg_address);
    const Buffer* buffer = lease_.hold(address);
    if (!buffer || arguments_.is_fresh(*buffer, address, kernel.argument_bytes)) return;
    throw QueueFault{QueueError::Trap,
                     kernel.description() + ": its arguments at " + hex(address) +
                         " are stale in the L2 cache, with no acquire fence of system scope since "
                         "an earlier launch read their line"};
  }

  bool run_one(const std::function<void()>& before_completion = [] {}) {
    if (launched_.empty()) return false;
    const auto chosen = std::ranges::min_element(
        launched_, {}, [&](const Launch& launch) { return seed(launch.index); });
    const Launch launch = std::move(*chosen);
    launched_.erase(chosen);
    const uint64_t start = gpu_clock();
    if (launch.kernel.identity.runtime || survives_injection(launch.kernel.description())) {
      run(launch);
    }
    before_completion();
    complete(launch.index, launch.packet, start);
    return true;
  }

  void run(const Launch& launch) {
    const hsa_kernel_dispatch_packet_t& packet = launch.packet.dispatch;
    check_arguments(packet, launch.kernel);
    std::optional<Overlap::Entry> running;
    if (!launch.kernel.identity.runtime) {
      if (std::exchange(has_run_dry_, false)) process_.stats.add_host_wait(ring_.gpu);
      has_run_kernels_ = true;
      running.emplace(process_.overlap, Overlap::Work{ring_.gpu});
      process_.overlap.look(ring_.gpu);
    }
    auto races = process_.order.begin(launch.place, launch.kernel.identity.name);
    const auto fault = launcher_.run(
        launch.kernel, launch.packet.header.barrier,
        {.descriptor = packet.kernel_object,
         .packet = ring_.address + offset(launch.index),
         .kernarg = reinterpret_cast<uint64_t>(packet.kernarg_address),
         .queue = queue_address_,
         .id = launch.index,
         .grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
         .workgroup = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
         .group_segment_bytes = packet.group_segment_size,
         .private_segment_bytes = packet.private_segment_size,
         .scratch_base = queue().scratch_backing_memory_location,
         .seed = seed(launch.index),
         .cancel = &interrupted_,
         .races = races ? &*races : nullptr});
    end_lease(launch.kernel.description());
    if (fault) throw QueueFault(*fault);
  }

  Order::Place place(const Packet& packet) {
    return process_.order.launch(id_, next_, packet.header.barrier);
  }

  void acquire(const Packet& packet) {
    process_.fences.acquire(ring_.gpu, hsa_fence_scope_t(packet.header.acquire));
    if (packet.header.acquire == HSA_FENCE_SCOPE_SYSTEM) arguments_.invalidate();
  }

  void publish_read_index() {
    ring_.read_index = launched_.empty() ? next_ : launched_.front().index;
  }

  void complete(uint64_t index, const Packet& packet, uint64_t start) {
    process_.fences.release(ring_.gpu, hsa_fence_scope_t(packet.header.release));
    std::atomic_ref(slot(index).dispatch.header) = HSA_PACKET_TYPE_INVALID;
    // Before the signal, to which the host may answer with more.
    has_run_dry_ |= has_run_kernels_ && launched_.empty() && next_ >= ring_.write_index;
    const bool signals = packet.dispatch.completion_signal.handle != 0;
    if (signals || !card().unit.read_index_lags) publish_read_index();
    if (!signals) return;
    process_.order.signal(id_);
    amd_signal_t& completion = signal(packet.dispatch.completion_signal);
    if (queue().queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING) {
      completion.start_ts = start;
      completion.end_ts = gpu_clock();
    }
    change(completion,
           [](volatile int64_t* value) { __atomic_sub_fetch(value, 1, __ATOMIC_SEQ_CST); });
    process_.naps.end_all();
  }

  void tell_runtime(int64_t code) {
    change(signal(queue().queue_inactive_signal),
           [&](volatile int64_t* value) { __atomic_store_n(value, code, __ATOMIC_SEQ_CST); });
  }

  // The signal may be destroyed as soon as its value changes, so its event is read first.
  template <typename Update>
  void change(amd_signal_t& target, Update update) {
    const uint32_t event = target.event_mailbox_ptr ? target.event_id : 0;
    update(&target.value);
    if (event) process_.events.set(event);
  }

  uint64_t seed(uint64_t index) const { return scramble(process_.machine.seed, index); }
  uint64_t offset(uint64_t index) const { return index * kPacketBytes % ring_.size; }
  Packet& slot(uint64_t index) { return *reinterpret_cast<Packet*>(ring_.bytes + offset(index)); }
  uint64_t slots() const { return ring_.size / kPacketBytes; }
  bool is_valid(uint64_t index) {
    return (load(slot(index).dispatch.header) & 0xff) != HSA_PACKET_TYPE_INVALID;
  }
  amd_queue_t& queue() { return at<amd_queue_t>(queue_address_, "the queue"); }
  amd_signal_t& signal(hsa_signal_t handle) {
    return at<amd_signal_t>(handle.handle, "the signal");
  }

  const uint64_t queue_address_;
  Launcher launcher_;
  ArgumentCache arguments_;
  uint64_t next_;                 // the first packet not yet launched
  std::vector<Launch> launched_;  // and not yet run, in order
  bool has_run_kernels_ = false;
  bool has_run_dry_ = false;  // since the last of them
};

}  // namespace

std::unique_ptr<Queue> create_aql_queue(Process& process, const Ring& ring) {
  return std::make_unique<AqlQueue>(process, ring);
}

}  // namespace kermes::sim
