// One message to or from another process.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kermes::runtime::tcp {

// Once started, it and its bytes must stay where they are until it is done or the network is
// closed.
struct Transfer {
  enum class Status { Pending, Done, WrongSize, WrongProgram, Lost };

  int process = 0;
  uint64_t tag = 0;  // Those with one tag are matched in order.
  bool is_send = false;
  void* bytes = nullptr;
  size_t size = 0;
  uint64_t program = 0;             // The two ends must agree on it.
  Status status = Status::Pending;  // The network's to read and write.
};

}  // namespace kermes::runtime::tcp
