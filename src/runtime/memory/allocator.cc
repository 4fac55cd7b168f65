#include "runtime/memory/allocator.h"

#include <algorithm>
#include <utility>

#include "runtime/backend.h"
#include "runtime/stream.h"
#include "support/arithmetic.h"

namespace kermes::runtime {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kSegmentUnit = 2 * kMiB;  // A huge page, on the host and on cards.
constexpr size_t kSizesShown = 5;

// How far the cache may outgrow twice the most that was ever in use. A program whose arrays keep
// growing would otherwise fill the device with segments too small to use again.
constexpr int64_t kCacheSlack = 256 * kMiB;

std::string in_units(int64_t bytes) {
  if (bytes < 10 * kMiB) return cat(bytes, " bytes");
  return cat(ceil_div(bytes, kMiB), " MiB");
}

}  // namespace

Allocator::Allocator(Backend& backend, Stream& stream, const Options& options)
    : backend_(backend),
      stream_(stream),
      isolates_(options.allocator == Options::Allocator::Platform) {
  stats_.limit = static_cast<int64_t>(options.memory_fraction * backend.info().memory_bytes);
  if (options.preallocate && !isolates_) preallocate();
}

Allocator::~Allocator() {
  preallocated_ = false;
  for (Segment segment : remove_unused()) {
    backend_.free(reinterpret_cast<void*>(segment.address), segment.bytes);
  }
}

// Leaves a tenth of the device for code, scratch memory and the display, and settles for less if
// another process holds some.
void Allocator::preallocate() {
  int64_t units = std::min(stats_.limit, backend_.info().memory_bytes / 10 * 9) / kSegmentUnit;
  for (; units > 0 && !preallocated_; units = units * 9 / 10) {
    if (std::optional<Segment> segment = reserve(units * kSegmentUnit)) {
      large_.add(*segment);
      preallocated_ = true;
    }
  }
}

Allocator::Block Allocator::allocate(int64_t bytes, int64_t free_since) {
  if (bytes == 0) return {};
  if (bytes > stats_.limit) throw_exhausted(bytes);
  std::unique_lock lock(mutex_);
  std::optional<uintptr_t> address = try_allocate(bytes, free_since);
  if (!address) {
    lock.unlock();
    trim();
    lock.lock();
    address = try_allocate(bytes, free_since);
  }
  if (!address) {
    lock.unlock();
    throw_exhausted(bytes);
  }
  if (bytes > kLargestSmall) large_in_use_.insert(bytes);
  stats_.in_use += bytes;
  stats_.peak_in_use = std::max(stats_.peak_in_use, stats_.in_use);
  stats_.largest_allocation = std::max(stats_.largest_allocation, bytes);
  ++stats_.allocations;
  return {reinterpret_cast<void*>(*address), isolates_ ? 0 : cache_for(bytes).last_use(*address)};
}

void Allocator::release(void* address, int64_t bytes) {
  if (bytes == 0) return;
  auto start = reinterpret_cast<uintptr_t>(address);
  std::lock_guard lock(mutex_);
  if (bytes > kLargestSmall) large_in_use_.erase(large_in_use_.find(bytes));
  stats_.in_use -= bytes;
  if (isolates_) {
    int64_t mapped = round_up(bytes, backend_.page_bytes());
    give_back({{start + isolated_bytes(bytes) - mapped, mapped}});
  } else {
    cache_for(bytes).put_back(start, stream_.submitted());
  }
}

void Allocator::trim() {
  std::unique_lock lock(mutex_);
  Event freed = give_back(remove_unused());
  lock.unlock();
  freed.wait();
}

MemoryStats Allocator::stats() const {
  std::lock_guard lock(mutex_);
  return stats_;
}

void Allocator::reset_peak() {
  std::lock_guard lock(mutex_);
  stats_.peak_in_use = stats_.in_use;
}

void Allocator::set_limit(int64_t bytes) {
  bool was_preallocated = std::exchange(preallocated_, false);
  trim();
  std::lock_guard lock(mutex_);
  stats_.limit = std::min(bytes, backend_.info().memory_bytes);
  if (was_preallocated) preallocate();
}

