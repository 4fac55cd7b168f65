#include "runtime/memory/block_cache.h"

#include <algorithm>

#include "support/error.h"

namespace kermes::runtime {

void BlockCache::add(Segment segment) {
  blocks_[segment.address] = {.bytes = segment.bytes, .is_free = true, .starts_segment = true};
  free_by_size_.emplace(segment.bytes, segment.address);
}

std::optional<uintptr_t> BlockCache::take(int64_t bytes, int64_t free_since) {
  constexpr int kMostTried = 16;
  auto best = free_by_size_.lower_bound({bytes, 0});
  for (int tried = 0;; ++best, ++tried) {
    if (best == free_by_size_.end() || tried == kMostTried) return std::nullopt;
    if (free_since == INT64_MAX || last_use(best->second) <= free_since) break;
  }
  auto [available, address] = *best;
  free_by_size_.erase(best);
  auto block = blocks_.find(address);
  block->second.bytes = bytes;
  block->second.is_free = false;
  if (int64_t rest = available - bytes; rest > 0) {
    blocks_.emplace_hint(std::next(block), address + bytes,
                         Block{.bytes = rest, .is_free = true, .last_use = block->second.last_use});
    free_by_size_.emplace(rest, address + bytes);
  }
  return address;
}

void BlockCache::put_back(uintptr_t address, int64_t now) {
  auto block = blocks_.find(address);
  KERMES_CHECK(block != blocks_.end() && !block->second.is_free);
  block->second.is_free = true;
  block->second.last_use = now;
  join_with_next(block);
  if (!block->second.starts_segment) {
    if (auto previous = std::prev(block); join_with_next(previous)) block = previous;
  }
  free_by_size_.emplace(block->second.bytes, block->first);
}

// Leaves the joined block out of free_by_size_.
bool BlockCache::join_with_next(Blocks::iterator block) {
  auto next = std::next(block);
  if (next == blocks_.end() || next->second.starts_segment) return false;
  if (!block->second.is_free || !next->second.is_free) return false;
  free_by_size_.erase({block->second.bytes, block->first});
  free_by_size_.erase({next->second.bytes, next->first});
  block->second.bytes += next->second.bytes;
  block->second.last_use = std::max(block->second.last_use, next->second.last_use);
  blocks_.erase(next);
  return true;
}

std::vector<Segment> BlockCache::remove_unused() {
  std::vector<Segment> unused;
  for (auto block = blocks_.begin(); block != blocks_.end();) {
    auto next = std::next(block);
    bool ends_segment = next == blocks_.end() || next->second.starts_segment;
    if (block->second.is_free && block->second.starts_segment && ends_segment) {
      unused.push_back({block->first, block->second.bytes});
      free_by_size_.erase({block->second.bytes, block->first});
      blocks_.erase(block);
    }
    block = next;
  }
  return unused;
}

}  // namespace kermes::runtime
