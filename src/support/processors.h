// How many threads the process can keep busy.
#pragma once

#include <filesystem>
#include <optional>

namespace kermes {

// Those that it may run on, or its container's quota if that is less.
int usable_processors();

// The least quota of the process's cgroup and those above it, rounded up to whole processors.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace kermes
