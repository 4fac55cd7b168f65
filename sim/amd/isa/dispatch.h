// The interpreter of AMD GPU machine code, as the simulated driver sees it.
//
// Threading: Interpreter::run executes a whole grid on the calling thread. Several threads may
// call run and forget_code on one Interpreter at once.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace kermes::sim::isa {

class RaceCheck;

// Told of a kernel's accesses to one allocation.
class Watcher {
 public:
  virtual ~Watcher() = default;
  // An answer stops the kernel. It says what is wrong, as in "reads 0x100, which ...".
  virtual std::optional<std::string> read(uint64_t address, uint64_t bytes) = 0;
  virtual void write(uint64_t address, uint64_t bytes) = 0;
};

struct Allocation {
  uint64_t base = 0;  // GPU address
  uint64_t size = 0;
  std::byte* host = nullptr;  // where the interpreter finds the byte at `base`
  Watcher* watcher = nullptr;
  std::byte* history = nullptr;  // for a RaceCheck, which passes over memory that has none
};

// The memory that a GPU can reach. An answer is remembered until its dispatch ends, and must stay
// mapped for that long.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;
  virtual std::optional<Allocation> find(uint64_t address) const = 0;
};

// Where flat addresses reach shared memory and scratch. Each aperture spans 4 GiB.
inline constexpr uint64_t kLdsAperture = uint64_t{1} << 48;
inline constexpr uint64_t kScratchAperture = uint64_t{2} << 48;

// One kernel dispatch packet and its surroundings. Addresses are GPU addresses.
struct Dispatch {
  uint64_t descriptor = 0;  // the packet's kernel_object
  uint64_t packet = 0;
  uint64_t kernarg = 0;
  uint64_t queue = 0;  // amd_queue_t
  uint64_t id = 0;
  std::array<uint32_t, 3> grid = {1, 1, 1};  // in work-items
  std::array<uint32_t, 3> workgroup = {1, 1, 1};
  uint32_t group_segment_bytes = 0;
  uint32_t private_segment_bytes = 0;
  // The queue's scratch memory. The interpreter keeps each lane's bytes itself, so as to check
  // them, but a kernel that touches scratch while this is 0 faults.
  uint64_t scratch_base = 0;
  uint64_t seed = 0;                          // shuffles workgroups and waves
  const std::atomic<bool>* cancel = nullptr;  // once set, run soon returns a kCancelled fault
  RaceCheck* races = nullptr;                 // for global memory
};

// What the driver needs to know of a kernel descriptor.
struct KernelInfo {
  uint32_t wave_size = 0;
  uint32_t scratch_bytes = 0;  // for each lane
  uint32_t vgprs = 0;          // as allocated, accumulation registers included
};

struct Counters {
  uint64_t instructions = 0;  // one for each wave that executes one
  uint64_t matrix_instructions = 0;
  uint64_t bytes_read = 0;  // global memory, as the lanes ask for it
  uint64_t bytes_written = 0;
  uint64_t cache_lines = 0;         // distinct lines that each vector memory instruction touches
  uint64_t lds_bank_conflicts = 0;  // extra passes that shared-memory instructions need
};

enum class FaultKind {
  Memory,       // outside every allocation
  Lds,          // outside the workgroup's shared memory
  Scratch,      // outside the lane's scratch
  MissingWait,  // a result used before its wait instruction
  Race,         // two accesses meet with nothing to order them
  Unfenced,     // a Watcher refused a read
  IllegalInstruction,
  BadDispatch,  // the packet or the descriptor is wrong
  Trap,
  Cancelled,
};

struct Fault {
  FaultKind kind;
  uint64_t pc = 0;
  uint64_t address = 0;  // for kMemory, kLds, kScratch and kRace
  // What went wrong, with the instruction's text and address. The driver adds the kernel's name.
  std::string message;
};

// Runs the kernels of one GPU, and keeps their decoded code.
class Interpreter {
 public:
  // Null if `target` ("gfx1100") is of no known family. `memory` must outlive the result.
  static std::unique_ptr<Interpreter> create(std::string_view target, const AddressSpace& memory);
  virtual ~Interpreter() = default;

  // Empty if `descriptor` lies outside every allocation.
  virtual std::optional<KernelInfo> inspect(uint64_t descriptor) const = 0;

  // Adds to `counters`, also when the kernel faults.
  virtual std::optional<Fault> run(const Dispatch& dispatch, Counters& counters) = 0;

  // Drops the code decoded from a range that was freed or rewritten.
  virtual void forget_code(uint64_t address, uint64_t size) = 0;
};

}  // namespace kermes::sim::isa
