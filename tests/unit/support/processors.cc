#include "support/processors.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

namespace kermes {
namespace {

std::optional<int> quota_with(const std::string& groups,
                              const std::map<std::string, std::string>& files) {
  std::filesystem::path root = testing::TempDir() + "cgroups-" + std::to_string(getpid());
  auto write = [&](const std::filesystem::path& name, const std::string& text) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  std::optional<int> quota = cpu_quota(root);
  remove_all(root);
  return quota;
}

TEST(CpuQuota, IsRoundedUp) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "1000 100000"}}), 1);
}

TEST(CpuQuota, IsTheLeastOfTheGroupsAbove) {
  EXPECT_EQ(quota_with("0::/pods/a:b/c", {{"pods/cpu.max", "800000 100000"},
                                          {"pods/a:b/cpu.max", "200000 50000"},
                                          {"pods/a:b/c/cpu.max", "max 100000"}}),
            4);
}

TEST(CpuQuota, IsFoundInAContainerOfVersion1) {
  EXPECT_EQ(quota_with("5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1\n0::/",
                       {{"cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                        {"cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            2);
}

TEST(CpuQuota, MayBeAbsent) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(
      quota_with("1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100"}}),
      std::nullopt);
  EXPECT_EQ(quota_with("", {}), std::nullopt);
}

}  // namespace
}  // namespace kermes
