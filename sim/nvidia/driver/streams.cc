// Streams, events and copies.

#include <chrono>
#include <cstdio>
#include <utility>

#include "driver/driver.h"

using stand_in::Call;

struct CUevent_st {
  std::shared_ptr<CUstream_st::Queue> queue;  // Null until it is recorded.
  size_t work_before = 0;
  bool was_queried = false;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // Null if timing is disabled.
};

namespace {

constexpr size_t kLongestQueue = 1024;  // About where a real driver makes its caller wait.

// Returns whether the stream has come that far.
bool run_until(CUctx_st& context, CUstream_st::Queue& queue, size_t finished) try {
  while (queue.finished < finished && !context.is_hung && context.fault == CUDA_SUCCESS) {
    queue.work.front()();
    if (context.is_hung) break;
    queue.work.pop_front();
    ++queue.finished;
  }
  return queue.finished >= finished;
} catch (const ptx::Fault& fault) {
  std::fprintf(stderr, "stand-in libcuda: %s\n", fault.what());
  context.fault = fault.cause == ptx::Fault::Cause::Address     ? CUDA_ERROR_ILLEGAL_ADDRESS
                  : fault.cause == ptx::Fault::Cause::Alignment ? CUDA_ERROR_MISALIGNED_ADDRESS
                                                                : CUDA_ERROR_LAUNCH_FAILED;
  return false;
}

bool run_until(const Call& call, const CUevent_st& event) {
  return !event.queue || run_until(call.context(), *event.queue, event.work_before);
}

bool is_pinned(const CUctx_st& context, const void* address, size_t bytes) {
  const auto* first = static_cast<const char*>(address);
  auto after = context.pinned.upper_bound(first);
  if (after == context.pinned.begin()) return false;
  return first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

// Pageable memory is allowed, but then the call may wait for the stream.
CUresult transfer(const Call& call, CUdeviceptr device, const void* host, size_t bytes,
                  CUstream stream, const std::function<void(ptx::GlobalMemory&)>& copy) {
  CUctx_st& context = call.context();
  call.require(context.memory.holds(device, bytes), "the bytes must lie in one allocation");
  call.require(is_pinned(context, host, bytes), "the host's memory must be pinned");
  return call.enqueue(stream, [=, &context] {
    if (!is_pinned(context, host, bytes)) {
      throw ptx::Fault(ptx::Fault::Cause::Address, "pinned memory was freed before its copy");
    }
    copy(context.memory);
  });
}

CUresult copy(const Call& call, CUdeviceptr to, ptx::GlobalMemory& target, CUdeviceptr from,
              const ptx::GlobalMemory& source, size_t bytes, CUstream stream) {
  call.require(to + bytes <= from || from + bytes <= to, "the two sides must not overlap");
  return call.enqueue(stream, [=, &target, &source] {
    std::vector<char> passing(bytes);
    source.read(from, passing.data(), bytes);
    target.write(to, passing.data(), bytes);
  });
}

}  // namespace

CUresult Call::enqueue(CUstream stream, std::function<void()> work) const {
  CUstream_st::Queue& queue = *use(stream).queue;
  if (queue.work.size() >= kLongestQueue) {
    run_until(context(), queue, queue.finished + 1);
    synchronise();
  }
  if (status() == CUDA_SUCCESS) queue.work.push_back(std::move(work));
  return status();
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  Call call;
  call.require(flags <= CU_STREAM_NON_BLOCKING, "the flags must be valid");
  return call.create(stream);
}

// Its work is still done.
CUresult cuStreamDestroy(CUstream stream) {
  Call call;
  CUstream_st::Queue& queue = *call.use(stream).queue;
  run_until(call.context(), queue, queue.finished + queue.work.size());
  return call.destroy(stream);
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  Call call;
  call.require(flags < CU_EVENT_INTERPROCESS, "the flags must be valid");
  CUevent_st made;
  if (!(flags & CU_EVENT_DISABLE_TIMING)) {
    made.time = std::make_shared<std::chrono::steady_clock::time_point>();
  }
  return call.create(event, made);
}

CUresult cuEventDestroy(CUevent event) { return Call().destroy(event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  Call call;
  const auto& queue = call.use(stream).queue;
  auto time = call.use(event).time;
  if (time) call.enqueue(stream, [time] { *time = std::chrono::steady_clock::now(); });
  *event = {.queue = queue, .work_before = queue->finished + queue->work.size(), .time = time};
  return call.status();
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  Call call;
  for (const CUevent_st* event : {&call.use(start), &call.use(end)}) {
    call.require(event->time && event->queue, "an event must be timed, and recorded");
    if (event->queue->finished < event->work_before) return CUDA_ERROR_NOT_READY;
  }
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return call.status();
}

// Work that has not been done is not ready when first asked about.
CUresult cuEventQuery(CUevent event) {
  Call call;
  CUevent_st& asked = call.use(event);
  bool is_pending = asked.queue && asked.queue->finished < asked.work_before;
  bool is_ready = (std::exchange(asked.was_queried, true) || !is_pending) && run_until(call, asked);
  return is_ready || call.status() != CUDA_SUCCESS ? call.status() : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  Call call;
  if (!run_until(call, call.use(event))) call.synchronise();
  return call.status();
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return transfer(Call(), to, from, bytes, stream,
                  [=](ptx::GlobalMemory& memory) { memory.write(to, from, bytes); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return transfer(Call(), from, to, bytes, stream,
                  [=](ptx::GlobalMemory& memory) { memory.read(from, to, bytes); });
}

// With unified addressing, the pointers say whose memory they are in.
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  Call call;
  for (CUdeviceptr side : {to, from}) {
    call.require(call.context().memory.holds(side, bytes) ||
                     is_pinned(call.context(), reinterpret_cast<void*>(side), bytes),
                 "each side must lie in one allocation");
  }
  return copy(call, to, call.context().memory, from, call.context().memory, bytes, stream);
}

// It waits for no other stream. Cards without access are allowed, but then it is staged on the
// host.
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext target, CUdeviceptr from, CUcontext source,
                           size_t bytes, CUstream stream) {
  Call call;
  call.require(target && source && target->peers.contains(source) && source->peers.contains(target),
               "the contexts must have access to each other");
  if (source->fault != CUDA_SUCCESS) return source->fault;
  call.require(target->memory.holds(to, bytes) && source->memory.holds(from, bytes),
               "each side must lie in one allocation");
  return copy(call, to, target->memory, from, source->memory, bytes, stream);
}
