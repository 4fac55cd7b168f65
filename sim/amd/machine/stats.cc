#include "machine/stats.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace kermes::sim {

class LockedFile {
 public:
  LockedFile(const std::string& path, int flags)
      : path_(path), fd_(open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0666)) {
    check(fd_ >= 0);
    while (flock(fd_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  LockedFile(const LockedFile&) = delete;
  ~LockedFile() {
    flock(fd_, LOCK_UN);  // Closing would not unlock it if another thread has just forked.
    close(fd_);
  }

  size_t size() const {
    const off_t end = lseek(fd_, 0, SEEK_END);
    check(end >= 0);
    return end;
  }
  std::string read(size_t offset, size_t size) const {
    std::string text(size, ' ');
    check(pread(fd_, text.data(), size, offset) >= 0);
    return text;
  }
  void write(size_t offset, const std::string& text) const {
    check(pwrite(fd_, text.data(), text.size(), offset) == text.size());
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) throw std::system_error(errno, std::generic_category(), "--stats " + path_);
  }

  const std::string& path_;
  int fd_;
};

namespace {

constexpr std::string_view kCopiesStart = "\"copied_bytes\": {";
constexpr std::string_view kClosing = "\n]}\n";

std::string quoted(std::string_view text) {
  std::string json = "\"";
  for (unsigned char c : text) {
    if (c < ' ' || c == '"' || c == '\\') {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", c);
      json += escape;
    } else {
      json += c;
    }
  }
  return json + '"';
}

std::string line_start(const KernelIdentity& kernel) {
  return "\n  {\"name\": " + quoted(kernel.name) +
         ", \"runtime\": " + (kernel.runtime ? "true" : "false") +
         ", \"vgprs\": " + std::to_string(kernel.vgprs) +
         ", \"scratch_bytes\": " + std::to_string(kernel.scratch_bytes) + ',';
}

template <size_t kCount>
std::string line_end(const std::array<const char*, kCount>& fields,
                     const std::array<uint64_t, kCount>& totals = {}) {
  std::string text;
  for (size_t i = 0; i < kCount; ++i) {
    char field[64];
    std::snprintf(field, sizeof field, " \"%s\": %16" PRIu64, fields[i], totals[i]);
    text.append(field).append(i + 1 < kCount ? "," : "}");
  }
  return text;
}

// The end of the line at `offset`, with `totals` added. Blanks count as zeros.
template <size_t kCount>
std::string added(const LockedFile& file, size_t offset,
                  const std::array<const char*, kCount>& fields,
                  std::array<uint64_t, kCount> totals) {
  const std::string blank = line_end(fields), before = file.read(offset, blank.size());
  size_t position = 0;
  for (uint64_t& total : totals) {
    position = blank.find(':', position) + 1;
    total += std::strtoull(before.c_str() + position, nullptr, 10);
  }
  return line_end(fields, totals);
}

std::string opening() {
  const std::string room(kCopiesStart.size() + line_end(kCopyFields).size() + 1, ' ');
  return '{' + room + "\n\"kernels\": [";
}

// The offset just after `start`, whose line is added if no process has added it yet.
size_t find_line(const LockedFile& file, const std::string& start) {
  const std::string text = file.read(0, file.size());
  if (!text.ends_with(kClosing)) {
    throw std::system_error(EINVAL, std::generic_category(), "--stats: the file was overwritten");
  }
  if (const size_t found = text.find(start); found != text.npos) return found + start.size();
  const size_t end = text.size() - kClosing.size();
  const std::string addition = (end == opening().size() ? "" : ",") + start;
  file.write(end, addition + line_end(kStatsFields).append(kClosing));
  return end + addition.size();
}

}  // namespace

void StatsFile::create(const std::string& path) {
  LockedFile(path, O_CREAT | O_TRUNC).write(0, opening().append(kClosing));
}

void StatsFile::add_launch(const KernelIdentity& kernel, Totals totals) {
  update([&](const LockedFile& file) {
    const std::string start = line_start(kernel);
    size_t& offset = offsets_[start];
    if (offset == 0) offset = find_line(file, start);
    file.write(offset, added(file, offset, kStatsFields, totals));
  });
}

void StatsFile::add_copy(CopiedBytes bytes) {
  update([&](const LockedFile& file) {
    const std::string end = added(file, 1 + kCopiesStart.size(), kCopyFields, bytes);
    file.write(1, std::string(kCopiesStart) + end + ',');
  });
}

void StatsFile::update(const std::function<void(const LockedFile&)>& change) {
  if (path_.empty()) return;
  const std::lock_guard lock(mutex_);
  try {
    change(LockedFile(path_, 0));
  } catch (const std::system_error& error) {
    if (!std::exchange(has_failed_, true)) std::fprintf(stderr, "kermes sim: %s\n", error.what());
  }
}

}  // namespace kermes::sim
