#include "runtime/executor/run_time_sizes.h"

#include "runtime/backend.h"
#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

// A buffer of its own, so that the rest of the bound's memory is free again.
Buffer first_bytes(Device& device, const Buffer& buffer, int64_t bytes) {
  auto memory = std::make_shared<Memory>(device.shared_from_this(), bytes);
  auto copy = [&device, to = memory->address(), from = buffer.memory->address(), bytes] {
    if (bytes > 0) device.backend().copy(to, from, bytes);
  };
  return {memory, device.stream().submit({buffer.ready}, Stream::Length::Long, copy)};
}

}  // namespace

void apply_sizes(Device& device, const std::vector<ir::RunTimeSize>& sizes,
                 const std::vector<ir::Type>& bounds, Execution& execution) {
  std::vector<Buffer>& results = execution.results;
  execution.types = bounds;
  try {
    for (size_t i = 0; i < sizes.size(); ++i) {
      int32_t size = 0;
      Event read = device.download(results[bounds.size() + i], &size);
      if (const Error* error = read.wait()) throw *error;
      execution.types[sizes[i].result].dims[sizes[i].dimension] = size;
    }
    std::vector<Buffer> cut(results.begin(), results.begin() + std::ssize(bounds));
    for (size_t i = 0; i < bounds.size(); ++i) {
      int64_t bytes = execution.types[i].bytes();
      if (bytes < bounds[i].bytes()) cut[i] = first_bytes(device, cut[i], bytes);
    }
    results = std::move(cut);
  } catch (const Error& error) {
    // The run has started and has taken its donations, so it is too late to throw.
    execution.types = bounds;
    execution.done = Event::failed(error);
    results.resize(bounds.size());
    for (Buffer& result : results) result.ready = execution.done;
  }
}

}  // namespace kermes::runtime
