// The C library's functions that reach the driver. Each passes on what is not the driver's.

// Otherwise the headers would define some of these functions inline.
#undef _FORTIFY_SOURCE
#define __NO_INLINE__ 1  // NOLINT(bugprone-reserved-identifier)

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

#include "preload/nodes.h"

// The definition that this library's hides.
#define KERMES_NEXT(name)                                                                  \
  ([] {                                                                                    \
    static const auto next = reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)); \
    return next;                                                                           \
  }())

namespace kermes::sim {
namespace {

mode_t creation_mode(int flags, va_list rest) {
  return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

FILE* open_stream(const char* path, const char* mode) {
  const int fd = open_node(path);
  return fd < 0 ? nullptr : fdopen(fd, mode);
}

// A directory of the driver's is a real, open one whose entries are replaced.
class Listings {
 public:
  DIR* open(const char* path) {
    const auto names = list_directory(path);
    DIR* directory = names ? KERMES_NEXT(opendir)("/") : nullptr;
    if (!names) errno = ENOENT;
    if (!directory) return nullptr;
    const std::lock_guard lock(mutex_);
    if (!listings_) listings_ = new std::map<DIR*, Listing>;
    (*listings_)[directory] = {*names};
    ++open_;
    return directory;
  }

  // Empty if the directory is not the driver's.
  std::optional<dirent64*> read(DIR* directory) {
    if (open_ == 0) return std::nullopt;
    const std::lock_guard lock(mutex_);
    const auto found = listings_->find(directory);
    if (found == listings_->end()) return std::nullopt;
    auto& [names, position, entry] = found->second;
    if (position == names.size()) return nullptr;
    entry = {.d_ino = position + 1, .d_reclen = sizeof entry, .d_type = DT_UNKNOWN};
    names[position++].copy(entry.d_name, sizeof entry.d_name - 1);
    return &entry;
  }

  void close(DIR* directory) {
    if (open_ == 0) return;
    const std::lock_guard lock(mutex_);
    open_ -= listings_->erase(directory);
  }

 private:
  struct Listing {
    std::vector<std::string> names;
    size_t position = 0;
    dirent64 entry = {};
  };

  std::atomic<size_t> open_ = 0;
  std::mutex mutex_;
  std::map<DIR*, Listing>* listings_ = nullptr;
};

// Other libraries' constructors and destructors list directories too, so this must need neither.
constinit Listings listings;

}  // namespace
}  // namespace kermes::sim

using namespace kermes::sim;

#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = creation_mode(flags, rest);
  va_end(rest);
  return is_driver_path(path) ? open_node(path) : KERMES_NEXT(open)(path, flags, mode);
}

FILE* fopen(const char* path, const char* mode) {
  return is_driver_path(path) ? open_stream(path, mode) : KERMES_NEXT(fopen)(path, mode);
}

int access(const char* path, int mode) noexcept {
  struct stat status;
  return is_driver_path(path) ? stat_node(path, status) : KERMES_NEXT(access)(path, mode);
}

int stat(const char* path, struct stat* status) noexcept {
  return is_driver_path(path) ? stat_node(path, *status) : fstatat(AT_FDCWD, path, status, 0);
}

// What programs built for glibc before 2.33 call instead. Later ones hide it from dlsym.
int __xstat(int, const char* path, struct stat* status) noexcept { return stat(path, status); }

DIR* opendir(const char* path) {
  return is_driver_path(path) ? listings.open(path) : KERMES_NEXT(opendir)(path);
}

dirent64* readdir64(DIR* directory) {
  const auto entry = listings.read(directory);
  return entry ? *entry : KERMES_NEXT(readdir64)(directory);
}

dirent* readdir(DIR* directory) {
  static_assert(sizeof(dirent) == sizeof(dirent64));
  return reinterpret_cast<dirent*>(readdir64(directory));
}

int closedir(DIR* directory) {
  listings.close(directory);
  return KERMES_NEXT(closedir)(directory);
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const auto result = driver_ioctl(fd, request, argument);
  return result ? *result : KERMES_NEXT(ioctl)(fd, request, argument);
}

// This is how rocminfo asks whether the driver is loaded.
FILE* popen(const char* command, const char* mode) {
  const bool asks = std::strcmp(command, "lsmod | grep amdgpu") == 0 && !machine().cards.empty() &&
                    machine().setup.has_amdgpu();
  return KERMES_NEXT(popen)(asks ? "echo amdgpu" : command, mode);
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);
[[gnu::alias("fopen")]] FILE* fopen64(const char* path, const char* mode);
[[gnu::alias("__xstat")]] int __xstat64(int, const char*, struct stat64*) noexcept;
[[gnu::alias("stat")]] int stat64(const char*, struct stat64*) noexcept;

}  // extern "C"
#pragma GCC visibility pop
