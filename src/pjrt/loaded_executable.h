// A program compiled for some of a client's devices.
#pragma once

#include <mutex>

#include "pjrt/buffer.h"
#include "pjrt/client.h"
#include "pjrt/compile_options.h"
#include "pjrt/executable.h"
#include "runtime/executor/multi_device_executable.h"

struct PJRT_LoadedExecutable {
 public:
  using Program = std::shared_ptr<const kermes::runtime::MultiDeviceExecutable>;

  PJRT_LoadedExecutable(const PJRT_Client& client, kermes::pjrt::Recipe recipe,
                        const kermes::compiler::MachineCode* known = nullptr);

  const PJRT_Client& client() const { return client_; }
  const std::vector<PJRT_Device*>& devices() const { return devices_; }  // This process's.
  std::span<PJRT_LogicalDeviceIds> logical_ids() { return logical_ids_; }
  const std::string& device_assignment() const { return options_.device_assignment; }
  const std::string& fingerprint();
  PJRT_Executable* describe();

  // For its own devices, or for another one: a program that was assigned none is compiled for each
  // on first use. So is one whose client has since asked for determinism.
  Program program(const PJRT_Device* device = nullptr);

  // Moves result `i` of a run to the memory that the program names for it.
  PJRT_Buffer* deliver(size_t i, const PJRT_Device& device, kermes::runtime::Execution& run) const;

  void release();
  bool is_deleted();

 private:
  struct Variant {
    kermes::ir::Dims device_ids;
    bool deterministic;
    Program program;
  };

  bool is_deterministic() const;
  Program compile(const kermes::ir::Dims& ids, bool deterministic,
                  const kermes::compiler::MachineCode* known = nullptr);
  void require_portable(const PJRT_Device& device) const;
  void require_alive() const;

  const PJRT_Client& client_;
  std::shared_ptr<const kermes::pjrt::Recipe> recipe_;
  kermes::pjrt::CompileOptions options_;
  std::vector<PJRT_Device*> devices_;
  std::vector<PJRT_LogicalDeviceIds> logical_ids_;  // For each of those.
  std::vector<std::shared_ptr<const kermes::ir::Type>> result_types_;
  kermes::pjrt::Placements placements_;
  std::mutex mutex_;
  std::vector<Variant> programs_;
  kermes::runtime::MultiDeviceExecutable::Part described_;
  std::string fingerprint_;  // Made on first use.
};

namespace kermes::pjrt {

void execute(PJRT_LoadedExecutable_Execute_Args& args);

}  // namespace kermes::pjrt
