#include "runtime/executor/kernel_cache.h"

#include <gtest/gtest.h>

namespace kermes::runtime {
namespace {

ReadyKernel kernel(const char* signature) {
  return {std::make_shared<const compiler::KernelCode>(signature),
          std::make_shared<LoadedKernel>()};
}

TEST(KernelCache, DropsWhatWasUsedLongestAgo) {
  KernelCache cache(2);
  ReadyKernel a = kernel("a");
  cache.insert(a);
  cache.insert(kernel("b"));
  cache.insert(kernel("a"));
  EXPECT_EQ(cache.find("a").value_or(ReadyKernel{}).loaded, a.loaded);
  cache.insert(kernel("c"));
  EXPECT_FALSE(cache.find("b"));
  EXPECT_TRUE(cache.find("a"));
  EXPECT_TRUE(cache.find("c"));
}

}  // namespace
}  // namespace kermes::runtime
