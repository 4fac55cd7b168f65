// Uploads and downloads that overlap a card's kernels.
//
// An upload keeps its place in the stream, so that later work sees it. But its copy waits only for
// the work that last used its block, and a large one is given a block that the latest runs have not
// touched. A download is no part of the stream: it starts when its buffer is ready.
#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "runtime/copy_queues.h"
#include "runtime/device.h"

namespace kermes::runtime {

// For a device whose back end has copy queues. Safe to use from any thread.
class Transfers {
 public:
  Transfers(Device& device, CopyQueues& queues) : device_(device), queues_(queues) {}

  // As in Device, but for sizes that are not 0.
  Buffer upload(const void* data, int64_t bytes);
  Event download(const Buffer& buffer, void* data);

  // Makes the stream's later work follow the downloads of `memory`, so that it may overwrite that.
  void follow_downloads(const Memory& memory);

 private:
  struct Mark {
    int64_t task;  // Its number in the stream.
    SignalPtr done;
  };

  int64_t quiet_since();
  SignalPtr signal_after(int64_t task);

  Device& device_;
  CopyQueues& queues_;
  std::deque<Mark> marks_;  // At the end of each large upload. For the stream's thread.

  std::mutex mutex_;
  int64_t last_upload_ = 0, last_upload_before_a_run_ = 0;  // Large ones, by their tasks' numbers.
  std::multimap<const Memory*, Event> downloads_;           // Those that are unfinished.
};

}  // namespace kermes::runtime
