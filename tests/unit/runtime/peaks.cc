#include "runtime/profile/peaks.h"

#include <gtest/gtest.h>

namespace kermes::runtime {
namespace {

using enum ir::ElementType;

double tera_operations(const char* chip, double mhz, ir::ElementType operand) {
  return peak_operations(kernel::find_gpu(chip), {chip, mhz * 1e6}, operand).value_or(0) / 1e12;
}

double gigabytes(const char* chip, double mhz, int bits) {
  return peak_bytes_per_second(kernel::find_gpu(chip), {chip, 0, mhz * 1e6, bits}).value_or(0) /
         1e9;
}

TEST(Peaks, AreThoseThatTheMakersPublish) {
  EXPECT_NEAR(tera_operations("gfx942", 2100, BF16), 1307, 1);  // MI300X
  EXPECT_NEAR(tera_operations("gfx1201", 2970, F16), 195, 1);   // RX 9070 XT
  EXPECT_NEAR(tera_operations("gfx1201", 2970, F32), 48.7, 0.1);
  EXPECT_NEAR(tera_operations("sm_80", 1410, F16), 312, 1);  // A100
  EXPECT_NEAR(gigabytes("gfx942", 1300, 8192), 5300, 50);
  EXPECT_NEAR(gigabytes("gfx1100", 1250, 384), 960, 1);
  EXPECT_NEAR(gigabytes("sm_80", 1215, 5120), 1555, 1);
}

TEST(Peaks, AreUnknownAndNotGuessed) {
  EXPECT_EQ(tera_operations("gfx1030", 2250, BF16), 0);
  EXPECT_EQ(tera_operations("gfx942", 0, F32), 0);
  EXPECT_EQ(gigabytes("gfx1151", 1000, 256), 0);
  EXPECT_FALSE(peak_operations(kernel::find_gpu("sm_90"), {"sm_120", 2e9}, F16));
}

}  // namespace
}  // namespace kermes::runtime
