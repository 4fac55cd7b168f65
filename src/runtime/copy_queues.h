// A card's copy engines, which work beside its queue of kernels. Signals order the two, and those
// of other cards, with no wait on the host.
//
// No cycle of waits can form, since a signal exists only once the work before it is in a queue. If
// a card fails or is abandoned its signals are given anyway, so that no engine waits for ever. What
// was copied after such a signal is garbage, and the caller must fail all that came of it.
#pragma once

#include <span>
#include <vector>

#include "runtime/event.h"

namespace kermes::runtime {

class Backend;

// A point in the work of a queue. Null is one that has been passed.
struct Signal {
  virtual ~Signal() = default;
};

using SignalPtr = std::shared_ptr<Signal>;
using Signals = std::vector<SignalPtr>;

class CopyQueues {
 public:
  // These are ordered calls, as in backend.h.

  // Given when all ordered work so far has finished, and copies can see what it wrote.
  virtual SignalPtr mark() = 0;
  // Later ordered work follows these, and sees what was copied before them. Does not throw.
  virtual void await(std::span<const SignalPtr> signals) = 0;
  // Follows `after` alone, and precedes later ordered work. It has finished with the host's memory
  // when it returns, and it outlasts the abandonment of kernels.
  virtual void upload(void* to, const void* from_host, int64_t bytes, const SignalPtr& after) = 0;
  // Starts a copy from a device that this one reaches. Both must await the result before they use
  // those bytes again, or give them up.
  virtual SignalPtr fetch(void* to, const Backend& peer, const void* from, int64_t bytes,
                          const Signals& after) = 0;

  // These may be called from any thread.

  // Copies bytes whose work has finished, whatever else the card is doing. Backend::drain waits for
  // `callback`.
  virtual void download(void* to_host, const void* from, int64_t bytes,
                        Event::Callback callback) = 0;
  // Throws if the card's signals may have been given for work that was not done.
  virtual void throw_if_stopped() const = 0;

 protected:
  ~CopyQueues() = default;
};

}  // namespace kermes::runtime
