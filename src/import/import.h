// From a program's bytes to the IR.
#pragma once

#include <array>
#include <string_view>

#include "import/check.h"
#include "import/device_config.h"
#include "import/source.h"

namespace kermes::import {

// The StableHLO version that clients are asked to serialise for.
inline constexpr std::array<int64_t, 3> kStablehloVersion = {1, 17, 0};

// Tells the format by its content. Calls are inlined, and a token becomes a bool[0]. Throws
// InvalidArgument for a malformed program, and Unimplemented naming an op or type that is not
// supported.
ir::Program read_program(std::string_view bytes, const DeviceConfig& device_config = {});

// The same, but the program may hold the checks of a StableHLO test.
CheckedProgram read_checked_program(const Source& source);

// What a program asks of one of main's parameters or results. Each is "" if it does not say.
struct Placement {
  std::string memory_kind;
  std::string layout;  // "default", "auto", or as XLA prints one: "{0,1}".
};

struct Placements {
  std::vector<Placement> parameters, results;  // Either may end early.
};

Placements read_placements(std::string_view bytes);

}  // namespace kermes::import
