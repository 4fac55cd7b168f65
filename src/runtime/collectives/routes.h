// What one rank sends and receives in an exchange.
#pragma once

#include <vector>

#include "ir/devices.h"
#include "runtime/collectives/transport.h"

namespace kermes::runtime {

struct Range {
  void* address = nullptr;
  int64_t bytes = 0;
};

// Here a message's peer is a rank, which may be the sender's own.
struct Routes {
  Routes(const ir::Routing& routing, int rank, Range from, Range to);

  std::vector<Message> sends, receives;
};

}  // namespace kermes::runtime
