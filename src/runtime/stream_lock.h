// A place in a stream's order, for work that the calling thread feeds to the back end itself.
#pragma once

#include <vector>

#include "runtime/event.h"
#include "support/float_modes.h"

namespace kermes::runtime {

// While it is held, its thread alone may call the back end's ordered functions.
class StreamLock {
 public:
  // Waits for the stream's earlier work and for `inputs`. Throws the error of one that failed.
  StreamLock(Stream& stream, std::vector<Event> inputs);
  StreamLock(const StreamLock&) = delete;
  ~StreamLock() { over_.finish(); }

  // Ready when it has been released and the device has finished its work.
  const Event& done() const { return done_; }

 private:
  DefaultFloatModes modes_;
  Event over_ = Event::pending();
  Event done_;
};

}  // namespace kermes::runtime
