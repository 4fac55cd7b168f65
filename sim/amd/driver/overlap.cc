#include "driver/overlap.h"

#include <algorithm>
#include <set>
#include <utility>

namespace kermes::sim {

Overlap::Entry::Entry(Overlap& overlap, Work work) : overlap_(overlap) {
  const std::lock_guard lock(overlap_.mutex_);
  work_ = overlap_.work_.insert(overlap_.work_.end(), std::move(work));
}

Overlap::Entry::~Entry() {
  const std::lock_guard lock(overlap_.mutex_);
  overlap_.work_.erase(work_);
}

void Overlap::look(size_t gpu) {
  if (!stats_.is_kept()) return;
  uint64_t copies = 0;
  std::set<size_t> peers;
  {
    const std::lock_guard lock(mutex_);
    if (std::ranges::none_of(work_, [&](const Work& x) { return x.gpu == gpu && !x.may_start; }))
      return;
    for (Work& work : work_) {
      if (work.gpu != gpu || !work.may_start || !work.may_start()) continue;
      copies += !std::exchange(work.was_counted, true);
      if (work.peer) peers.insert(*work.peer);
    }
  }
  if (copies > 0) stats_.add_overlap(copies, peers.size());
}

}  // namespace kermes::sim