std::optional<uintptr_t> Allocator::try_allocate(int64_t bytes, int64_t free_since) {
  return isolates_ ? allocate_isolated(bytes) : allocate_cached(bytes, free_since);
}

std::optional<uintptr_t> Allocator::allocate_isolated(int64_t bytes) {
  std::optional<Segment> segment = reserve(round_up(bytes, backend_.page_bytes()));
  if (!segment) return std::nullopt;
  return segment->address + segment->bytes - isolated_bytes(bytes);
}

// A card's atomics on narrow elements touch the whole aligned word.
int64_t Allocator::isolated_bytes(int64_t bytes) const {
  return backend_.info().is_host ? bytes : round_up(bytes, 4);
}

std::optional<uintptr_t> Allocator::allocate_cached(int64_t bytes, int64_t free_since) {
  BlockCache& cache = cache_for(bytes);
  int64_t padded = round_up(bytes, plan::kBufferAlignment);
  if (std::optional<uintptr_t> address = cache.take(padded, free_since)) return address;

  int64_t grown = stats_.reserved + padded, most_cached = 2 * stats_.peak_in_use + kCacheSlack;
  if (free_since != INT64_MAX &&
      (preallocated_ || grown > std::min(most_cached, stats_.limit / 4 * 3)))
    return allocate_cached(bytes, INT64_MAX);
  if (stats_.reserved > most_cached) give_back(remove_unused());
  std::optional<Segment> segment = reserve(round_up(padded, kSegmentUnit));
  if (segment) cache.add(*segment);
  std::optional<uintptr_t> address = cache.take(padded, free_since);
  return address ? address : cache.take(padded);
}

BlockCache& Allocator::cache_for(int64_t bytes) {
  return bytes <= kLargestSmall && !preallocated_ ? small_ : large_;
}

std::optional<Segment> Allocator::reserve(int64_t bytes) {
  if (stats_.reserved + bytes > stats_.limit) return std::nullopt;
  void* address = backend_.allocate(bytes);
  if (!address) return std::nullopt;
  stats_.reserved += bytes;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.reserved);
  log(LogLevel::Debug, "took ", bytes, " bytes from the device, ", stats_.reserved, " in all");
  return Segment{reinterpret_cast<uintptr_t>(address), bytes};
}

std::vector<Segment> Allocator::remove_unused() {
  if (preallocated_) return {};
  return ir::joined(small_.remove_unused(), large_.remove_unused());
}

// The segments count as reserved until they are freed, which holds back a caller that runs ahead.
Event Allocator::give_back(std::vector<Segment> segments) {
  return stream_.after_all([this, segments = std::move(segments)] {
    for (Segment segment : segments) {
      backend_.free(reinterpret_cast<void*>(segment.address), segment.bytes);
      std::lock_guard lock(mutex_);
      stats_.reserved -= segment.bytes;
    }
  });
}

// As in "20 MiB, 3 of 12 MiB".
std::string Allocator::largest_blocks() const {
  std::lock_guard lock(mutex_);
  std::vector<std::string> sizes;
  for (auto end = large_in_use_.end();
       end != large_in_use_.begin() && sizes.size() < kSizesShown;) {
    int64_t bytes = *std::prev(end);
    size_t count = large_in_use_.count(bytes);
    sizes.push_back(cat(count > 1 ? cat(count, " of ") : "", in_units(bytes)));
    end = large_in_use_.lower_bound(bytes);
  }
  return join(sizes);
}

void Allocator::throw_exhausted(int64_t bytes) const {
  MemoryStats now = stats();
  std::string largest = largest_blocks();
  fail(ErrorCode::ResourceExhausted, "allocate: out of memory on ", backend_.info().kind, ": ",
       in_units(bytes), " were asked for, with ", in_units(now.in_use), " in use, ",
       in_units(now.reserved), " reserved and a limit of ", in_units(now.limit),
       largest.empty() ? "" : cat(". The largest buffers: ", largest),
       ". Use smaller arrays, delete or donate some, or see what else uses the device",
       now.limit < backend_.info().memory_bytes ? ", or raise KERMES_MEMORY_FRACTION" : "");
}

}  // namespace kermes::runtime
