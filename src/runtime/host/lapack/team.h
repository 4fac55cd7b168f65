// The threads that work on one matrix, or on one batch.
//
// They are the host's own, and each calls the library with its threads turned off. Those would
// spin for milliseconds after every call, on the cores that the next kernels need.
#pragma once

#include <atomic>
#include <functional>

#include "support/thread_pool.h"

namespace kermes::runtime::host::lapack {

class Team {
 public:
  Team(ThreadPool& pool, const std::atomic<bool>& abandoned);

  int size() const { return size_; }
  Team alone() const;
  bool is_abandoned() const { return abandoned_; }

  // Starts the tasks in order, and none once the run is abandoned. What one throws is thrown here.
  void each(int64_t count, const std::function<void(int64_t)>& task) const;

  // Gets the first of some columns or rows, and their number.
  using Strip = std::function<void(int64_t, int64_t)>;
  // Cuts [0, count) into up to `per_thread` strips for each thread, of at least `least`.
  void strips(int64_t count, int64_t least, int per_thread, const Strip& strip) const;
  int64_t strip_width(int64_t count, int64_t least, int per_thread) const;

  // A factorisation by panels of `block` columns, until `steps` of `columns` are done. `update`
  // applies a panel to some columns on its right. The next panel is factored as soon as it is up to
  // date, beside the rest of those updates.
  using Update = std::function<void(int64_t panel, int64_t width, int64_t first, int64_t count)>;
  void by_panels(int64_t steps, int64_t columns, int64_t block, const Strip& factor,
                 const Update& update) const;

 private:
  ThreadPool& pool_;
  const std::atomic<bool>& abandoned_;
  int size_;
};

}  // namespace kermes::runtime::host::lapack
