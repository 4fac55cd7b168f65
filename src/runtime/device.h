// A device, its memory, and transfers. Everything is safe to call from any thread. Work runs in
// the order it was asked for on each device, so a buffer may be used, or dropped, before it is
// ready. What fails at once throws; what fails later fails its event, and those that depend on it.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/event.h"
#include "runtime/memory/memory_stats.h"
#include "support/options.h"

namespace kermes::runtime {

class Allocator;
class Backend;
class Device;
class KernelCache;
class Profile;
class Stream;
class Transfers;

// One allocation. It keeps its device open.
class Memory {
 public:
  Memory(std::shared_ptr<Device> device, int64_t bytes);  // Throws ResourceExhausted.
  // Takes over a block of the device's allocator.
  Memory(std::shared_ptr<Device> device, void* address, int64_t bytes);
  // Memory that is someone else's, and is only ever read. `given_back` is a pending event, which is
  // finished when this object has gone and so has all work that used it.
  Memory(std::shared_ptr<Device> device, void* address, int64_t bytes, Event given_back);
  Memory(const Memory&) = delete;
  ~Memory();

  Device& device() const { return *device_; }
  int64_t bytes() const { return bytes_; }
  // Null if `bytes` is 0. The host may read it only if the device is_host.
  void* address() const { return address_; }
  bool is_borrowed() const { return given_back_.has_value(); }
  // Call it before submitting work that overwrites bytes which may be on their way to the host.
  void follow_downloads() const;

 private:
  std::shared_ptr<Device> device_;
  int64_t bytes_;
  void* address_;
  std::optional<Event> given_back_;
};

// An array's bytes, row-major. Holding a copy of `memory` is an external reference: the bytes then
// stay as they are, even if the buffer is donated.
struct Buffer {
  std::shared_ptr<Memory> memory;
  Event ready;
};

struct Piece {
  Buffer buffer;
  int64_t offset, bytes;
};

struct DeviceInfo {
  std::string kind;     // "gfx1100 Radeon RX 7900 XTX", or "host znver3".
  std::string target;   // The first word of `kind`.
  int hardware_id = 0;  // The number that visible_devices knows it by.
  int compute_units = 0;
  int64_t memory_bytes = 0;
  bool is_host = false;
};

// Closes when its last owner goes, and then cancels the work that is left.
class Device : public std::enable_shared_from_this<Device> {
 public:
  static std::shared_ptr<Device> open(std::unique_ptr<Backend> backend, const Options& options);

  const DeviceInfo& info() const;
  MemoryStats memory_stats() const;

  // `data` must stay as it is until the buffer is ready.
  Buffer upload(const void* data, int64_t bytes);
  // The same, but it has finished with `data` when it returns.
  Buffer upload_now(const void* data, int64_t bytes);
  // From this device, to `data`, which must stay valid until the event is ready. It follows the
  // buffer's own event, and may overtake other work.
  Event download(const Buffer& buffer, void* data);
  // From any device, to this one.
  Buffer copy(const Buffer& buffer);
  // The pieces, which are on this device, end to end.
  Buffer concatenate(std::span<const Piece> pieces);
  // Whether it copies from that device directly. Otherwise the bytes pass through the host.
  bool reaches(const Device& peer) const;

  // For the rest of the runtime.
  const Options& options() const { return options_; }
  Backend& backend() const { return *backend_; }
  Stream& stream() const { return *stream_; }
  Allocator& allocator() const { return *allocator_; }
  KernelCache& kernels() const { return *kernels_; }
  Profile* profile() const { return profile_.get(); }  // Null unless the options ask for one.

 private:
  friend class Memory;

  Device(std::unique_ptr<Backend> backend, Options options);
  ~Device();

  Options options_;
  std::atomic<int64_t> staged_bytes_ = 0;  // What upload_now holds for the stream.
  std::shared_ptr<Profile> profile_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Allocator> allocator_;
  std::unique_ptr<KernelCache> kernels_;
  std::unique_ptr<Transfers> transfers_;  // Null if the back end has no copy queues.
};

}  // namespace kermes::runtime
