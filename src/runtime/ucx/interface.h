// The network interface to listen on. UCX is told an interface and a family, and binds to the first
// such address, so an address that is not the first cannot be honoured and is refused.
#pragma once

#include <string>

namespace kermes::runtime::ucx {

struct Interface {
  std::string name;     // "eth0"
  std::string address;  // "192.168.0.7"
  bool is_ipv6 = false;
};

// Takes a name or an address. Throws InvalidArgument, with the choices, if there is no such one.
Interface find_interface(const std::string& listen_address);

}  // namespace kermes::runtime::ucx
