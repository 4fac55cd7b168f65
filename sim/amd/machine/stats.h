// The file of `kermes sim --stats`.
//
// Any number of processes add to it, and any of them may be killed. So each launch rewrites it
// under a file lock, in one write. It never shrinks, and so is always whole.
#pragma once

#include <array>
#include <cstdint>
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

class StatsFile {
 public:
  // Writes a file that lists no kernel. Throws std::system_error.
  static void create(const std::string& path);

  // With an empty path, nothing is counted. The first failure to count is printed.
  explicit StatsFile(std::string path) : path_(std::move(path)) {}
  void add_launch(const KernelIdentity& kernel, Totals totals);
  void add_copy(CopiedBytes bytes);
  void add_host_wait(size_t gpu);
  void add_overlap(uint64_t copies, uint64_t links);
  bool is_kept() const { return !path_.empty(); }

 private:
  template <typename Change>
  void update(const Change& change);

  std::string path_;
  std::mutex mutex_;
  bool has_failed_ = false;
};

}  // namespace kermes::sim
