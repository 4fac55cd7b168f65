// The model beside real cards' matrix products. These tests print the figures of
// docs/performance.md.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "cost/fit.h"
#include "cost/product.h"

namespace kermes::cost {
namespace {

constexpr int kResultBytes = 2;

struct Product {
  std::string type;
  int64_t batches, m, n, k;
  int rows, columns, depth, threads;
  double microseconds;
};

class Products : public testing::TestWithParam<const char*> {
 protected:
  Products() {
    std::ifstream file(KERMES_TIMINGS "/published_products.txt");
    for (std::string line, name; std::getline(file, line);) {
      Product p{};
      std::istringstream(line) >> name >> p.type >> p.batches >> p.m >> p.n >> p.k >> p.rows >>
          p.columns >> p.depth >> p.threads >> p.microseconds;
      if (name == gpu.name) all.push_back(p);
    }
    fit({{&overhead_microseconds, 3},
         {&gpu.timing.share_of_peak, 0.6},
         {&gpu.timing.fetch_bytes_per_cycle, 32},
         {&gpu.timing.wait_cycles, 300}},
        [this] { return ratios(false); });
  }

  double estimated_microseconds(const Product& p) const {
    using enum ir::ElementType;
    ir::ElementType operand = p.type == "i8" ? I8 : p.type == "f16" ? F16 : BF16;
    int64_t panels = int64_t{p.rows + p.columns} * p.depth * byte_size(operand);
    Work work =
        product_work({operand, F32, p.batches, p.m, p.n, p.k},
                     {p.rows, p.columns, p.depth, p.threads, panels, operand}, kResultBytes, gpu);
    return overhead_microseconds + 1e6 * estimate(work, gpu).seconds();
  }

  std::vector<double> ratios(bool is_held_out) const {
    std::vector<double> found;
    for (const Product& p : half_of(all, is_held_out))
      found.push_back(estimated_microseconds(p) / p.microseconds);
    return found;
  }

  // Whether the model puts the tiling that was fastest within 10% of the one that it likes best.
  bool agrees_on_the_tile(const Product& published) const {
    Product other = published;
    for (other.rows = 16; other.rows <= 256; other.rows *= 2) {
      for (other.columns = 16; other.columns <= 256; other.columns *= 2) {
        if (estimated_microseconds(published) > 1.1 * estimated_microseconds(other)) return false;
      }
    }
    return true;
  }

  kernel::Gpu gpu = kernel::find_gpu(GetParam());
  // What timing one kernel by itself adds to its launch. It is no part of the model.
  double overhead_microseconds = 0;
  std::vector<Product> all;
};

TEST_P(Products, TheTableOfCardsHasTheFittedConstants) {
  kernel::GpuTiming table = kernel::find_gpu(GetParam()).timing;
  for (auto x : {&kernel::GpuTiming::share_of_peak, &kernel::GpuTiming::fetch_bytes_per_cycle,
                 &kernel::GpuTiming::wait_cycles}) {
    EXPECT_NEAR(table.*x, gpu.timing.*x, 0.03 * gpu.timing.*x);
  }
}

TEST_P(Products, TheHalfThatWasHeldOutIsPredicted) {
  std::vector<Product> half = half_of(all, true);
  ASSERT_GE(half.size(), 25);
  Errors errors(ratios(true));
  auto agreed =
      std::ranges::count_if(half, [&](const Product& p) { return agrees_on_the_tile(p); });
  std::printf(
      "%s: %zu products, median error %.0f%%, worst %.0f%%, agrees on the tile in %td; the timing "
      "adds %.1f us\n",
      GetParam(), half.size(), 100 * errors.median, 100 * errors.worst, agreed,
      overhead_microseconds);
  EXPECT_LE(errors.median, 0.25);
}

INSTANTIATE_TEST_SUITE_P(Cards, Products, testing::Values("gfx942", "gfx950", "gfx1100"));

}  // namespace
}  // namespace kermes::cost
