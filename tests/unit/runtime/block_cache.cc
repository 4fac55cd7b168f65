#include "runtime/memory/block_cache.h"

#include <gtest/gtest.h>

#include <random>
#include <span>

namespace kermes::runtime {
namespace {

TEST(BlockCache, TakesTheBestFit) {
  BlockCache cache;
  cache.add({1000, 500});
  cache.add({2000, 100});
  EXPECT_EQ(cache.take(80), 2000);
  EXPECT_EQ(cache.take(80), 1000);
  EXPECT_EQ(cache.take(20), 2080);
  EXPECT_EQ(cache.take(421), std::nullopt);
}

TEST(BlockCache, NeverJoinsTwoSegments) {
  BlockCache cache;
  cache.add({1000, 100});
  cache.add({1100, 100});
  uintptr_t first = *cache.take(100), second = *cache.take(100);
  cache.put_back(first);
  cache.put_back(second);
  EXPECT_EQ(cache.take(101), std::nullopt);
}

TEST(BlockCache, BlocksNeverOverlapAndJoinUpAgain) {
  BlockCache cache;
  for (uintptr_t address : {0, 1000, 2000}) cache.add({address, 1000});
  std::vector<bool> taken(3000);
  std::vector<Segment> blocks;
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same on every run.
  for (int step = 0; step < 5000; ++step) {
    int64_t bytes = 1 + random() % 200;
    if (std::optional<uintptr_t> address = cache.take(bytes)) {
      for (int64_t i = 0; i < bytes; ++i) ASSERT_FALSE(taken.at(*address + i));
      std::fill_n(taken.begin() + *address, bytes, true);
      blocks.push_back({*address, bytes});
    } else {
      auto victim = blocks.begin() + random() % blocks.size();
      std::fill_n(taken.begin() + victim->address, victim->bytes, false);
      cache.put_back(victim->address);
      blocks.erase(victim);
    }
  }
  for (Segment block : std::span(blocks).subspan(1)) cache.put_back(block.address);
  EXPECT_EQ(cache.remove_unused().size(), 2);
  cache.put_back(blocks[0].address);
  EXPECT_EQ(cache.remove_unused().at(0).bytes, 1000);
}

}  // namespace
}  // namespace kermes::runtime
