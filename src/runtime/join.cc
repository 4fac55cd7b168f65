#include "runtime/join.h"

#include <algorithm>

namespace kermes::runtime {

// After a failure the count stays at zero or below.
void Join::finish_part(const Error* error) {
  if (error ? left_.exchange(0) > 0 : --left_ == 0) joined_.finish(error);
}

std::weak_ptr<Join> finish_after(const std::vector<Event>& parts, const Event& joined) {
  if (std::ranges::all_of(parts, [](const Event& x) { return x.is_ready() && !x.wait(); })) {
    joined.finish();
    return {};
  }
  auto join = std::make_shared<Join>(joined, std::ssize(parts));
  for (const Event& part : parts)
    part.on_ready([join](const Error* error) { join->finish_part(error); });
  return join;
}

}  // namespace kermes::runtime
