#include "isa/wait_counters.h"

#include "isa/stop.h"

namespace kermes::sim::isa {

Halves Halves::of(const Operand& operand) {
  if (operand.is_constant()) return {};
  const uint32_t index = operand.index + (operand.kind == Operand::kVgpr ? kScalarRegisters : 0);
  return {static_cast<uint16_t>(2 * index + (operand.part == Part::High)),
          static_cast<uint16_t>(operand.part == Part::Whole ? 2 * operand.count : 1)};
}

void WaitCounters::reset(const Family& family) {
  split_ = family.splits_counters;
  for (Queue queue : {Queue::VectorMemory, Queue::Lds, Queue::ScalarMemory}) wait(queue, 0);
}

void WaitCounters::issue(Queue queue, Halves result) {
  wait(queue, kDepth - 1);
  for (uint32_t half = result.first; half < result.first + result.count; ++half) {
    // A register may be loaded twice without a wait only if the later load surely lands last.
    if (pending_[half] && (owner_[half] != queue || queue == Queue::ScalarMemory)) stop(half);
    ++pending_[half];
    owner_[half] = queue;
  }
  awaited_ += result.count;
  Fifo& fifo = fifos_[static_cast<int>(queue)];
  fifo.results[fifo.issued++ % kDepth] = result;
}

void WaitCounters::wait(Queue queue, uint32_t count) {
  Fifo& fifo = fifos_[static_cast<int>(queue)];
  while (fifo.issued - fifo.retired > count) {
    const Halves result = fifo.results[fifo.retired++ % kDepth];
    for (uint32_t i = 0; i < result.count; ++i) --pending_[result.first + i];
    awaited_ -= result.count;
  }
}

void WaitCounters::stop(uint32_t half) const {
  static constexpr const char* kWaits[][2] = {{"s_waitcnt vmcnt", "s_wait_loadcnt"},
                                              {"s_waitcnt lgkmcnt", "s_wait_dscnt"},
                                              {"s_waitcnt lgkmcnt", "s_wait_kmcnt"}};
  uint32_t index = half / 2;
  std::string name = "s";
  if (index >= kScalarRegisters) {
    index -= kScalarRegisters;
    name = index < kFirstAgpr ? "v" : "a";
  }
  throw Stop{FaultKind::MissingWait,
             name + std::to_string(index % kFirstAgpr) + " is used before the " +
                 kWaits[static_cast<int>(owner_[half])][split_] + " that completes its load"};
}

}  // namespace kermes::sim::isa
