#include "machine/stats.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

namespace kermes::sim {
namespace {

using Json = nlohmann::ordered_json;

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

  Json read() const {
    const off_t size = lseek(fd_, 0, SEEK_END);
    check(size >= 0);
    std::string text(size, ' ');
    check(pread(fd_, text.data(), size, 0) >= 0);
    return Json::parse(text);
  }
  void write(const Json& stats) const {
    const std::string text = stats.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    check(pwrite(fd_, text.data(), text.size(), 0) == text.size());
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) throw std::system_error(errno, std::generic_category(), "--stats " + path_);
  }

  const std::string& path_;
  int fd_;
};

template <size_t kCount>
void add(Json& object, const std::array<const char*, kCount>& fields,
         const std::array<uint64_t, kCount>& amounts) {
  for (size_t i = 0; i < kCount; ++i)
    object[fields[i]] = object.value(fields[i], uint64_t{0}) + amounts[i];
}

}  // namespace

void StatsFile::create(const std::string& path) {
  LockedFile(path, O_CREAT | O_TRUNC).write({{"kernels", Json::array()}});
}

template <typename Change>
void StatsFile::update(const Change& change) {
  if (path_.empty()) return;
  const std::lock_guard lock(mutex_);
  auto report = [&](const char* problem) {
    if (!std::exchange(has_failed_, true)) std::fprintf(stderr, "kermes sim: %s\n", problem);
  };
  try {
    const LockedFile file(path_, 0);
    Json stats = file.read();
    change(stats);
    file.write(stats);
  } catch (const std::system_error& error) {
    report(error.what());
  } catch (const Json::exception&) {
    report("--stats: the file was overwritten");
  }
}

void StatsFile::add_launch(const KernelIdentity& kernel, Totals totals) {
  const Json identity{{"name", kernel.name},
                      {"runtime", kernel.runtime},
                      {"vgprs", kernel.vgprs},
                      {"scratch_bytes", kernel.scratch_bytes}};
  update([&](Json& stats) {
    Json& kernels = stats.at("kernels");
    auto found = std::find_if(kernels.begin(), kernels.end(), [&](const Json& listed) {
      return std::ranges::all_of(identity.items(), [&](const auto& field) {
        return listed.at(field.key()) == field.value();
      });
    });
    add(found == kernels.end() ? kernels.emplace_back(identity) : *found, kStatsFields, totals);
  });
}

void StatsFile::add_copy(CopiedBytes bytes) {
  update([&](Json& stats) {
    add(*stats.emplace("copied_bytes", Json::object()).first, kCopyFields, bytes);
  });
}

void StatsFile::add_host_wait(size_t gpu) {
  update([&](Json& stats) {
    Json& waits = *stats.emplace("host_waits", Json::array()).first;
    while (waits.size() <= gpu) waits.push_back(0);
    waits[gpu] = waits[gpu].get<uint64_t>() + 1;
  });
}

void StatsFile::add_overlap(uint64_t copies, uint64_t links) {
  update([&](Json& stats) {
    Json& overlap = *stats.emplace("beside_kernels", Json::object()).first;
    overlap["copies"] = overlap.value("copies", uint64_t{0}) + copies;
    overlap["most_links"] = std::max(overlap.value("most_links", uint64_t{0}), links);
  });
}

}  // namespace kermes::sim
