// Generated kernels as bytes, for serialised executables and the cache on disk. Only the build of
// Kermes that wrote them reads them, so their layout is free to change.
#pragma once

#include "compiler/target.h"

namespace kermes::compiler {

struct KernelCode {
  std::string signature;  // Its fusion's plan::signature, and whether it is deterministic.
  Binary binary;
};

using KernelCodePtr = std::shared_ptr<const KernelCode>;

struct MachineCode {
  std::string processor;  // The Target::processor that can run it.
  std::vector<KernelCodePtr> kernels;
};

// Differs between any two builds that differ at all.
const std::string& build_id();

std::string encode(const MachineCode& code);
// Nothing if another build wrote the bytes. Throws InvalidArgument if they are damaged.
std::optional<MachineCode> decode_machine_code(std::string_view bytes);

}  // namespace kermes::compiler
