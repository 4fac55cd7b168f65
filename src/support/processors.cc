#include "support/processors.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <vector>

#include "support/arithmetic.h"

namespace kermes {
namespace {

using std::filesystem::path;

// With no limit, version 2 has the word "max", and version 1 has -1.
std::optional<int> quota_of(const path& group, bool is_version_2) {
  int64_t quota = 0, period = 0;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), INT_MAX));
}

}  // namespace

std::optional<int> cpu_quota(const path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, name; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, name);) {
    bool is_version_2 = controllers.empty();
    if (!is_version_2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // In a container the folders may start at its own group, and only the top one then exists.
    for (path group = path(name).relative_path();; group = group.parent_path()) {
      std::optional<int> quota =
          quota_of(root / "sys/fs/cgroup" / controllers / group, is_version_2);
      if (quota) least = std::min(*quota, least.value_or(INT_MAX));
      if (group.empty()) break;
    }
  }
  return least;
}

int usable_processors() {
  static const int quota = cpu_quota().value_or(INT_MAX);
  std::vector<cpu_set_t> mask(8);  // One cpu_set_t holds only 1024.
  size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) != 0) return 1;
  return std::min(CPU_COUNT_S(bytes, mask.data()), quota);
}

}  // namespace kermes
