// An event that stands for several.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/event.h"

namespace kermes::runtime {

// It lives for as long as one of its parts is pending.
class Join {
 public:
  Join(Event joined, int64_t parts) : joined_(std::move(joined)), left_(parts) {}

  void finish_part(const Error* error);  // From any thread. An error ends it, whatever is left.

 private:
  const Event joined_;
  std::atomic<int64_t> left_;
};

// Finishes `joined`, which is pending, when all of `parts` are done or as soon as one has failed.
std::weak_ptr<Join> finish_after(const std::vector<Event>& parts, const Event& joined);

}  // namespace kermes::runtime
