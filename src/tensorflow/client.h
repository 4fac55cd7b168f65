// The adapter's way into libkermes.so: one PJRT client, which TensorFlow shares.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "pjrt/concatenate.h"
#include "tensorflow/type.h"

namespace kermes::tensorflow {

struct BufferDeleter {
  void operator()(PJRT_Buffer* buffer) const;
};
using Buffer = std::unique_ptr<PJRT_Buffer, BufferDeleter>;

struct MemoryUse {
  int64_t current, peak;
};

// All but `show` and `follow_determinism` are safe from any thread. Devices are numbered as
// TensorFlow numbers them.
class Client {
 public:
  // Loads the library that lies beside the adapter, and opens the devices that the options name.
  Client();
  ~Client();

  const PJRT_Api& api() const { return api_; }  // See suspects.h and shortcuts.h.
  PJRT_Client* handle() const { return handle_; }

  // Has every program be deterministic while that function says so, whenever it was compiled.
  void follow_determinism(bool (*is_asked_for)());

  int device_count() const { return devices_.size(); }
  std::string_view device_kind(int index) const;
  bool is_host() const { return device_kind(0).starts_with("host"); }

  // Chooses the devices that TensorFlow uses. It numbers them from 0, and calls that the ordinal.
  void show(std::span<const int> indices);
  bool shows_any() const { return !shown_.empty(); }
  PJRT_Device* device(int ordinal) const;  // Null if there is none.

  MemoryUse memory_use(int ordinal) const;
  void reset_peak_memory(int ordinal) const;
  void limit_memory(int index, int64_t bytes) const;

  Buffer upload(int ordinal, const Type& type, const void* data) const;
  void download(PJRT_Buffer* buffer, std::span<std::byte> to) const;
  Buffer copy(PJRT_Buffer* buffer) const;
  // The bytes of the pieces, end to end. Nothing is compiled, and a whole buffer is not copied.
  Buffer concatenate(std::span<const pjrt::Piece> pieces, const Dims& dims) const;

  Dims dims_of(PJRT_Buffer* buffer) const;

  PJRT_LoadedExecutable* compile(const std::string& program);  // StableHLO. Each is compiled once.
  size_t count_results(PJRT_LoadedExecutable* executable) const;
  // It may consume an argument that it aliases to a result, unless that is among those `kept`.
  std::vector<Buffer> execute(int ordinal, PJRT_LoadedExecutable* executable,
                              std::span<PJRT_Buffer* const> arguments, size_t results,
                              std::span<const int64_t> kept) const;

 private:
  template <typename Args>
  Args call(PJRT_Error* (*function)(Args*), std::type_identity_t<Args> args) const;
  void await(PJRT_Event* event) const;

  PJRT_Api api_;
  PJRT_Client* handle_;
  std::vector<PJRT_Device*> devices_, shown_;
  std::mutex mutex_;
  std::unordered_map<std::string, PJRT_LoadedExecutable*> executables_;
};

// Set before TensorFlow learns of the device, and never destroyed.
inline Client* client = nullptr;

}  // namespace kermes::tensorflow
