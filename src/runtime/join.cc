#include "runtime/join.h"

#include <algorithm>
#include <atomic>

namespace kermes::runtime {

void finish_after(const std::vector<Event>& parts, const Event& joined) {
  auto has_succeeded = [](const Event& part) { return part.is_ready() && !part.wait(); };
  if (std::ranges::all_of(parts, has_succeeded)) return joined.finish();
  // A failure takes the count below zero for good.
  auto left = std::make_shared<std::atomic<int64_t>>(std::ssize(parts));
  for (const Event& part : parts) {
    part.on_ready([left, joined](const Error* error) {
      if (error ? left->exchange(0) > 0 : --*left == 0) joined.finish(error);
    });
  }
}

}  // namespace kermes::runtime
