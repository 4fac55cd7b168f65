#include "schedule/gpu/tile/span.h"

#include <numeric>

namespace kermes::schedule::gpu {

Span::Span(kernel::Builder& b, const Index& tile, int size, int64_t extent)
    : b_(b), size_(size), extent_(extent), first_(tile * size), first_owned_(first_) {
  if (extent < size) return;
  // Counted in the largest unit that there is, which keeps what is known of alignment.
  int64_t unit = std::gcd(extent, size);
  first_ = Clamped(b, first_ / unit, (extent - size) / unit + 1).index * unit;
}

Index Span::at(const Index& offset, int lanes) const {
  Index first = extent_ < size_ ? Clamped(b_, offset / lanes, extent_ / lanes).index * lanes
                                : first_ + offset;
  return first + b_.lanes(lanes);
}

kernel::Value Span::owns(const Index& offset, int lanes) const {
  if (extent_ < size_) return b_.less(offset + b_.lanes(lanes), extent_);
  if (first_ == first_owned_) return nullptr;
  return b_.less(first_owned_ - 1, first_ + offset + b_.lanes(lanes));
}

}  // namespace kermes::schedule::gpu
