#include "ir/devices.h"

#include "support/text.h"

namespace kermes::ir {
namespace {

std::string describe(const Axes& axes, bool is_open = false) {
  std::vector<std::string> parts;
  for (auto [stride, size] : axes) parts.push_back(cat(size, " by ", stride));
  if (is_open) parts.emplace_back("?");
  return cat('{', join(parts), '}');
}

}  // namespace

std::string to_string(const Sharding& sharding) {
  std::vector<std::string> dims;
  for (const Axes& axes : sharding.dims) {
    dims.push_back(describe(axes, contains(sharding.open, std::ssize(dims))));
  }
  std::string text = cat('[', join(dims), ']');
  if (!sharding.unreduced.empty()) text += " unreduced " + describe(sharding.unreduced);
  if (!sharding.replicated.empty()) text += " replicated " + describe(sharding.replicated);
  if (!sharding.order.empty()) text += cat(" on ", sharding.order);
  return text;
}

std::string to_string(const Routing& routing) {
  constexpr const char* kPatterns[] = {"gather", "all to all", "scatter", "permute"};
  return cat(kPatterns[static_cast<int>(routing.pattern)], ' ', routing.groups, " for ",
             routing.collective);
}

}  // namespace kermes::ir
