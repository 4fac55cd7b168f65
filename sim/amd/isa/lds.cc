#include "isa/lds.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "isa/footprint.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

constexpr uint8_t kRead = static_cast<uint8_t>(Intent::Read);
constexpr uint8_t kWrite = static_cast<uint8_t>(Intent::Write);
constexpr uint8_t kAtomic = static_cast<uint8_t>(Intent::Atomic);
constexpr int kEarlier = 4;

constexpr uint32_t kChunk = 32;  // history_ is padded to this, for for_all_lanes

// The marks of earlier waves that an access must not find.
uint8_t clashes_with(Intent intent) {
  const uint8_t shareable = intent == Intent::Write ? 0 : static_cast<uint8_t>(intent);
  return ((kRead | kWrite | kAtomic) & ~shareable) << kEarlier;
}

// Records the access in `history`, and sets its host pointers. False if it needs a closer look.
KERMES_LANE_LOOPS bool mark_and_locate(Access& access, const Footprint& footprint,
                                       std::span<uint8_t> history, std::byte* memory) {
  constexpr uint64_t kEveryByte = 0x0101010101010101;
  const uint64_t mark = static_cast<uint8_t>(access.intent) * kEveryByte;
  const uint32_t origin = Footprint::origin(access);
  uint64_t found = 0;
  for (const Footprint::Run run : footprint.runs) {
    uint64_t at = origin + run.start;
    const uint64_t end = at + run.size;
    if (end > history.size()) return false;
    const auto mark_in_steps = [&](auto marks) {
      for (; at + sizeof marks <= end; at += sizeof marks) {
        std::memcpy(&marks, &history[at], sizeof marks);
        found |= marks;
        marks |= mark;
        std::memcpy(&history[at], &marks, sizeof marks);
      }
    };
    mark_in_steps(uint64_t{});
    mark_in_steps(uint32_t{});
    mark_in_steps(uint8_t{});
  }
  access.locate(0, memory);
  return (found & clashes_with(access.intent) * kEveryByte) == 0;
}

// Turns the marks of the running wave into those of an earlier one. A wave that read a byte and
// also updated it atomically was running a compare-and-swap loop, and only that counts.
KERMES_LANE_LOOPS void age(std::span<uint8_t> history) {
  for_all_lanes(history.size(), [=](size_t i) {
    const uint8_t marks = history[i];
    const uint8_t own = marks & (marks & kAtomic ? kAtomic | kWrite : kRead | kWrite);
    history[i] = (marks & 0xf0) | own << kEarlier;
  });
}

}  // namespace

Lds::Lds(uint32_t size, Banks banks, Counters& counters)
    : size_(size),
      banks_(banks),
      counters_(counters),
      words_((size + 3) / 4),
      history_((size + kChunk - 1) / kChunk * kChunk) {}

void Lds::begin_workgroup() { std::ranges::fill(words_, kPoison); }

void Lds::end_turn() {
  if (!std::exchange(touched_, false)) return;
  for (const Suspect& suspect : suspects_) {
    if (history_[suspect.address] & kAtomic) continue;
    throw Stop{FaultKind::Race,
               "the wave reads shared memory at " + hex(suspect.address) +
                   ", which another wave updated with no barrier between (a race)",
               suspect.address, suspect.pc};
  }
  suspects_.clear();
  age(history_);
}

void Lds::pass_barrier() { std::ranges::fill(history_, 0); }

void Lds::resolve(Access& access) {
  const Footprint& footprint = Footprint::of(access, banks_);
  touched_ = true;
  counters_.lds_bank_conflicts += footprint.conflicts;
  if (!mark_and_locate(access, footprint, {history_.data(), size_},
                       reinterpret_cast<std::byte*>(words_.data()))) {
    examine(access);
  }
}

void Lds::examine(const Access& access) {
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint64_t address = access.address[lane];
    if (address + access.bytes > size_) {
      throw Stop{FaultKind::Lds,
                 access.describe(lane) + ", outside the workgroup's " + std::to_string(size_) +
                     " bytes of shared memory",
                 address};
    }
    for (uint32_t at = address; at < address + access.bytes; ++at) {
      const uint8_t earlier = (history_[at] & clashes_with(access.intent)) >> kEarlier;
      if (earlier == kAtomic && access.intent == Intent::Read) {
        suspects_.push_back({at, access.pc});
      } else if (earlier != 0) {
        throw Stop{FaultKind::Race,
                   access.describe(lane) + " in shared memory, which another wave " +
                       (earlier == kRead ? "read" : "wrote") + " with no barrier between (a race)",
                   at};
      }
    }
  });
}

}  // namespace kermes::sim::isa
