// The one way to clean up at exit: objects that are to be closed if they still exist then, before
// the libraries that they need are torn down.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>

namespace kermes::runtime {

template <typename T, void (*close)(T&)>
class OpenAtExit {
 public:
  static void add(T& object) {
    std::lock_guard lock(all().mutex_);
    all().owners_[&object] = getpid();
    // A new handler for each object: handlers run last to first, and the libraries that the object
    // uses may have just added their own.
    std::atexit([] { for_each(close); });
  }

  static void remove(T& object) {
    std::lock_guard lock(all().mutex_);
    all().owners_.erase(&object);
  }

  // Those that this process opened. None is removed meanwhile.
  static void for_each(auto visit) {
    std::lock_guard lock(all().mutex_);
    for (auto [object, owner] : all().owners_) {
      if (owner == getpid()) visit(*object);
    }
  }

 private:
  static OpenAtExit& all() {
    static auto* open = new OpenAtExit;
    return *open;
  }

  std::mutex mutex_;
  std::map<T*, pid_t> owners_;  // A forked child has the objects but not their threads.
};

}  // namespace kermes::runtime
