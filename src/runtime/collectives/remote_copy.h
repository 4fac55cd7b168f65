// A copy between devices of two processes. Each process asks for its own half, in the same order
// among its copies and collectives as the other does. If either half fails, so does the transport.
#pragma once

#include "runtime/collectives/transport.h"
#include "runtime/device.h"

namespace kermes::runtime {

// The devices' ids.
struct RemoteCopy {
  std::shared_ptr<Transport> transport;
  int from = 0, to = 0;

  Event send(const Buffer& buffer) const;
  Buffer receive(Device& device, int64_t bytes) const;
};

}  // namespace kermes::runtime
