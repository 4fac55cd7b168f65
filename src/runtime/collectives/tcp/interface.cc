#include "runtime/collectives/tcp/interface.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "support/error.h"

namespace kermes::runtime::tcp {
namespace {

struct Interface {
  std::string name, address;
};

std::string as_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, address, text.data(), text.size());
  return text.data();
}

// Empty for a link-local address, which means nothing without its link, or one that is not IP.
std::string usable_address(const sockaddr* address) {
  if (address && address->sa_family == AF_INET) {
    std::string text = as_text(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr);
    return text.starts_with("169.254.") ? "" : text;
  }
  if (address && address->sa_family == AF_INET6) {
    const in6_addr* bits = &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
    return IN6_IS_ADDR_LINKLOCAL(bits) ? "" : as_text(AF_INET6, bits);
  }
  return "";
}

// IPv4 comes first.
std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    fail(ErrorCode::FailedPrecondition, "network: cannot list interfaces: ", std::strerror(errno));
  }
  std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<Interface> found;
  for (bool is_ipv6 : {false, true}) {
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
      Interface next{entry->ifa_name, usable_address(entry->ifa_addr)};
      if (!next.address.empty() && (entry->ifa_addr->sa_family == AF_INET6) == is_ipv6 &&
          (entry->ifa_flags & IFF_RUNNING)) {
        found.push_back(next);
      }
    }
  }
  return found;
}

}  // namespace

std::string find_own_address(const std::string& listen_address) {
  in6_addr bits{};  // An IPv6 address has many spellings.
  bool is_ipv6 = inet_pton(AF_INET6, listen_address.c_str(), &bits) == 1;
  std::string wanted = is_ipv6 ? as_text(AF_INET6, &bits) : listen_address;
  std::vector<std::string> choices;
  for (const Interface& interface : list_interfaces()) {
    if (interface.name == wanted || interface.address == wanted) return interface.address;
    choices.push_back(cat(interface.address, " (", interface.name, ')'));
  }
  invalid_argument("listen_address: got '", listen_address, "', but it must be the name or an ",
                   "address of one of this machine's interfaces: ", join(choices));
}

}  // namespace kermes::runtime::tcp
