// The instructions that make a wave wait: for its own accesses, or at a barrier for the others.
#include "isa/instruction.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

constexpr uint32_t kAny = ~0U;

// Each is how many accesses may stay in flight.
InstructionPtr wait_for(uint32_t vector_memory, uint32_t lds, uint32_t scalar_memory) {
  return make_instruction([=](Wave& wave) {
    wave.waits.wait(Queue::VectorMemory, vector_memory);
    wave.waits.wait(Queue::Lds, lds);
    // Scalar loads return in any order, so only a count of zero says anything about one of them.
    if (scalar_memory == 0) wave.waits.wait(Queue::ScalarMemory, 0);
  });
}

InstructionPtr decode_counters(const Assembly& assembly) {
  const std::string& name = assembly.name;
  if (name == "s_waitcnt" && !assembly.family->splits_counters) {
    const uint32_t lgkm = assembly.number("lgkmcnt", kAny);
    return wait_for(assembly.number("vmcnt", kAny), lgkm, lgkm);
  }
  // RDNA4 keeps the old instruction, but ignores its operand.
  if (is_one_of(name, "s_waitcnt s_wait_idle")) return wait_for(0, 0, 0);
  const uint32_t low = assembly.first_word & 63;
  const uint32_t high = assembly.first_word >> 8 & 63;
  if (name == "s_wait_loadcnt") return wait_for(low, kAny, kAny);
  if (name == "s_wait_loadcnt_dscnt") return wait_for(high, low, kAny);
  if (is_one_of(name, "s_wait_dscnt s_wait_storecnt_dscnt")) return wait_for(kAny, low, kAny);
  if (name == "s_wait_kmcnt") return wait_for(kAny, kAny, low);
  // What these count writes no register, or is never issued by a compute kernel.
  if (is_one_of(name,
                "s_waitcnt_vscnt s_wait_storecnt s_wait_expcnt s_wait_samplecnt s_wait_bvhcnt")) {
    return wait_for(kAny, kAny, kAny);
  }
  return nullptr;
}

// A wave signals that it has arrived, and later waits for the others' signals. Its turn ends at
// the wait, which is right as long as it leaves shared memory alone between the two.
InstructionPtr decode_split_barrier(const Assembly& assembly) {
  constexpr int16_t kWorkgroupBarrier = -1;
  const Operand& barrier = assembly.operand(0);
  if (!barrier.is_constant() || static_cast<int16_t>(barrier.integer) != kWorkgroupBarrier) {
    unsupported("any barrier but the workgroup's");
  }
  return make_instruction([signals = assembly.has_word("signal")](Wave& wave) {
    if (wave.has_signalled == signals) {
      throw Stop{FaultKind::MissingWait,
                 signals ? "the wave signals a barrier twice with no s_barrier_wait between"
                         : "the wave waits at a barrier that it has not signalled"};
    }
    wave.has_signalled = signals;
    return signals ? Flow::Next : Flow::Barrier;
  });
}

}  // namespace

InstructionPtr decode_waiting(const Assembly& assembly) {
  if (assembly.name == "s_barrier") return make_instruction([](Wave&) { return Flow::Barrier; });
  if (is_one_of(assembly.name, "s_barrier_signal s_barrier_wait")) {
    return decode_split_barrier(assembly);
  }
  return decode_counters(assembly);
}

}  // namespace kermes::sim::isa
