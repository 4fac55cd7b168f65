#include "runtime/host/lapack/openblas.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/host/lapack/call.h"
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
};

std::atomic<Library*> the_library = nullptr;

// Callers are served in order of arrival, so that no kind waits for ever.
struct Turns {
  std::unique_lock<std::mutex> take(bool may_share) {
    std::unique_lock lock(mutex);
    int64_t ticket = issued++;
    changed.wait(lock, [&] {
      return ticket == served && (holders == 0 || (may_share && threads_wanted == 1));
    });
    ++served;
    changed.notify_all();
    return lock;
  }

  std::mutex mutex;
  std::condition_variable changed;
  int64_t issued = 0, served = 0;
  int holders = 0, threads_wanted = 0, threads_before = 0;
};

Turns* turns = nullptr;  // Never freed: a call may outlast the static objects.

// OpenBLAS ends its threads at a fork, and a call that was using them would never return. Its
// handler is older than ours, so it runs later. The child has none of those that wait.
void start_turns() {
  turns = new Turns;
  if (pthread_atfork([] { turns->take(/*may_share=*/false).release(); },
                     [] { turns->mutex.unlock(); }, [] { std::construct_at(turns); }) != 0)
    throw std::bad_alloc();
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
    start_turns();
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
  const Library& library = *the_library;
  std::unique_lock lock = turns->take(/*may_share=*/count == 1);
  if (turns->holders++ > 0) return;
  turns->threads_wanted = count;
  turns->threads_before = library.get_threads();
  if (count < turns->threads_before) library.set_threads(count);
}

LibraryThreads::~LibraryThreads() {
  const Library& library = *the_library;
  std::lock_guard lock(turns->mutex);
  if (--turns->holders > 0) return;
  // Unless another of its users has changed the setting meanwhile.
  if (turns->threads_wanted < turns->threads_before &&
      library.get_threads() == turns->threads_wanted)
    library.set_threads(turns->threads_before);
  turns->changed.notify_all();
}

}  // namespace kermes::runtime::host::lapack
