// Collectives between two devices, from several threads. On cards they go through the copy queues.
#include <gtest/gtest.h>

#include <future>

#include "runtime/discovery/vendors.h"
#include "runtime/executor/multi_device_executable.h"

namespace kermes::runtime {
namespace {

constexpr int64_t kLength = 140'000;  // Enough for a large upload.

constexpr std::string_view kSum = R"(
func.func @main(%x: tensor<140000xi32>) -> tensor<140000xi32> {
  %sum = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
    : (tensor<140000xi32>) -> tensor<140000xi32>
  return %sum : tensor<140000xi32>
})";

// The results are dropped while their downloads are pending.
void sum_repeatedly(const MultiDeviceExecutable& program, int32_t first) {
  constexpr int kSteps = 4;
  std::vector<std::vector<int32_t>> sums(kSteps, std::vector<int32_t>(kLength));
  std::vector<Event> downloads;
  for (int step = 0; step < kSteps; ++step) {
    std::vector<std::vector<Buffer>> arguments;
    for (const auto& part : program.parts()) {
      std::vector<int32_t> values(kLength, arguments.empty() ? first : step);
      arguments.push_back({part->device().upload_now(values.data(), 4 * kLength)});
    }
    std::array<HostChannels*, 2> channels{};
    Buffer sum = program.execute(arguments, channels)[step % 2].results[0];
    downloads.push_back(sum.memory->device().download(sum, sums[step].data()));
  }
  for (int step = 0; step < kSteps; ++step) {
    EXPECT_FALSE(downloads[step].wait());
    EXPECT_TRUE(sums[step] == std::vector<int32_t>(kLength, first + step));
  }
}

TEST(Exchanges, OverlapTheUploadsAndDownloadsOfOtherThreads) {
  auto devices = open_devices(read_options({{"host_devices", "2"}}));
  if (devices.size() < 2) GTEST_SKIP() << "there is one card";
  MultiDeviceExecutable program({{{0, devices[0].get()}, {1, devices[1].get()}}}, kSum,
                                {.replicas = 2}, /*deterministic=*/false);
  auto other = std::async(std::launch::async, [&] { sum_repeatedly(program, 100); });
  sum_repeatedly(program, 200);
  other.get();
}

}  // namespace
}  // namespace kermes::runtime
