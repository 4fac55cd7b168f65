// Finds races in global memory, for one operation: a kernel's launch, or a copy.
//
// Each word remembers one write and one read, stamped with their operation and a step within it.
// Waves run one at a time, so the steps at which the workgroup, its latest barrier and the wave's
// turn began tell whose an earlier step was. What a word forgets can hide a race, but never invents
// one.
//
// Threading: a RaceCheck is for one thread. Those of several threads may share a history.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "isa/dispatch.h"

namespace kermes::sim::isa {

enum class Touch : uint8_t {
  Read,
  Write,
  AtomicRead,
  AtomicWrite,  // or an update that returns nothing
  AtomicBoth,
};

// A race throws a Stop.
class RaceCheck {
 public:
  // Of Allocation::history, for each byte of memory. It starts as zeros.
  static constexpr uint64_t kHistoryBytes = 4;

  // Describes another operation, unless that one is sure to have ended before this one.
  using Rival = std::function<std::optional<std::string>(uint32_t operation)>;

  // Operations count from 1. With `any_writer`, waves may write different values to one place.
  RaceCheck(uint32_t operation, Rival rival, bool any_writer)
      : operation_(operation), rival_(std::move(rival)), any_writer_(any_writer) {}

  // A copy is a single turn.
  void begin_workgroup();
  void begin_turn();
  void end_turn();
  void pass_barrier();

  // Before the data moves. The range must lie in the allocation.
  void touch(const Allocation& allocation, Touch touch, uint64_t address, uint64_t size,
             uint64_t pc = 0);
  // After it has moved.
  void end_instruction();

 private:
  struct Stamp {
    uint64_t bytes : 4;  // a bit for each
    uint64_t atomic : 1;
    uint64_t operation : 27;
    uint64_t step : 32;
  };

  // The bytes of one word that an instruction touches.
  struct Word {
    uint64_t address;
    const std::byte* host;
    uint32_t bytes;
    uint64_t pc;
  };

  // A clash that may yet prove innocent.
  struct Suspect {
    Word word;
    Stamp other;
    uint32_t old_value = 0;
  };

  void read(const Word& word, uint64_t* history);
  void write(const Word& word, uint64_t* history, Touch touch);
  void acquire(const Word& word, Stamp written);
  bool precedes(Stamp stamp);
  bool clashes(const Word& word, Stamp stamp) {
    return (stamp.bytes & word.bytes) && !precedes(stamp);
  }
  Stamp stamp(const Word& word, bool atomic, Stamp old) const;
  [[noreturn]] void report(const Word& word, const char* mine, Stamp other,
                           const char* theirs) const;

  const uint32_t operation_;
  const Rival rival_;
  const bool any_writer_;
  std::array<uint32_t, 64> known_earlier_ = {};  // operations, each at its number's remainder

  uint32_t step_ = 1;
  uint32_t workgroup_start_ = 0;
  uint32_t barrier_step_ = 0;
  uint32_t turn_start_ = 0;
  // The latest step that atomics have made known: to the wave, to all of its workgroup, and to
  // some of it, who tell the others at the next barrier.
  uint32_t known_to_wave_ = 0;
  uint32_t known_to_all_ = 0;
  uint32_t known_to_some_ = 0;

  // Reads of what another wave updated atomically, innocent if they start a compare-and-swap loop.
  std::unordered_map<uint64_t, Suspect> early_reads_;
  // Writes over another wave's, innocent if they change nothing.
  std::vector<Suspect> rewrites_;
};

}  // namespace kermes::sim::isa
