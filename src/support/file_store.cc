#include "support/file_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "support/arithmetic.h"
#include "support/log.h"

namespace kermes {
namespace {

constexpr int64_t kBlockBytes = 4096;  // What most file systems round a file up to.
// Its length is the number of blocks in use, so that a write need not list the folder.
constexpr const char* kTally = "tally";

class File {
 public:
  File(int folder, const char* name, int flags)
      : descriptor_(openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int get() const { return descriptor_; }
  int64_t size() const {  // Negative if it is not an open, regular file.
    struct stat status{};
    return fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
  }

 private:
  int descriptor_;
};

std::string last_error() { return std::generic_category().message(errno); }

void warn_once(const std::string& path, const std::string& problem) {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  log(LogLevel::Warning, "the cache in ", path, " cannot be written (", problem,
      "), so kernels will be compiled again. Set KERMES_CACHE_DIR to another folder, or to off");
}

// Whoever can write here could have this process run their code.
bool is_private(int folder) {
  struct stat status{};
  return fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

FileStore::FileStore(const std::string& root, int64_t capacity_bytes)
    : path_(cat(root, "/kernels-", geteuid())), capacity_blocks_(capacity_bytes / kBlockBytes) {
  if (root.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(root, ignored);
  bool exists = mkdir(path_.c_str(), 0700) == 0 || errno == EEXIST;
  if (exists) folder_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder_ < 0) {
    warn_once(path_, last_error());
  } else if (!is_private(folder_)) {
    warn_once(path_, "other users can change it");
    close(std::exchange(folder_, -1));
  }
}

FileStore::~FileStore() {
  if (folder_ >= 0) close(folder_);
}

std::optional<std::string> FileStore::read(const std::string& name) const {
  if (folder_ < 0) return std::nullopt;
  File file(folder_, name.c_str(), O_RDONLY);
  int64_t size = file.size();
  if (size < 0 || size > capacity_blocks_ * kBlockBytes) return std::nullopt;
  std::string contents(size, '\0');
  if (::read(file.get(), contents.data(), size) != size) return std::nullopt;
  futimens(file.get(), nullptr);  // Marks it as used: many systems keep no time of access.
  return contents;
}

void FileStore::write(const std::string& name, std::string_view contents) const {
  int64_t size = std::ssize(contents), blocks = ceil_div(size, kBlockBytes);
  if (folder_ < 0 || blocks > capacity_blocks_) return;
  if (!make_room(blocks)) return warn_once(path_, last_error());
  std::string draft = cat(name, '.', std::random_device()());
  File file(folder_, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (file.get() < 0) return warn_once(path_, last_error());
  errno = ENOSPC;  // What a short write means, though it does not say so.
  if (::write(file.get(), contents.data(), size) != size ||
      renameat(folder_, draft.c_str(), folder_, name.c_str()) != 0) {
    warn_once(path_, last_error());
    unlinkat(folder_, draft.c_str(), 0);
  }
}

bool FileStore::make_room(int64_t blocks) const {
  File tally(folder_, kTally, O_WRONLY | O_CREAT | O_APPEND);
  if (tally.get() < 0) return false;
  // Each block is a byte appended, which needs no lock: its holder might be a stopped process. A
  // count that is lost while another process cleans is found when the folder is next listed.
  if (int64_t used = tally.size(); used == 0 || used + blocks > capacity_blocks_) {
    used = remove_oldest(std::min(capacity_blocks_ * 3 / 4, capacity_blocks_ - blocks));
    if (ftruncate(tally.get(), used) != 0) return false;
  }
  return ::write(tally.get(), std::string(blocks, '\0').data(), blocks) == blocks;
}

// Returns how many blocks are left.
int64_t FileStore::remove_oldest(int64_t blocks_to_keep) const {
  struct Entry {
    std::pair<int64_t, int64_t> used;
    int64_t blocks;
    std::string name;
  };
  std::vector<Entry> entries;
  DIR* listing = fdopendir(openat(folder_, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!listing) return 0;
  int64_t total = 0;
  while (const dirent* file = readdir(listing)) {
    struct stat status{};
    if (fstatat(folder_, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (!S_ISREG(status.st_mode) || std::string_view(file->d_name) == kTally) continue;
    int64_t blocks = ceil_div(status.st_size, kBlockBytes);
    entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, blocks, file->d_name});
    total += blocks;
  }
  closedir(listing);
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= blocks_to_keep) break;
    unlinkat(folder_, entry.name.c_str(), 0);
    total -= entry.blocks;
  }
  return total;
}

}  // namespace kermes
