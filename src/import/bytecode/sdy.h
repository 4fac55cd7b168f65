// Shardy's ops, whose properties are stored as VHLO's are: see vhlo.h.
#pragma once

#include "import/bytecode/vhlo.h"

namespace kermes::import::bytecode {

// For a name such as "sdy.mesh". That of any other op has no properties.
Schema sdy_schema(std::string_view name);

}  // namespace kermes::import::bytecode
