// The "optimised program" that a client gets back. Kermes's own stages are not XLA programs, so
// this is the signature around one opaque call, from which JAX reads the layouts.
#pragma once

#include "runtime/executor/executable.h"

namespace kermes::pjrt {

// An HloModuleProtoWithConfig. jaxlib takes MLIR text too, but converts it several times for each
// compilation, which costs more than compiling a small program.
inline constexpr std::string_view kHloStubFormat = "hlo_with_config";

std::string hlo_stub(const runtime::Executable& program, int64_t replicas, int64_t partitions);

}  // namespace kermes::pjrt
