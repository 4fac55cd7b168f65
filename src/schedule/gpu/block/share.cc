#include "schedule/gpu/block/share.h"

#include <algorithm>

#include "schedule/gpu/grid.h"

namespace kermes::schedule::gpu::block {

using kernel::Value;
using kernel::Values;

namespace {

// Enough for packed instructions, and short enough that no vector needs many registers in a row.
constexpr size_t kVectorBits = 2;

// `count` of the lanes of all the vectors, from `first`. Both are multiples of what they span.
Value lanes_of(kernel::Builder& b, const Values& vectors, int first, int count) {
  int lanes = vectors[0]->type.lanes;
  if (count <= lanes) return b.extract(vectors[first / lanes], first % lanes, count);
  return b.join({vectors.begin() + first / lanes, vectors.begin() + (first + count) / lanes});
}

}  // namespace

Share Share::of(kernel::Builder& b, const Layout& layout, size_t bits, const VectorAt& vector_at) {
  Steps steps = first_of(layout.elements, bits);
  int given = 1 << steps.size(), kept = std::min(layout.size(), 1 << kVectorBits);
  Values vectors;
  for (int i = 0; i < layout.size(); i += given)
    vectors.push_back(b.splat(vector_at(offset_of(layout.elements, i), steps), given));
  Share share{layout};
  for (int i = 0; i < layout.size(); i += kept)
    share.vectors.push_back(lanes_of(b, vectors, i, kept));
  return share;
}

Share Share::of(kernel::Builder& b, const Layout& layout, const VectorAt& vector_at) {
  return of(b, layout, kVectorBits, vector_at);
}

Value Share::vector(kernel::Builder& b, int64_t offset, const Steps& steps) const {
  auto position = [&](int64_t place) {
    int found = 0;
    for (int bit = 0; int64_t step : layout.elements) found |= ((place & step) != 0) << bit++;
    return found;
  };
  if (steps == first_of(layout.elements, steps.size()))
    return lanes_of(b, vectors, position(offset), 1 << steps.size());
  Values lanes;
  for (int i = 0; i < 1 << steps.size(); ++i)
    lanes.push_back(lanes_of(b, vectors, position(offset + offset_of(steps, i)), 1));
  return b.join(lanes);
}

Share Share::arranged(kernel::Builder& b, const Layout& wanted) const {
  if (wanted == layout) return *this;
  return of(b, wanted,
            [&](int64_t offset, const Steps& steps) { return vector(b, offset, steps); });
}

Share Share::changed(const std::function<Value(Value)>& change) const {
  Share share{layout};
  for (Value x : vectors) share.vectors.push_back(change(x));
  return share;
}

std::pair<Layout, size_t> in_vectors(Layout layout, const Steps& order, int element_bytes) {
  Steps run;
  for (int64_t step : order) {
    if (!ir::contains(layout.elements, step) || element_bytes << run.size() == kVectorBytes) break;
    run.push_back(step);
  }
  layout.elements = ir::joined(run, without(layout.elements, run));
  return {layout, run.size()};
}

}  // namespace kermes::schedule::gpu::block
