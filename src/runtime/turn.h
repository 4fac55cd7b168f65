// A place in a stream's order, for work that the calling thread feeds to the back end itself.
#pragma once

#include <vector>

#include "runtime/event.h"
#include "support/float_modes.h"

namespace kermes::runtime {

// While a turn lasts, its thread alone may call the back end's ordered functions.
class Turn {
 public:
  // Waits for the stream's earlier work and for `inputs`. Throws the error of one that failed.
  Turn(Stream& stream, std::vector<Event> inputs);
  Turn(const Turn&) = delete;
  ~Turn() { over_.finish(); }

  // Ready when the turn is over and the device has finished its work.
  const Event& done() const { return done_; }

 private:
  DefaultFloatModes modes_;
  Event over_ = Event::pending();
  Event done_;
};

}  // namespace kermes::runtime
