// What `--set` can make go wrong: with the way that the machine is set up, and while it runs.
#pragma once

#include <cstdint>
#include <optional>

namespace kermes::sim {

enum class System { kLinux, kWithoutCards, kWsl };

// The kernel driver that has the cards. kGraphics is amdgpu without its compute half.
enum class KernelDriver { kAmdgpu, kGraphics, kNone, kRadeon, kVfio };

enum class NodeState { kOpen, kMissing, kForbidden };

struct Setup {
  System system = System::kLinux;
  KernelDriver driver = KernelDriver::kAmdgpu;
  NodeState kfd = NodeState::kOpen, render = NodeState::kOpen;
  bool has_queues = true;                  // to spare
  bool checks_save_area = true;            // as Linux does from 6.12
  bool preempts = true;                    // amdgpu's parameter cwsr_enable
  uint32_t group = 0;                      // that owns the device nodes
  std::optional<uint32_t> target_version;  // that the driver reports for the first card

  bool has_cards() const { return system == System::kLinux; }
  bool has_amdgpu() const { return has_cards() && driver <= KernelDriver::kGraphics; }
  bool computes() const { return has_cards() && driver == KernelDriver::kAmdgpu; }
};

// Strikes the first card in place of one of the application's kernels.
struct InjectedFault {
  enum class Kind { kMemory, kInstruction, kLost, kHang, kSkip };

  Kind kind = Kind::kMemory;
  uint64_t kernel = 1;  // counting from 1
};

}  // namespace kermes::sim
