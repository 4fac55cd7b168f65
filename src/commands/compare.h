// Judging a check, as StableHLO's reference interpreter does.
#pragma once

#include "commands/array.h"
#include "import/check.h"

namespace kermes::commands {

// Says what differs, if the check fails. The arrays have one type.
std::optional<std::string> compare(const import::Check& check, const Array& actual,
                                   const Array& expected);

}  // namespace kermes::commands
