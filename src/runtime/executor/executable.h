// A program compiled for one device.
#pragma once

#include <span>

#include "ir/op.h"
#include "runtime/device.h"
#include "runtime/executor/host_channels.h"

namespace kermes::compiler {
struct MachineCode;
class Target;
}  // namespace kermes::compiler

namespace kermes::runtime {

struct LoadedProgram;
struct LoadedPlan;

struct Execution {
  std::vector<Buffer> results;
  Event done;  // Also each result's `ready`, unless it had to be cut to a run-time size.
  // The results' types, if any has a size that only the run decides. Otherwise empty.
  std::vector<ir::Type> types;
};

// The bytes of a device's memory that a run takes.
struct Footprint {
  int64_t arguments = 0, results = 0;
  int64_t aliased = 0;  // Of the results, which donated arguments hold.
  int64_t temporaries = 0;

  int64_t peak() const { return arguments + results - aliased + temporaries; }
};

// Safe to run from many threads at once. It keeps its device open, and may go while it runs.
class Executable {
 public:
  // With no device it describes the program and holds its code, but cannot be run.
  Executable(std::shared_ptr<Device> device, LoadedProgram program, int rank = 0);

  Device& device() const { return *device_; }
  const std::string& name() const { return name_; }
  const std::vector<ir::Type>& parameter_types() const { return parameter_types_; }
  // A size that only the run decides is at its bound here.
  const std::vector<ir::Type>& result_types() const { return result_types_; }
  // For each parameter, whether the program asks the caller to give it up.
  const std::vector<bool>& donated() const { return donated_; }
  // Of a program for several devices. The types above are those of one device's blocks.
  const std::vector<ir::Sharding>& parameter_shardings() const { return parameter_shardings_; }
  const std::vector<ir::Sharding>& result_shardings() const { return result_shardings_; }
  const std::vector<std::string>& collectives() const { return collectives_; }  // Of each exchange.
  int64_t temporary_bytes() const;
  int64_t offloaded_bytes() const;  // Of the host's memory.
  Footprint footprint() const;
  compiler::Target target() const;
  const compiler::MachineCode& code() const { return *code_; }
  // Whether it sends to the host or receives from it.
  bool has_effects() const { return has_effects_; }

  // Starts a run, or throws and changes nothing. A donated argument is overwritten in place if
  // `arguments` holds the only reference to its memory, so move it in, and drop it afterwards.
  // Otherwise it is copied first: to withhold a donation, keep a reference.
  // A program with effects needs `channels`, and returns only after its last use of them.
  // One whose results have run-time sizes returns once it has finished.
  Execution execute(std::span<const Buffer> arguments, HostChannels* channels = nullptr) const;

 private:
  friend class Run;

  std::shared_ptr<Device> device_;
  std::string name_;
  std::vector<ir::Type> parameter_types_, result_types_;
  std::vector<ir::Sharding> parameter_shardings_, result_shardings_;
  std::vector<std::string> collectives_;
  std::vector<bool> donated_;
  std::vector<ir::RunTimeSize> sizes_;
  bool has_effects_ = false, seeded_ = false;
  std::optional<uint64_t> seed_sequence_;  // If it is deterministic too.
  std::shared_ptr<const compiler::MachineCode> code_;
  std::shared_ptr<const LoadedPlan> loaded_;
  std::vector<Buffer> constants_;  // In the order of the plan's buffers.
  Buffer rank_;
};

}  // namespace kermes::runtime
