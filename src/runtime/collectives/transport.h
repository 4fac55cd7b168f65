// The seam between collectives and a network.
#pragma once

#include <cstdint>
#include <span>

#include "support/error.h"

namespace kermes::runtime {

class Device;

// Bytes in a device's memory, to or from the device of another process whose id is `peer`.
struct Message {
  int peer = 0;
  void* address = nullptr;
  int64_t bytes = 0;
};

// One for each client. Each of its devices may be in `exchange` at the same time.
class Transport {
 public:
  virtual ~Transport() = default;

  // An ordered call on `device`, whose id is `id`: see backend.h. All the messages are under way at
  // once, and it returns when it has finished with them. Those from one device to another are
  // matched in order. Throws an error that names a peer which has died or stalled, or whose
  // message is from another `program`.
  virtual void exchange(Device& device, int id, uint64_t program, std::span<const Message> sends,
                        std::span<const Message> receives) = 0;

  // From any thread, when a run that other processes take part in has failed here. They could
  // never be in step again, so every exchange from now on fails, here and there.
  virtual void abort(const Error& reason) = 0;
};

}  // namespace kermes::runtime
