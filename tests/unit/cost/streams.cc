// The model beside real cards' launches and memory-bound kernels. These tests print the figures of
// docs/performance.md.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "cost/fit.h"
#include "cost/model.h"

namespace kermes::cost {
namespace {

struct Stream {
  bool has_launch;
  double bytes, microseconds;
};

class Streams : public testing::TestWithParam<const char*> {
 protected:
  Streams() {
    std::ifstream file(KERMES_TIMINGS "/published_streams.txt");
    for (std::string line, kind, card; std::getline(file, line);) {
      std::istringstream words(line);
      words >> kind;
      if (kind == "card") words >> card;
      if (card != gpu.name) continue;
      if (kind == "card") {
        words >> gpu.compute_units >> gpu.clock_mhz >> gpu.gigabytes_per_second;
      } else {
        Stream& stream = all.emplace_back(kind == "chain");
        words >> stream.bytes >> stream.microseconds;
      }
    }
  }

  std::vector<double> ratios(bool is_held_out) const {
    constexpr int kThreads = 256;
    constexpr double kGroupBytes = kThreads * 2 * sizeof(double);
    std::vector<double> found;
    for (auto [has_launch, bytes, microseconds] : half_of(all, is_held_out)) {
      Estimate time = estimate({.groups = std::llround(bytes / kGroupBytes),
                                .threads = kThreads,
                                .fetched_bytes = kGroupBytes,
                                .waits = 1,
                                .memory_bytes = bytes,
                                .cached_bytes = stays_cached(bytes, gpu) ? bytes : 0},
                               gpu);
      if (!has_launch) time.launch = 0;
      found.push_back(1e6 * time.seconds() / microseconds);
    }
    return found;
  }

  kernel::Gpu gpu = kernel::find_gpu(GetParam());
  std::vector<Stream> all;
};

TEST_P(Streams, TheTableOfCardsHasTheFittedConstants) {
  const kernel::GpuTiming table = gpu.timing;
  std::vector<Unknown> unknowns{{&gpu.timing.share_of_bandwidth, 0.8},
                                {&gpu.timing.cache_bytes_per_cycle, 12}};
  if (all.at(0).has_launch) unknowns.push_back({&gpu.timing.launch_microseconds, 2});
  fit(unknowns, [this] { return ratios(false); });
  for (auto x : {&kernel::GpuTiming::launch_microseconds, &kernel::GpuTiming::share_of_bandwidth,
                 &kernel::GpuTiming::cache_bytes_per_cycle}) {
    EXPECT_NEAR(table.*x, gpu.timing.*x, 0.03 * gpu.timing.*x);
  }
}

TEST_P(Streams, TheHalfThatWasHeldOutIsPredicted) {
  ASSERT_GE(all.size(), 20);
  Errors errors(ratios(true));
  std::printf("%s: %zu streams, median error %.0f%%, worst %.0f%%\n", GetParam(), all.size() / 2,
              100 * errors.median, 100 * errors.worst);
  EXPECT_LE(errors.median, 0.25);
}

INSTANTIATE_TEST_SUITE_P(Cards, Streams,
                         testing::Values("gfx90a", "gfx942", "gfx1030", "sm_80", "sm_90"));

}  // namespace
}  // namespace kermes::cost
