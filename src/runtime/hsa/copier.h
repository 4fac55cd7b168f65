// Copies within a card are kernels, which keep their place in the queue without a wait on the host.
#pragma once

#include "runtime/hsa/code_object.h"

namespace kermes::runtime::hsa {

// One packet of a command. Only a very long copy has several.
struct Piece {
  hsa_kernel_dispatch_packet_t packet;  // Complete but for its header and its arguments.
  int64_t argument_bytes = 0;           // As the kernel declares them.
  int64_t offset = 0;                   // To be added to each of the command's addresses.

  std::vector<void*> arguments(std::vector<void*> addresses) const {
    for (void*& address : addresses) address = static_cast<char*>(address) + offset;
    return addresses;
  }
};

// For the thread that feeds the card. It must outlive the packets that it makes.
class Copier {
 public:
  explicit Copier(Backend& backend) : backend_(backend) {}

  // Their arguments are where to copy to, and from.
  std::vector<Piece> pieces(int64_t bytes, bool is_word_aligned);
  std::vector<Piece> pieces(const Command& command);  // A launch is one piece.

 private:
  Backend& backend_;
  KernelPtr of_words_, of_bytes_;  // Compiled when first needed.
};

}  // namespace kermes::runtime::hsa
