// A card's primary context, which Kermes shares with any other user of CUDA in the process.
//
// The driver's calls act on the calling thread's current context. Any thread may be ours for a
// moment, so each call makes this one current, and then restores the thread's own.
// Failure is final: after a fault or a timeout, every call throws that same error.
#pragma once

#include <atomic>

#include "runtime/cuda/library.h"
#include "support/error.h"

namespace kermes::runtime::cuda {

// Safe to use from any thread. It lasts as long as the process.
class Context {
 public:
  static Context& of(CUdevice device);

  CUcontext handle() const { return handle_; }
  // Whether the two have access to each other's memory, which the first call tries to give them.
  // Without it, the driver's own copies between them pass through the host.
  bool is_peer_of(const Context& other) const;

  // Returns what `function` does, unless that says that the card has failed.
  template <typename Function, typename... Arguments>
  CUresult attempt(Function Library::* function, Arguments... arguments) {
    throw_if_failed();
    return unless_fatal(enter(function, arguments...));
  }

  // For a call that destroys something. Once the card has failed, the thing is left as it is: a
  // kernel that was given up on may still use it, and the call would wait for that kernel.
  template <typename Function, typename Handle>
  void release(Function Library::* function, Handle handle) const noexcept {
    if (handle && !failure()) enter(function, handle);
  }

  void record(const Error& error);
  const Error* failure() const { return failure_; }
  void throw_if_failed() const;

 private:
  explicit Context(CUdevice device);

  template <typename Function, typename... Arguments>
  CUresult enter(Function Library::* function, Arguments... arguments) const {
    CUresult result = cuda_.cuCtxPushCurrent(handle_);
    if (result != CUDA_SUCCESS) return result;
    result = (cuda_.*function)(arguments...);
    CUcontext ours = nullptr;
    cuda_.cuCtxPopCurrent(&ours);
    return result;
  }

  bool gain_access_to(const Context& owner) const;
  CUresult unless_fatal(CUresult result);

  const Library& cuda_ = library();
  CUdevice device_;
  CUcontext handle_ = nullptr;
  std::atomic<const Error*> failure_ = nullptr;
};

void check(CUresult result, const char* call);

// Calls a function of the driver in a context, and throws if it fails.
#define KERMES_CUDA(context, name, ...) check((context).attempt(&Library::name, __VA_ARGS__), #name)

// Owns one of the driver's objects.
template <typename Handle, auto Library::* kDestroy>
class Owned {
 public:
  explicit Owned(const Context& context) : context_(context) {}
  Owned(const Owned&) = delete;
  ~Owned() { context_.release(kDestroy, handle_); }

  Handle get() const { return handle_; }
  Handle* receiver() { return &handle_; }  // For the call that creates it.

 private:
  const Context& context_;
  Handle handle_{};
};

inline CUdeviceptr on_card(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

}  // namespace kermes::runtime::cuda
