#include "runtime/device.h"

#include <unistd.h>

#include <cstring>
#include <future>

#include "runtime/backend.h"
#include "runtime/executor/kernel_cache.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/fork.h"
#include "runtime/process/open_at_exit.h"
#include "runtime/profile/profile.h"
#include "runtime/profile/trace.h"
#include "runtime/stream.h"
#include "runtime/transfers.h"

namespace kermes::runtime {
namespace {

// A few MiB. A program keeps its own kernels, and the cache on disk has the rest.
constexpr size_t kCachedKernels = 512;

// Up to here a copy costs less than waiting for another thread.
constexpr int64_t kAlwaysStagedBytes = 64 << 10;
// A caller that is further ahead of the device than this waits for it, and takes no more memory.
constexpr int64_t kMostStagedBytes = 1 << 30;

Stream::Length length_of_transfer(int64_t bytes) {
  return bytes <= 8 << 20 ? Stream::Length::Brief : Stream::Length::Long;
}

void await_job(std::shared_future<void>& done) { done.wait(); }
using OpenJobs = OpenAtExit<std::shared_future<void>, await_job>;

// On a thread of its own. Exit waits for it, before the libraries that it needs are torn down.
void run_before_exit(std::function<void()> job) {
  std::packaged_task<void()> task(std::move(job));
  auto done = std::make_unique<std::shared_future<void>>(task.get_future());
  OpenJobs::add(*done);
  std::thread([task = std::move(task), done = std::move(done)]() mutable {
    task();
    OpenJobs::remove(*done);
  }).detach();
}

}  // namespace

Memory::Memory(std::shared_ptr<Device> device, int64_t bytes)
    : device_(std::move(device)),
      bytes_(bytes),
      address_(device_->allocator().allocate(bytes).address) {}

Memory::Memory(std::shared_ptr<Device> device, void* address, int64_t bytes)
    : device_(std::move(device)), bytes_(bytes), address_(address) {}

Memory::Memory(std::shared_ptr<Device> device, void* address, int64_t bytes, Event given_back)
    : device_(std::move(device)),
      bytes_(bytes),
      address_(address),
      given_back_(std::move(given_back)) {}

void Memory::follow_downloads() const {
  if (device_->transfers_) device_->transfers_->follow_downloads(*this);
}

Memory::~Memory() {
  follow_downloads();
  if (given_back_) {
    device_->stream().after_all([given_back = *given_back_] { given_back.finish(); });
  } else {
    device_->allocator().release(address_, bytes_);
  }
}

std::shared_ptr<Device> Device::open(std::unique_ptr<Backend> backend, const Options& options) {
  auto close = [owner = getpid()](Device* device) {
    if (getpid() != owner) return;  // A forked child has none of the threads to wait for.
    if (Event::inside_callback()) {
      // This may be one of the device's own threads, which closing waits for.
      run_before_exit([device] { delete device; });
    } else {
      delete device;
    }
  };
  return {new Device(std::move(backend), options), close};
}

Device::Device(std::unique_ptr<Backend> backend, Options options)
    : options_(std::move(options)),
      profile_(options_.profile_dir.empty() ? nullptr : Profile::open(options_.profile_dir)),
      backend_(std::move(backend)),
      stream_(std::make_unique<Stream>(*backend_)),
      allocator_(std::make_unique<Allocator>(*backend_, *stream_, options_)),
      kernels_(std::make_unique<KernelCache>(kCachedKernels)) {
  if (CopyQueues* queues = backend_->copy_queues())
    transfers_ = std::make_unique<Transfers>(*this, *queues);
  note_device_opened();
}

Device::~Device() {
  stream_->close();
  if (info().is_host) note_host_device_closed();
}

const DeviceInfo& Device::info() const { return backend_->info(); }

MemoryStats Device::memory_stats() const { return allocator_->stats(); }

Buffer Device::upload(const void* data, int64_t bytes) {
  if (transfers_ && bytes > 0) return transfers_->upload(data, bytes);
  auto memory = std::make_shared<Memory>(shared_from_this(), bytes);
  if (bytes == 0) return {memory};
  auto write = [this, to = memory->address(), data, bytes] {
    Trace::Scope traced(info(), Trace::Kind::Upload, bytes);
    backend_->write(to, data, bytes);
  };
  return {memory, stream_->transfer({}, length_of_transfer(bytes), write)};
}

// An idle device takes the bytes from where they are. For a busy one they are set aside, so that
// the caller can prepare the next batch meanwhile.
Buffer Device::upload_now(const void* data, int64_t bytes) {
  if (bytes == 0) return upload(data, bytes);
  if (bytes > kAlwaysStagedBytes && !Event::inside_callback() &&
      (stream_->is_idle() || staged_bytes_ + bytes > kMostStagedBytes)) {
    Buffer buffer = upload(data, bytes);
    buffer.ready.wait();
    return buffer;
  }
  auto staging = std::make_shared_for_overwrite<char[]>(bytes);
  std::memcpy(staging.get(), data, bytes);
  Buffer buffer = upload(staging.get(), bytes);
  staged_bytes_ += bytes;
  buffer.ready.on_ready([this, staging, bytes](const Error*) { staged_bytes_ -= bytes; });
  return buffer;
}

Event Device::download(const Buffer& buffer, void* data) {
  KERMES_CHECK(&buffer.memory->device() == this);
  int64_t bytes = buffer.memory->bytes();
  if (bytes == 0) return buffer.ready;
  // Closing ends the stream's own events, but another's might outlast the device.
  if (transfers_ && (buffer.ready.is_ready() || buffer.ready.stream() == stream_.get()))
    return transfers_->download(buffer, data);
  auto read = [this, data, from = buffer.memory->address(), bytes] {
    Trace::Scope traced(info(), Trace::Kind::Download, bytes);
    backend_->read(data, from, bytes);
  };
  return stream_->transfer({buffer.ready}, length_of_transfer(bytes), read);
}

bool Device::reaches(const Device& peer) const {
  return !options_.staged_copies && backend_->reaches(peer.backend());
}

Buffer Device::copy(const Buffer& buffer) {
  int64_t bytes = buffer.memory->bytes();
  Device& source = buffer.memory->device();
  // Between a card and the host's own memory, the bytes need no copy on the way.
  bool crosses_to_a_card = bytes > 0 && source.info().is_host && !info().is_host;
  if (crosses_to_a_card && buffer.ready.is_ready() && !buffer.ready.wait()) {
    Buffer uploaded = upload(buffer.memory->address(), bytes);
    uploaded.ready.on_ready([held = buffer.memory](const Error*) {});
    return uploaded;
  }

  Allocator::Block block = allocator_->allocate(bytes);
  void* to = block.address;
  auto memory = std::make_shared<Memory>(shared_from_this(), to, bytes);
  Stream::Length length = length_of_transfer(bytes);
  if (&source == this && bytes > 0) {
    auto copy = [this, to, from = buffer.memory->address(), bytes] {
      backend_->copy(to, from, bytes);
    };
    return {memory, stream_->submit({buffer.ready}, length, copy)};
  }

  const JointSubmission joint({stream_.get(), &source.stream()});
  if (bytes == 0) return {memory, stream_->submit({buffer.ready}, length, [] {})};
  if (reaches(source)) {
    // The source's stream knows nothing of this copy, so a reference keeps the bytes from being
    // reused or donated. It goes before the result is ready, and inside a callback, where a device
    // that closes with it does not wait for this thread.
    Event fetched = Event::pending();
    fetched.on_ready([held = buffer.memory](const Error*) {});
    auto fetch = [this, to, &source, from = buffer.memory->address(), bytes, fetched] {
      {
        Trace::Scope traced(info(), Trace::Kind::Fetch, bytes);
        backend_->fetch(to, source.backend(), from, bytes);
      }
      fetched.finish();
    };
    Event done = stream_->transfer({buffer.ready}, length, fetch);
    done.on_ready([fetched](const Error*) {
      if (!fetched.is_ready()) fetched.finish();
    });
    return {memory, done};
  }

  if (info().is_host && block.last_use <= stream_->finished()) {
    Event downloaded = source.download(buffer, to);
    downloaded.on_ready([memory](const Error*) {});
    return {memory, stream_->transfer({downloaded}, length, [] {})};
  }

  // Through the host, each half in its own device's order: many cards cannot reach one another.
  std::shared_ptr<char[]> staging = std::make_unique_for_overwrite<char[]>(bytes);
  Event downloaded = source.download(buffer, staging.get());
  downloaded.on_ready([staging](const Error*) {});  // Even if this device closes first.
  auto write = [this, to, staging, bytes] {
    Trace::Scope traced(info(), Trace::Kind::Upload, bytes);
    backend_->write(to, staging.get(), bytes);
  };
  return {memory, stream_->transfer({downloaded}, length, write)};
}

Buffer Device::concatenate(std::span<const Piece> pieces) {
  std::vector<Event> inputs;
  std::vector<std::span<const char>> sources;
  int64_t total = 0;
  for (const auto& [buffer, offset, bytes] : pieces) {
    KERMES_CHECK(&buffer.memory->device() == this);
    KERMES_CHECK(offset >= 0 && bytes > 0 && offset + bytes <= buffer.memory->bytes());
    inputs.push_back(buffer.ready);
    sources.emplace_back(static_cast<const char*>(buffer.memory->address()) + offset, bytes);
    total += bytes;
  }
  auto memory = std::make_shared<Memory>(shared_from_this(), total);
  auto copy = [this, start = memory->address(), sources = std::move(sources)] {
    for (auto* to = static_cast<char*>(start); std::span<const char> source : sources) {
      backend_->copy(to, source.data(), source.size());
      to += source.size();
    }
  };
  return {memory, stream_->submit(std::move(inputs), length_of_transfer(total), std::move(copy))};
}

}  // namespace kermes::runtime
