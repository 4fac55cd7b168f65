// The file of `kermes sim --stats`.
//
// Any number of processes add to it, and any of them may be killed. So each launch updates its
// kernel's line in place, under a file lock: numbers have a fixed width and lines never move.
#pragma once

#include <array>
#include <cstdint>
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

// Failures throw std::system_error.
class StatsFile {
 public:
  // Writes a file that lists no kernel.
  static void create(const std::string& path);

  explicit StatsFile(std::string path) : path_(std::move(path)) {}
  void add(const KernelIdentity& kernel, Totals totals);

 private:
  std::string path_;
  std::mutex mutex_;
  std::map<std::string, size_t> offsets_;  // from the start of a line to where its totals lie
};

}  // namespace kermes::sim
