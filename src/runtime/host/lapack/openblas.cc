#include "runtime/host/lapack/openblas.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/host/lapack/call.h"
#include "runtime/process/fork.h"
#include "support/error.h"
#include "support/log.h"

namespace kermes::runtime::host::lapack {
namespace {

constexpr std::array<const char*, 2> kNames[] = {
#define KERMES_NAMES(name, complex_name) {#name, #complex_name},
    KERMES_LAPACK_ROUTINES(KERMES_NAMES)
#undef KERMES_NAMES
};

struct Library {
  explicit Library(const std::string& path) : handle(dlopen(path.c_str(), RTLD_LAZY)) {
    if (!handle) fail(ErrorCode::FailedPrecondition, dlerror());
    // Only the build with POSIX threads takes calls from many threads, under one limit.
    if (find<int()>("openblas_get_parallel")() != 1)
      fail(ErrorCode::FailedPrecondition, "it was not built for POSIX threads");
    config = find<const char*()>("openblas_get_config")();
    if (config.find("USE64BITINT") != std::string::npos)
      fail(ErrorCode::FailedPrecondition, "its integers have 64 bits");
    get_threads = find<int()>("openblas_get_num_threads");
    set_threads = find<void(int)>("openblas_set_num_threads");
    for (const auto& [name, complex_name] : kNames) {
      bool is_real = complex_name == std::string_view("none");
      routines.push_back({find<void>(cat('s', name, '_')), find<void>(cat('d', name, '_')),
                          is_real ? nullptr : find<void>(cat('c', complex_name, '_')),
                          is_real ? nullptr : find<void>(cat('z', complex_name, '_'))});
    }
  }

  template <typename T>
  T* find(const std::string& name) const {
    for (const char* prefix : {"scipy_", ""}) {
      if (void* found = dlsym(handle, (prefix + name).c_str())) return reinterpret_cast<T*>(found);
    }
    fail(ErrorCode::FailedPrecondition, "it has no ", name);
  }

  void* handle;  // Never closed, since the library has threads.
  std::string config;
  int (*get_threads)() = nullptr;
  void (*set_threads)(int) = nullptr;
  std::vector<std::array<void*, 4>> routines;

  std::mutex mutex;
  std::condition_variable is_free;
  int holders = 0, threads_wanted = 0, threads_before = 0;
  int waiting_to_be_alone = 0;  // No other call starts meanwhile, or they could wait for ever.

  void wait_to_be_alone(std::unique_lock<std::mutex>& lock) {
    ++waiting_to_be_alone;
    is_free.wait(lock, [&] { return holders == 0; });
    --waiting_to_be_alone;
  }
};

std::atomic<Library*> the_library = nullptr;

// OpenBLAS ends its threads at a fork, and a call that was using them would never return. Its
// handler is older than ours, so it runs later.
void keep_forks_between_calls() {
  auto before = [] {
    if (is_forked_child()) return;
    std::unique_lock lock(the_library.load()->mutex);
    the_library.load()->wait_to_be_alone(lock);
    lock.release();
  };
  auto after = [] {
    if (is_forked_child()) return;
    the_library.load()->mutex.unlock();
    the_library.load()->is_free.notify_all();
  };
  if (pthread_atfork(before, after, nullptr) != 0) throw std::bad_alloc();
}

}  // namespace

bool open(const std::string& path) {
  static std::mutex mutex;
  static auto& usable = *new std::map<std::string, bool>;
  if (path.empty()) return false;
  std::lock_guard lock(mutex);
  auto [at, is_new] = usable.try_emplace(path, the_library != nullptr);
  if (!is_new || at->second) return at->second;
  try {
    the_library = new Library(path);
    keep_forks_between_calls();
    log(LogLevel::Info, "factorisations use ", the_library.load()->config);
    return at->second = true;
  } catch (const Error& error) {
    log(LogLevel::Info, "factorisations do not use ", path, ": ", error.what());
    return false;
  }
}

void* address_of(Function function, int letter) {
  return the_library.load()->routines[static_cast<int>(function)][letter];
}

LibraryThreads::LibraryThreads(int count) {
  Library& x = *the_library;
  std::unique_lock lock(x.mutex);
  if (count > 1) {
    x.wait_to_be_alone(lock);
  } else {
    x.is_free.wait(lock, [&] {
      return x.waiting_to_be_alone == 0 && (x.holders == 0 || x.threads_wanted == 1);
    });
  }
  if (x.holders++ > 0) return;
  x.threads_wanted = count;
  x.threads_before = x.get_threads();
  if (count < x.threads_before) x.set_threads(count);
}

LibraryThreads::~LibraryThreads() {
  Library& x = *the_library;
  std::lock_guard lock(x.mutex);
  if (--x.holders > 0) return;
  // Unless another of its users has changed the setting meanwhile.
  if (x.threads_wanted < x.threads_before && x.get_threads() == x.threads_wanted)
    x.set_threads(x.threads_before);
  x.is_free.notify_all();
}

}  // namespace kermes::runtime::host::lapack
