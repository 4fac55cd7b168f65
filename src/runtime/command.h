// One command of a batch, on its own.
#pragma once

#include "runtime/backend.h"

namespace kermes::runtime {

inline void run_command(Backend& backend, const Command& command,
                        std::span<void* const> addresses) {
  std::vector<void*> arguments = command.arguments(addresses);
  if (command.kernel) return backend.launch(*command.kernel, arguments);
  backend.copy(arguments[0], arguments[1], command.bytes);
}

}  // namespace kermes::runtime
