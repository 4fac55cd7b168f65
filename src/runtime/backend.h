// The seam between the runtime and one device. Device addresses are never read by the caller.
#pragma once

#include <span>

#include "compiler/target.h"
#include "runtime/batch.h"
#include "runtime/copy_queues.h"
#include "runtime/device.h"
#include "runtime/ratings.h"

namespace kermes::runtime {

// Code that is ready to launch on the back end that loaded it.
struct LoadedKernel {
  virtual ~LoadedKernel() = default;
};

using KernelPtr = std::shared_ptr<const LoadedKernel>;

// When a command ran, in seconds since the first of those that were timed with it began.
struct Interval {
  double start = 0, end = 0;

  double seconds() const { return end - start; }
};

inline std::vector<Interval> since(double origin, std::vector<Interval> intervals) {
  for (Interval& x : intervals) x = {x.start - origin, x.end - origin};
  return intervals;
}

// Gives intervals that count from the time of the call, and so are negative.
using Timings = std::function<std::vector<Interval>()>;

class Backend {
 public:
  virtual ~Backend() = default;

  // These may be called from many threads at once.

  virtual const DeviceInfo& info() const = 0;
  virtual const compiler::Target& target() const = 0;
  virtual Ratings ratings() const { return {}; }
  virtual KernelPtr load(const compiler::Binary& binary) = 0;
  // If it can use that library, `load_call` takes a Lapack op, whose operands and results are
  // then the arguments of a launch.
  virtual bool opens_lapack(const std::string& /*path*/) { return false; }
  virtual KernelPtr load_call(const ir::Op& /*op*/) {
    internal_error("a call to LAPACK on a device that has none");
  }

  // Whether `fetch` can take from that device. The answer never changes.
  virtual bool reaches(const Backend& /*peer*/) const { return false; }

  // Null if its copies take their turn among its kernels.
  virtual CopyQueues* copy_queues() { return nullptr; }

  // A size that is a multiple of this gets a mapping of its own, with nothing just behind it.
  virtual int64_t page_bytes() const = 0;
  virtual void* allocate(int64_t bytes) = 0;  // Whole pages. Null if there is no room.
  virtual void free(void* address, int64_t bytes) = 0;
  // The host's memory, which kernels reach. Only a card has any.
  virtual std::shared_ptr<void> allocate_pinned(int64_t /*bytes*/) {
    internal_error("pinned memory for a device that is the host");
  }

  // These are called by one thread at a time, and take effect in order. Sizes are not 0.

  virtual void launch(const LoadedKernel& kernel, std::span<void* const> arguments) = 0;
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  // A back end that takes batches is given one for launches and copies that are run again.
  virtual bool takes_batches() const { return false; }
  virtual std::unique_ptr<Batch> prepare(const std::vector<Command>& /*commands*/) {
    internal_error("a batch for a back end that takes none");
  }
  // Runs `commands`, of which there is at least one, strictly in turn, and waits for them.
  virtual std::vector<Interval> time(const std::vector<Command>& commands,
                                     std::span<void* const> addresses) = 0;
  // The same without the wait. Call the result at most once, on any thread, when they have
  // finished.
  virtual Timings start_timing(const std::vector<Command>& commands,
                               std::span<void* const> addresses) {
    return
        [intervals = time(commands, addresses)] { return since(intervals.back().end, intervals); };
  }
  // These two have finished with the host's memory when they return.
  virtual void write(void* to, const void* from_host, int64_t bytes) = 0;
  virtual void read(void* to_host, const void* from, int64_t bytes) = 0;
  // Copies from the memory of a device that it reaches, whose work on those bytes is done. It has
  // finished with them when it returns.
  virtual void fetch(void* /*to*/, const Backend& /*peer*/, const void* /*from*/,
                     int64_t /*bytes*/) {
    internal_error("a copy from a device that is out of reach");
  }
  // Calls `callback`, on any thread, when all that came before has finished or the device has
  // failed. Does not throw.
  virtual void when_done(Event::Callback callback) = 0;
  // Waits until every such callback has run and has been destroyed.
  virtual void drain() = 0;

  // From any thread: stops the kernels under way and drops those to come, if the device can. What
  // waits for them fails with `reason`. Nothing that they wrote may be used.
  virtual void abandon(const Error& /*reason*/) {}
  // An ordered call, after `abandon` and `drain`: takes kernels again.
  virtual void resume() {}
};

}  // namespace kermes::runtime
