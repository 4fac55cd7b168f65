// What `--set` can make go wrong: with the way that the machine is set up, and while it runs.
#pragma once

#include <cstdint>
#include <optional>

namespace kermes::sim {

enum class System { Linux, WithoutCards, Wsl };

// The kernel driver that has the cards. kGraphics is amdgpu without its compute half.
enum class KernelDriver { Amdgpu, Graphics, None, Radeon, Vfio };

enum class NodeState { Open, Missing, Forbidden };

struct Setup {
  System system = System::Linux;
  KernelDriver driver = KernelDriver::Amdgpu;
  NodeState kfd = NodeState::Open, render = NodeState::Open;
  bool has_queues = true;                  // to spare
  bool checks_save_area = true;            // as Linux does from 6.12
  bool preempts = true;                    // amdgpu's parameter cwsr_enable
  uint32_t group = 0;                      // that owns the device nodes
  std::optional<uint32_t> target_version;  // that the driver reports for the first card

  bool has_cards() const { return system == System::Linux; }
  bool has_amdgpu() const { return has_cards() && driver <= KernelDriver::Graphics; }
  bool computes() const { return has_cards() && driver == KernelDriver::Amdgpu; }
};

// Strikes the first card in place of one of the application's kernels.
struct InjectedFault {
  enum class Kind { Memory, Instruction, Lost, Hang, Skip };

  Kind kind = Kind::Memory;
  uint64_t kernel = 1;  // counting from 1
};

}  // namespace kermes::sim
