// A stand-in for NVIDIA's libcuda. It holds each call to the rules in cuda.h, and a broken rule
// ends the process with a message, since a caller might ignore a status. Work is done as late as
// the rules allow: only when a thread waits for it.
//
// These variables choose the machine:
//   STAND_IN_CARDS    compute capabilities, such as "90,80"; "90" if unset
//   STAND_IN_VERSION  the driver's version of CUDA, such as 12010
//   STAND_IN_INIT     the status that cuInit returns
//   STAND_IN_PEERS    how many peers a card can have; 8 if unset
//   STAND_IN_FAULT    kernels whose names start so make an illegal access
//   STAND_IN_HANG     kernels whose names start so never finish
//   STAND_IN_GRAPHS   "no_room" if there is no memory to instantiate one, or "unsupported"
//   STAND_IN_KEEP     a folder, which gets the PTX of each module
//   STAND_IN_CALLS    a file, which gets the name of each call
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <deque>
#include <functional>
#include <mutex>
#include <set>

#include "ptx/launch.h"

// Also the card, as only primary contexts exist.
struct CUctx_st {
  int capability = 0;
  bool is_retained = false;
  CUresult fault = CUDA_SUCCESS;  // Every later call returns it.
  bool is_hung = false;
  ptx::GlobalMemory memory;
  std::map<const char*, size_t> pinned;
  std::set<const void*> objects;
  std::set<const CUctx_st*> peers;  // Those whose memory it has been given access to.

  int shared_bytes() const;  // The most that a block can ask for.
};

struct CUstream_st {
  struct Queue {
    std::deque<std::function<void()>> work;
    size_t finished = 0;
  };
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();  // Events may outlive the stream.
};

struct CUfunc_st {
  std::shared_ptr<const ptx::Program> program;  // Also held by each launch that is yet to run.
  unsigned allowed_shared_bytes = 48 << 10;
};

namespace stand_in {

std::string setting(const char* name, const char* otherwise = "");
int version();
std::deque<CUctx_st>& cards();
std::vector<CUcontext>& context_stack();  // The calling thread's.

// One call of the driver. Only one runs at a time.
class Call {
 public:
  enum class Needs { Nothing, Init, Context };

  explicit Call(Needs needs = Needs::Context, const char* name = __builtin_FUNCTION());

  void require(bool condition, const char* rule) const;
  CUctx_st& context() const { return *context_stack().back(); }
  CUresult status() const { return context().fault; }

  template <typename Object>
  CUresult create(Object** handle, Object object = {}) const {
    require(handle, "there must be a place for the result");
    if (status() == CUDA_SUCCESS) context().objects.insert(*handle = new Object(std::move(object)));
    return status();
  }

  template <typename Object>
  Object& use(Object* handle) const {
    require(context().objects.contains(handle), "a handle must be alive, and of this context");
    return *handle;
  }

  template <typename Object>
  CUresult destroy(Object* handle) const {
    context().objects.erase(&use(handle));
    delete handle;
    return status();
  }

  // For a call that may wait for the whole card.
  void synchronise() const { require(!context().is_hung, "it would wait for ever for a kernel"); }
  CUresult enqueue(CUstream stream, std::function<void()> work) const;

 private:
  std::unique_lock<std::mutex> lock_;
  const char* name_;
};

// A kernel's launch that has been checked, with its arguments as they were then.
struct Kernel {
  Kernel(const Call& call, const CUDA_KERNEL_NODE_PARAMS& parameters);
  std::function<void()> work(const Call& call) const;

  CUfunction function;
  ptx::Launch launch;
};

}  // namespace stand_in
