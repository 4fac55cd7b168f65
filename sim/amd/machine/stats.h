// The file of `kermes sim --stats`.
//
// Any number of processes add to it, and any of them may be killed. So each launch updates its
// kernel's line in place, under a file lock: numbers have a fixed width and lines never move. The
// first line is for copies, and is blank until there has been one.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace kermes::sim {

struct KernelIdentity {
  std::string name;
  bool runtime = false;  // one of ROCr's own
  uint32_t vgprs = 0;
  uint32_t scratch_bytes = 0;
};

inline constexpr std::array kStatsFields = {
    "launches",   "barrier_bits",  "instructions", "matrix_instructions",
    "bytes_read", "bytes_written", "cache_lines",  "lds_bank_conflicts"};
using Totals = std::array<uint64_t, kStatsFields.size()>;

inline constexpr std::array kCopyFields = {"from_host", "to_host", "between_cards"};
using CopiedBytes = std::array<uint64_t, kCopyFields.size()>;

class LockedFile;

class StatsFile {
 public:
  // Writes a file that lists no kernel. Throws std::system_error.
  static void create(const std::string& path);

  // With an empty path, nothing is counted. The first failure to count is printed.
  explicit StatsFile(std::string path) : path_(std::move(path)) {}
  void add_launch(const KernelIdentity& kernel, Totals totals);
  void add_copy(CopiedBytes bytes);

 private:
  void update(const std::function<void(const LockedFile&)>& change);

  std::string path_;
  std::mutex mutex_;
  std::map<std::string, size_t> offsets_;  // from the start of a line to where its totals lie
  bool has_failed_ = false;
};

}  // namespace kermes::sim
