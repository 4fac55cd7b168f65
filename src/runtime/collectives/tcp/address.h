// What a process publishes so that the others can connect to it.
#pragma once

#include <string>

#include "support/text.h"

namespace kermes::runtime::tcp {

struct Address {
  std::string ip;
  int port = 0;
  std::string key;  // Random, and new for each client: see credentials.h.
};

inline std::string process_name(int process, const Address& address) {
  return cat("process ", process, " (", address.ip, ')');
}

}  // namespace kermes::runtime::tcp
