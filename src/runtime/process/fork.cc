#include "runtime/process/fork.h"

#include <pthread.h>

#include <atomic>

namespace kermes::runtime {
namespace {

std::atomic<int> devices = 0;
bool is_child = false;  // Set while the child has one thread.

}  // namespace

void note_device_opened() {
  static const int failed = pthread_atfork(nullptr, nullptr, [] { is_child |= devices > 0; });
  if (failed) throw std::bad_alloc();
  ++devices;
}

void note_host_device_closed() { --devices; }

bool is_forked_child() { return is_child; }

Error forked_child_error() {
  return {ErrorCode::FailedPrecondition,
          "device: this process was forked after Kermes had started, so it cannot use a device. "
          "Give it NumPy arrays, or start it with multiprocessing's \"spawn\" or \"forkserver\""};
}

}  // namespace kermes::runtime
