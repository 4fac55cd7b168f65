// XLA's HloModuleProto, which TensorFlow sends. Each instruction is written into the tree as the
// StableHLO op that means the same, so one set of rules serves both.
#pragma once

#include "import/tree.h"

namespace kermes::import::hlo {

// Whether `bytes` start as a module does, or as a message whose first field is one: an
// HloModuleProtoWithConfig, or the HloProto that XLA dumps.
bool is_module(std::string_view bytes);

std::unique_ptr<tree::Module> read_module(std::string_view bytes);

}  // namespace kermes::import::hlo
