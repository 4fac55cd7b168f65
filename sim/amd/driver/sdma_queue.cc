// A copy engine. It knows the commands that ROCr writes, whose layouts are those of ROCr's
// sdma_registers.h. Ring indices count bytes.

#include <algorithm>
#include <cstring>
#include <vector>

#include "driver/queue.h"
#include "isa/stop.h"

namespace kermes::sim {
namespace {

enum Opcode : uint8_t {
  kNop = 0,
  kCopy = 1,
  kFence = 5,
  kTrap = 6,
  kPoll = 8,
  kAtomic = 10,
  kTimestamp = 13,
  kCacheControl = 17,
};

constexpr uint32_t kLinearCopy = 0;
constexpr uint32_t kPollUntilEqual = 3;
constexpr uint32_t kAtomicAdd64 = 47;
constexpr uint32_t kCountMask = (1 << 30) - 1;  // Counts are stored less one.

// Only for the statistics. A copy here is thousands of times as fast as a kernel, and one might end
// before the thread of the next engine had woken.
constexpr std::chrono::milliseconds kTimeOnALink{5};

class SdmaQueue final : public Queue {
 public:
  using Queue::Queue;

 private:
  bool advance() override {
    if (ring_.read_index >= submitted()) return false;
    if (!next_copy_ && process_.stats.is_kept()) announce_next_copy();
    ring_.read_index += execute() * sizeof(uint32_t);
    return true;
  }

  uint64_t filled(uint64_t) override { return ring_.write_index; }

  uint32_t word(size_t index) const {
    uint32_t value = 0;
    const uint64_t offset = (ring_.read_index + index * sizeof value) % ring_.size;
    std::memcpy(&value, ring_.bytes + offset, sizeof value);
    return value;
  }

  uint64_t pair(size_t index) const { return word(index) | uint64_t{word(index + 1)} << 32; }

  template <typename T>
  std::atomic_ref<T> operand(size_t index) {
    return std::atomic_ref(at<T>(pair(index), "copy engine: the signal"));
  }

  // ROCr writes a copy's polls, then any flushes of caches, and then the copy.
  void announce_next_copy() {
    struct Poll {
      const uint32_t* word;
      uint32_t mask, wanted;
    };
    std::vector<Poll> polls;
    for (size_t at = 0; ring_.read_index + at * sizeof(uint32_t) < submitted();) {
      const uint32_t header = word(at), opcode = header & 0xff;
      if (opcode == kCopy) {
        const auto may_start = [polls] {
          return std::ranges::all_of(polls, [](const Poll& poll) {
            return (__atomic_load_n(poll.word, __ATOMIC_ACQUIRE) & poll.mask) == poll.wanted;
          });
        };
        next_copy_.emplace(process_.overlap,
                           Overlap::Work{ring_.gpu, may_start, peer_at(pair(at + 5))});
        return;
      }
      if (opcode != kPoll && opcode != kCacheControl) return;
      if (opcode == kPoll && header >> 31) {
        polls.push_back({&this->at<uint32_t>(pair(at + 1), "copy engine: the signal"), word(at + 4),
                         word(at + 3)});
      }
      at += opcode == kPoll ? 6 : 5;
    }
  }

  std::optional<size_t> peer_at(uint64_t address) {
    const Buffer* buffer = lease_.hold(address);
    std::optional<size_t> peer;
    if (buffer && buffer->is_vram() && buffer->owner != ring_.gpu) peer = buffer->owner;
    end_lease("a copy");
    return peer;
  }

  // Returns the command's length in words.
  size_t execute() {
    const uint32_t header = word(0);
    switch (header & 0xff) {
      case kNop:
        return 1 + (header >> 16 & 0x3fff);
      case kCopy:
        if ((header >> 8 & 0xff) != kLinearCopy) break;
        if (next_copy_ && peer_at(pair(5))) std::this_thread::sleep_for(kTimeOnALink);
        process_.overlap.look(ring_.gpu);
        copy(pair(5), pair(3), (word(1) & kCountMask) + 1);
        next_copy_.reset();
        return 7;
      case kFence:
        process_.order.signal(id_);
        operand<uint32_t>(1) = word(3);
        process_.naps.end_all();
        return 4;
      case kTrap:
        process_.events.set(word(1) & 0xfffffff);
        return 2;
      case kPoll:
        if (!(header >> 31)) return 6;  // The register form, which flushes the host's writes.
        if ((header >> 28 & 7) != kPollUntilEqual) break;
        wait_until([&] { return (operand<uint32_t>(1) & word(4)) == word(3); });
        process_.order.end_wait(id_);
        return 6;
      case kAtomic:
        if (header >> 25 != kAtomicAdd64) break;
        process_.order.signal(id_);
        operand<uint64_t>(1) += pair(3);
        process_.naps.end_all();
        return 8;
      case kTimestamp:
        operand<uint64_t>(1) = gpu_clock();
        return 3;
      case kCacheControl:
        return 5;
      default:
        break;
    }
    throw QueueFault{QueueError::BadPacket, "copy engine: unknown command " + hex(header),
                     ring_.address + ring_.read_index % ring_.size};
  }

  void copy(uint64_t to, uint64_t from, uint64_t size) {
    const std::string name =
        "copy of " + std::to_string(size) + " bytes from " + hex(from) + " to " + hex(to);
    const Buffer& source = hold(from, size, name + ": reads ");
    const Buffer& target = hold(to, size, name + ": writes ");
    check_races(name, source, from, target, to, size);
    const auto operation = process_.fences.begin(Fences::kCopyEngine, "a copy");
    if (const auto problem = process_.fences.read(operation, source, from, size)) {
      throw QueueFault{QueueError::PageFault, name + ": " + *problem, from};
    }
    std::memmove(target.host + (to - target.base), source.host + (from - source.base), size);
    Fences::write(operation, target, to, size);
    count(source, target, size);
    end_lease(name);
  }

  // An engine ends each copy before it begins the next.
  void check_races(const std::string& name, const Buffer& source, uint64_t from,
                   const Buffer& target, uint64_t to, uint64_t size) {
    Order& order = process_.order;
    auto races = order.begin(order.launch(id_, ring_.read_index, /*barrier=*/true), "");
    if (!races) return;
    try {
      races->begin_turn();
      races->touch(source, isa::Touch::Read, from, size);
      races->touch(target, isa::Touch::Write, to, size);
      races->end_turn();
    } catch (const isa::Stop& stop) {
      throw QueueFault{QueueError::PageFault, name + ": " + stop.reason, stop.address};
    }
  }

  void count(const Buffer& source, const Buffer& target, uint64_t size) {
    const bool from_card = source.is_vram(), to_card = target.is_vram();
    process_.stats.add_copy({!from_card && to_card ? size : 0, from_card && !to_card ? size : 0,
                             from_card && to_card && source.owner != target.owner ? size : 0});
  }

  const Buffer& hold(uint64_t address, uint64_t size, const std::string& access) {
    const Buffer* buffer = lease_.hold(address);
    const uint64_t limit = buffer ? buffer->base + buffer->size : address;
    if (size <= limit - address) return *buffer;
    throw QueueFault{QueueError::PageFault, access + hex(limit) + ", outside every allocation",
                     limit};
  }

  std::optional<Overlap::Entry> next_copy_;
};

}  // namespace

std::unique_ptr<Queue> create_sdma_queue(Process& process, const Ring& ring) {
  return std::make_unique<SdmaQueue>(process, ring);
}

}  // namespace kermes::sim
