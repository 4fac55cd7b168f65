// Where a process listens.
#pragma once

#include <string>

namespace kermes::runtime::ucx {

struct Address {
  std::string ip;      // For people.
  std::string worker;  // For UCX.
};

}  // namespace kermes::runtime::ucx
