// The address to listen on: always a single one of this machine's, never all of them.
#pragma once

#include <string>

namespace kermes::runtime::tcp {

// Takes an address, or an interface's name for its first one. Throws InvalidArgument, with the
// choices, if there is no such one.
std::string find_own_address(const std::string& listen_address);

}  // namespace kermes::runtime::tcp
