// Shared memory through which one process sends long messages to another on its machine.
//
// It has no name in any file system. The writer tells the reader of it over their connection, which
// only a member can have, and the reader opens it through /proc, which only the same user can. It
// can neither shrink nor be written through that mapping. It holds bytes alone: what they are, and
// when a slot is full or free, is said on the connection.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace kermes::runtime::tcp {

class Ring {
 public:
  // Together they stay in a processor's cache.
  static constexpr size_t kSlots = 8, kSlotBytes = 256 << 10;

  // Each gives null if it cannot be had, as in another container. The socket then serves.
  static std::unique_ptr<Ring> create();
  static std::unique_ptr<Ring> open(std::string_view invitation);

  Ring(const Ring&) = delete;
  ~Ring();

  const std::string& invitation() const { return invitation_; }
  void close_to_others();

  // Both ends go round the slots in the same order.
  char* next_slot() { return bytes_ + used_++ % kSlots * kSlotBytes; }

 private:
  explicit Ring(int file) : file_(file) {}
  bool map(int protection);

  int file_;
  char* bytes_ = nullptr;
  size_t used_ = 0;
  std::string invitation_;
};

}  // namespace kermes::runtime::tcp
