// A kernel's machine code, loaded on a card.
#pragma once

#include "runtime/backend.h"
#include "runtime/hsa/card.h"

namespace kermes::runtime::hsa {

// Destroying it unloads the code, so keep it until the card has finished with it.
class CodeObject : public LoadedKernel {
 public:
  CodeObject(const Card& card, const compiler::Binary& binary);

  // Complete but for its header and its arguments.
  const hsa_kernel_dispatch_packet_t& packet() const { return packet_; }
  int64_t argument_bytes() const { return argument_bytes_; }

 private:
  std::string elf_;  // ROCr points debuggers at it for as long as it is loaded.
  Owned<hsa_code_object_reader_t, &Library::hsa_code_object_reader_destroy> reader_;
  Owned<hsa_executable_t, &Library::hsa_executable_destroy> executable_;
  hsa_kernel_dispatch_packet_t packet_{};
  uint32_t argument_bytes_ = 0;
};

}  // namespace kermes::runtime::hsa
