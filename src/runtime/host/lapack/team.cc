#include "runtime/host/lapack/team.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace kermes::runtime::host::lapack {
namespace {

constexpr int kMaxCallers = 64;      // OpenBLAS has a fixed table of buffers for them.
constexpr int64_t kWholeTiles = 16;  // Its kernels are slow on a ragged edge.

}  // namespace

Team::Team(ThreadPool& pool, const std::atomic<bool>& abandoned)
    : pool_(pool), abandoned_(abandoned), size_(std::min(pool.threads(), kMaxCallers)) {}

Team Team::alone() const {
  Team one = *this;
  one.size_ = 1;
  return one;
}

void Team::each(int64_t count, const std::function<void(int64_t)>& task) const {
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  pool_.run(std::min<int64_t>(count, size_), [&](int64_t /*begin*/, int64_t /*end*/, int) {
    try {
      for (int64_t i = next++; i < count && !failed && !abandoned_; i = next++) task(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

int64_t Team::strip_width(int64_t count, int64_t least, int per_thread) const {
  int64_t pieces = size_ == 1 ? 1 : size_ * per_thread;
  return round_up(std::max({ceil_div(count, pieces), least, int64_t{1}}), kWholeTiles);
}

void Team::strips(int64_t count, int64_t least, int per_thread, const Strip& strip) const {
  int64_t width = strip_width(count, least, per_thread);
  each(ceil_div(count, width),
       [&](int64_t i) { strip(i * width, std::min(width, count - i * width)); });
}

void Team::by_panels(int64_t steps, int64_t columns, int64_t block, const Strip& factor,
                     const Update& update) const {
  each(1, [&](int64_t) { factor(0, std::min(block, steps)); });
  for (int64_t panel = 0; panel < steps; panel += block) {
    int64_t width = std::min(block, steps - panel), next = panel + width;
    int64_t ahead = std::min(block, steps - next), rest = next + ahead;
    int64_t strip = strip_width(columns - rest, block, 3);
    each(1 + ceil_div(columns - rest, strip), [&](int64_t i) {
      if (i > 0) {
        int64_t first = rest + (i - 1) * strip;
        update(panel, width, first, std::min(strip, columns - first));
      } else if (ahead > 0) {
        update(panel, width, next, ahead);
        factor(next, ahead);
      }
    });
  }
}

}  // namespace kermes::runtime::host::lapack
