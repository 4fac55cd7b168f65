// The model beside real cards. These tests print the figures of docs/performance.md.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>

#include "cost/product.h"

namespace kermes::cost {
namespace {

constexpr int kResultBytes = 2;

struct Product {
  std::string type;
  int64_t batches, m, n, k;
  int rows, columns, depth, threads;
  double microseconds;

  double estimated_microseconds(const kernel::Gpu& gpu) const {
    using enum ir::ElementType;
    ir::ElementType operand = type == "i8" ? I8 : type == "f16" ? F16 : BF16;
    int64_t panels = int64_t{rows + columns} * depth * byte_size(operand);
    Work work = product_work({operand, F32, batches, m, n, k},
                             {rows, columns, depth, threads, panels, operand}, kResultBytes, gpu);
    return 1e6 * estimate(work, gpu).seconds();
  }
};

std::vector<Product> read_half(std::string_view card, bool is_held_out) {
  std::vector<Product> half;
  std::ifstream file(KERMES_TIMINGS);
  int count = 0;
  for (std::string line, name; std::getline(file, line);) {
    Product p{};
    std::istringstream(line) >> name >> p.type >> p.batches >> p.m >> p.n >> p.k >> p.rows >>
        p.columns >> p.depth >> p.threads >> p.microseconds;
    if (name == card && count++ % 2 == is_held_out) half.push_back(p);
  }
  return half;
}

using Constant = double kernel::GpuTiming::*;
constexpr Constant kConstants[] = {
    &kernel::GpuTiming::launch_microseconds, &kernel::GpuTiming::share_of_peak,
    &kernel::GpuTiming::fetch_bytes_per_cycle, &kernel::GpuTiming::wait_cycles};

// Least squares on the logarithms. A constant that the timings say little of stays near its guess.
kernel::GpuTiming fit(kernel::Gpu gpu, const std::vector<Product>& products) {
  constexpr kernel::GpuTiming kGuess{4, 0.6, 32, 300};
  constexpr double kWeightOfGuess = 0.1;  // In timings.
  auto loss = [&] {
    double sum = 0;
    for (const Product& p : products)
      sum += std::pow(std::log(p.estimated_microseconds(gpu) / p.microseconds), 2);
    for (Constant x : kConstants)
      sum += kWeightOfGuess * std::pow(std::log(gpu.timing.*x / kGuess.*x), 2);
    return sum;
  };
  gpu.timing = kGuess;
  double best = loss();
  for (double step = 2; step > 1.001;) {
    double before = best;
    for (Constant x : kConstants) {
      for (double factor : {step, 1 / step}) {
        gpu.timing.*x *= factor;
        if (loss() >= best) gpu.timing.*x /= factor;
        best = std::min(best, loss());
      }
    }
    if (best > before * (1 - 1e-9)) step = std::sqrt(step);
  }
  return gpu.timing;
}

// Whether the model puts the tiling that was fastest within 10% of the one that it likes best.
bool agrees_on_the_tile(const Product& published, const kernel::Gpu& gpu) {
  Product other = published;
  for (other.rows = 16; other.rows <= 256; other.rows *= 2) {
    for (other.columns = 16; other.columns <= 256; other.columns *= 2) {
      if (published.estimated_microseconds(gpu) > 1.1 * other.estimated_microseconds(gpu))
        return false;
    }
  }
  return true;
}

class Published : public testing::TestWithParam<const char*> {};

TEST_P(Published, TheTableOfCardsHasTheFittedConstants) {
  kernel::Gpu gpu = kernel::find_gpu(GetParam());
  kernel::GpuTiming fitted = fit(gpu, read_half(gpu.name, false));
  for (Constant x : kConstants) EXPECT_NEAR(gpu.timing.*x, fitted.*x, 0.03 * fitted.*x);
}

TEST_P(Published, TheHalfThatWasHeldOutIsPredicted) {
  kernel::Gpu gpu = kernel::find_gpu(GetParam());
  std::vector<double> errors;
  int agreed = 0;
  for (const Product& p : read_half(gpu.name, true)) {
    errors.push_back(std::abs(p.estimated_microseconds(gpu) / p.microseconds - 1));
    agreed += agrees_on_the_tile(p, gpu);
  }
  ASSERT_GE(errors.size(), 25);
  std::ranges::sort(errors);
  double median = errors[errors.size() / 2];
  std::printf("%s: %zu products, median error %.0f%%, worst %.0f%%, agrees on the tile in %d\n",
              GetParam(), errors.size(), 100 * median, 100 * errors.back(), agreed);
  EXPECT_LE(median, 0.25);
}

INSTANTIATE_TEST_SUITE_P(Cards, Published, testing::Values("gfx942", "gfx950", "gfx1100"));

}  // namespace
}  // namespace kermes::cost
