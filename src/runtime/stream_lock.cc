#include "runtime/stream_lock.h"

#include "runtime/stream.h"

namespace kermes::runtime {

StreamLock::StreamLock(Stream& stream, std::vector<Event> inputs) {
  Event begun = Event::pending();
  done_ = stream.submit(std::move(inputs), Stream::Length::Long, [begun, over = over_] {
    begun.finish();
    over.wait();
  });
  done_.on_ready([begun](const Error* error) {
    if (!begun.is_ready()) begun.finish(error);
  });
  if (const Error* error = begun.wait()) throw *error;
}

}  // namespace kermes::runtime
