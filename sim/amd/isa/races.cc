#include "isa/races.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

// A word's history is these two stamps.
constexpr size_t kLastWrite = 0;
constexpr size_t kRead = 1;

template <typename T>
T load(uint64_t& cell) {
  return std::bit_cast<T>(std::atomic_ref(cell).load(std::memory_order_relaxed));
}

template <typename T>
void store(uint64_t& cell, T value) {
  std::atomic_ref(cell).store(std::bit_cast<uint64_t>(value), std::memory_order_relaxed);
}

uint32_t value_of(const std::byte* word, uint32_t bytes) {
  uint32_t value = 0;
  for (uint32_t i = 0; i < 4; ++i) {
    if (bytes >> i & 1) value |= std::to_integer<uint32_t>(word[i]) << 8 * i;
  }
  return value;
}

}  // namespace

void RaceCheck::begin_workgroup() {
  workgroup_start_ = barrier_step_ = step_ + 1;
  known_to_all_ = known_to_some_ = 0;
}

void RaceCheck::begin_turn() {
  turn_start_ = ++step_;
  known_to_wave_ = known_to_all_;
}

void RaceCheck::end_turn() {
  known_to_some_ = std::max(known_to_some_, known_to_wave_);
  if (early_reads_.empty()) return;
  const Suspect& suspect = early_reads_.begin()->second;
  report(suspect.word, "reads", suspect.other, "updated");
}

void RaceCheck::pass_barrier() {
  barrier_step_ = step_ + 1;
  known_to_all_ = known_to_some_;
}

inline bool RaceCheck::precedes(Stamp stamp) {
  if (stamp.operation == operation_) {
    return stamp.step >= turn_start_ || stamp.step <= known_to_wave_ ||
           (stamp.step >= workgroup_start_ && stamp.step < barrier_step_);
  }
  uint32_t& known = known_earlier_[stamp.operation % known_earlier_.size()];
  if (known != stamp.operation && rival_(stamp.operation)) return false;
  known = stamp.operation;
  return true;
}

inline RaceCheck::Stamp RaceCheck::stamp(const Word& word, bool atomic, Stamp old) const {
  const bool extends = old.operation == operation_ && old.step == step_ && old.atomic == atomic;
  return {word.bytes | (extends ? old.bytes : 0U), atomic, operation_, step_};
}

inline void RaceCheck::read(const Word& word, uint64_t* history) {
  if (const auto written = load<Stamp>(history[kLastWrite]); clashes(word, written)) {
    if (!written.atomic) report(word, "reads", written, "wrote");
    early_reads_.try_emplace(word.address, word, written);
  }
  // A read that may be simultaneous with this one stays, since it clashes with more of what
  // follows.
  const auto earlier = load<Stamp>(history[kRead]);
  if (earlier.bytes == 0 || precedes(earlier)) store(history[kRead], stamp(word, false, earlier));
}

inline void RaceCheck::write(const Word& word, uint64_t* history, Touch touch) {
  const bool atomic = touch != Touch::Write;
  const char* const verb = atomic ? "updates" : "writes";
  const auto written = load<Stamp>(history[kLastWrite]);
  if (!(atomic && written.atomic) && clashes(word, written)) {
    if (atomic || written.atomic || written.operation != operation_) {
      report(word, verb, written, written.atomic ? "updated" : "wrote");
    }
    if (!any_writer_) {
      Word shared = word;
      shared.bytes &= written.bytes;
      rewrites_.push_back({shared, written, value_of(shared.host, shared.bytes)});
    }
  }
  const auto earlier = load<Stamp>(history[kRead]);
  if (touch == Touch::AtomicBoth) {
    acquire(word, written);
    // The read that starts a compare-and-swap loop is forgiven. Another queue's may be under way.
    if (!early_reads_.empty()) early_reads_.erase(word.address);
    if (earlier.operation != operation_ || earlier.step >= turn_start_) {
      store(history[kRead], Stamp{});
    } else if (clashes(word, earlier)) {
      report(word, verb, earlier, "read");
    }
  } else if (clashes(word, earlier)) {
    report(word, verb, earlier, "read");
  }
  store(history[kLastWrite], stamp(word, atomic, written));
}

// To see a write is to learn of every step up to it: too much, but it takes no clock for each wave.
void RaceCheck::acquire(const Word& word, Stamp written) {
  if (written.operation != operation_ || !(written.bytes & word.bytes)) return;
  known_to_wave_ = std::max<uint32_t>(known_to_wave_, written.step);
}

void RaceCheck::touch(const Allocation& allocation, Touch touch, uint64_t address, uint64_t size,
                      uint64_t pc) {
  if (!allocation.history) return;
  const auto for_each_word = [&](auto visit) {
    const uint64_t end = address - allocation.base + size;
    uint32_t bytes = 15 << (address - allocation.base) % 4 & 15;
    for (uint64_t at = (address - allocation.base) & ~3; at < end; at += 4, bytes = 15) {
      if (end - at < 4) bytes &= (1 << (end - at)) - 1;
      visit(Word{allocation.base + at, allocation.host + at, bytes, pc},
            reinterpret_cast<uint64_t*>(allocation.history + at * kHistoryBytes));
    }
  };
  if (touch == Touch::Read) {
    for_each_word([&](const Word& word, uint64_t* history) { read(word, history); });
  } else if (touch == Touch::AtomicRead) {
    for_each_word([&](const Word& word, uint64_t* history) {
      acquire(word, load<Stamp>(history[kLastWrite]));
    });
  } else {
    for_each_word([&](const Word& word, uint64_t* history) { write(word, history, touch); });
    // What the wave does after an atomic is not known to those who see it.
    if (touch != Touch::Write) ++step_;
  }
}

void RaceCheck::end_instruction() {
  for (const auto& [word, other, old_value] : rewrites_) {
    if (value_of(word.host, word.bytes) != old_value) report(word, "changes", other, "wrote");
  }
  rewrites_.clear();
}

void RaceCheck::report(const Word& word, const char* mine, Stamp other, const char* theirs) const {
  const uint64_t address = word.address + std::countr_zero<uint32_t>(word.bytes & other.bytes);
  std::string who = "another workgroup", lack;
  if (other.operation != operation_) {
    who = rival_(other.operation).value();
    lack = " with nothing to order the two";
  } else if (other.step >= workgroup_start_) {
    who = "another wave";
    lack = " with no barrier between";
  }
  throw Stop{FaultKind::Race,
             std::string("it ") + mine + " " + hex(address) + ", which " + who + " " + theirs +
                 lack + " (a race)",
             address, word.pc};
}

}  // namespace kermes::sim::isa
