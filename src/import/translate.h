// The one mapping from StableHLO onto the core IR. This walks the program; rules/ says what
// each op becomes.
#pragma once

#include "import/site.h"

namespace kermes::import {

// The program is the function named main, or else the only one. See CheckedProgram for `checks`.
ir::Program translate(const tree::Module& module, const DeviceConfig& device_config,
                      std::vector<Check>* checks = nullptr);

// Adds a block's ops to `b`, with `arguments` for its parameters, and gives what it returns.
ir::Values translate_block(Translation& translation, ir::Builder& b, const tree::Block& block,
                           const ir::Values& arguments, Bindings bindings);

// The tensor types that `values` flatten to. Throws Unimplemented, naming `user`, for a type
// that the IR cannot hold.
std::vector<ir::Type> flat_types(const std::vector<tree::Value>& values, std::string_view user,
                                 const ir::Location& location);

// " at file:line", or nothing.
std::string at(const ir::Location& location);

}  // namespace kermes::import
