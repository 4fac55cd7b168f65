#include "runtime/collectives/remote_copy.h"

#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

constexpr uint64_t kNoProgram = 0;

// The other process would wait for this half.
Event abort_on_failure(Event done, const std::shared_ptr<Transport>& transport) {
  done.on_ready([transport](const Error* error) {
    if (error) transport->abort(*error);
  });
  return done;
}

}  // namespace

Event RemoteCopy::send(const Buffer& buffer) const {
  Device& device = buffer.memory->device();
  Message message{to, buffer.memory->address(), buffer.memory->bytes()};
  auto work = [*this, &device, message, ready = buffer.ready] {
    // The stream does not wait for its own events, and this one may yet fail on another card.
    if (const Error* error = ready.wait()) throw *error;
    transport->exchange(device, from, kNoProgram, {&message, 1}, {});
  };
  return abort_on_failure(device.stream().submit({buffer.ready}, Stream::Length::Long, work),
                          transport);
}

Buffer RemoteCopy::receive(Device& device, int64_t bytes) const {
  std::shared_ptr<Memory> memory;
  try {
    memory = std::make_shared<Memory>(device.shared_from_this(), bytes);
  } catch (const Error& error) {
    transport->abort(error);  // The message would otherwise land in the next receive.
    throw;
  }
  auto work = [*this, &device, message = Message{from, memory->address(), bytes}] {
    transport->exchange(device, to, kNoProgram, {}, {&message, 1});
  };
  return {memory,
          abort_on_failure(device.stream().submit({}, Stream::Length::Long, work), transport)};
}

}  // namespace kermes::runtime
