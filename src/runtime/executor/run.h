// One run of a program on one device. All its memory is gathered before any of it is submitted, so
// a run that cannot be had changes nothing.
#pragma once

#include "plan/plan.h"
#include "runtime/collectives/rendezvous.h"
#include "runtime/executor/executable.h"

namespace kermes::runtime {

template <typename T>
Buffer upload_copy(Device& device, T value) {
  auto copy = std::make_shared<const T>(value);
  Buffer buffer = device.upload(copy.get(), sizeof value);
  buffer.ready.on_ready([copy](const Error*) {});
  return buffer;
}

// Temporaries are released with it: in stream order, that is safe as soon as it has been started.
class Run {
 public:
  // See Executable::execute for the arguments and for what `start` does.
  Run(const Executable& program, std::span<const Buffer> arguments);

  Execution start(HostChannels* channels, const Participant& participant = {});

 private:
  void check(std::span<const Buffer> arguments) const;
  void bind(plan::BufferId id, const Buffer& buffer);
  std::shared_ptr<Memory> allocate(plan::BufferId id, int64_t bytes);
  char* offloaded_block();
  void place_temporary(plan::BufferId id, const plan::Buffer& buffer);
  Event submit(const Participant& participant);
  Event run_here(HostChannels& channels, const Participant& participant);

  const Executable& program_;
  const std::shared_ptr<Device>& device_;
  const bool isolated_;
  Memory temporaries_;
  std::vector<std::shared_ptr<Memory>> isolated_temporaries_;
  std::optional<Buffer> seed_;
  std::vector<void*> addresses_;
  std::vector<Event> inputs_;  // Those that are pending or have failed.
  std::vector<Buffer> results_;
  std::shared_ptr<void> offloaded_;
};

}  // namespace kermes::runtime
