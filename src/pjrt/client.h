// A client: the devices that its options opened, and those of the processes that it works with. It
// outlives the buffers and executables on them.
#pragma once

#include "pjrt/device.h"
#include "pjrt/topology.h"
#include "runtime/collectives/cluster.h"

struct PJRT_Client {
  PJRT_Client(const kermes::Options& options, kermes::runtime::KeyValueStore& store);
  ~PJRT_Client();

  PJRT_Device& device(int64_t id) const;  // Throws InvalidArgument if there is none.
  // These two throw InvalidArgument for what is another client's or another process's.
  PJRT_Device& own(PJRT_Device& device) const;
  kermes::pjrt::Memory& destination(PJRT_Memory* memory,
                                    PJRT_Device* device) const;  // `memory` wins.
  bool requires_determinism() const;  // Of every program that it runs now.

  std::vector<std::unique_ptr<PJRT_Device>> owned_devices;
  std::vector<PJRT_Device*> devices;  // By id. One of another process has no `runtime`.
  std::vector<PJRT_Device*> addressable_devices;
  int process = 0;
  bool (*asks_for_determinism)() = nullptr;               // The caller's, if it has given one.
  std::shared_ptr<kermes::runtime::Transport> transport;  // Null in a process on its own.
  std::vector<PJRT_Memory*> memories;
  PJRT_TopologyDescription topology;
};
