#include "schedule/gpu/block/stage.h"

#include <algorithm>
#include <bit>

#include "schedule/gpu/grid.h"

namespace kermes::schedule::gpu::block {

constexpr int kCostOfAddresses = 32;

Stage::Stage(Workgroup& group, const Share& share, const Layout& readers)
    : group_(group),
      readers_(readers),
      order_(ir::joined(readers.elements, without(readers.threads, {0}))),
      cell_bits_(std::countr_zero<unsigned>(kVectorBytes / byte_size(share.element()))),
      writers_(in_vectors(share.layout, order_, byte_size(share.element()))),
      swizzle_(std::max(1 << order_.size() >> cell_bits_, 1), 1 << cell_bits_,
               byte_size(share.element()), as_matrix(readers.threads),
               as_matrix(share.layout.threads), byte_size(share.element()) << writers_.second) {
  kernel::Builder& b = group.b;
  ir::ElementType type = share.element();
  int64_t size = int64_t{1} << order_.size(), &most = group.found.staged[type];
  most = std::max(most, size);
  kernel::ArrayRef& array = group.stages[type];
  if (array.id < 0 || b.array(array).size < size) {
    auto known = group.known.staged.find(type);
    array = b.shared("stage", type,
                     known == group.known.staged.end() ? size : std::max(size, known->second));
  }
  array_ = array;

  group.spend(share.layout.size() + readers.size() / 4 + kCostOfAddresses);
  b.barrier();
  group.once(share.layout, [&] {
    const auto& [layout, bits] = writers_;
    for (int i = 0; i < layout.size(); i += 1 << bits) {
      int64_t offset = offset_of(layout.elements, i);
      b.store(array_, address(layout, offset, bits),
              share.vector(b, offset, first_of(order_, bits)));
    }
  });
  b.barrier();
}

// Swizzle lays out a matrix, so the block is seen as one with a cell for each row.
kernel::Steps Stage::as_matrix(const Steps& steps) const {
  kernel::Steps moves;
  for (int64_t step : steps) {
    int place = step == 0 ? 0 : 1 << ir::position(order_, step);
    moves.push_back({place >> cell_bits_, place % (1 << cell_bits_)});
  }
  return moves;
}

ir::Index Stage::address(const Layout& layout, int64_t offset, size_t bits) const {
  Steps set = layout.elements;
  std::erase_if(set, [&](int64_t step) { return (offset & step) == 0; });
  return swizzle_.offset(
      group_.b,
      {{as_matrix(layout.threads), group_.thread}, {as_matrix(set), (1 << set.size()) - 1}},
      1 << bits);
}

kernel::Value Stage::read(int64_t offset, const Steps& steps) const {
  size_t bits = std::min(steps.size(), cell_bits_);
  kernel::Values cells;
  for (int i = 0; i < 1 << steps.size(); i += 1 << bits)
    cells.push_back(group_.b.load(array_, address(readers_, offset + offset_of(steps, i), bits)));
  return group_.b.join(cells);
}

Share moved(Workgroup& group, const Share& share, const Layout& wanted) {
  if (share.layout.threads == wanted.threads) return share.arranged(group.b, wanted);
  // What a writer and a reader both have side by side makes the longest vectors.
  Steps common = without(share.layout.elements, wanted.threads);
  Layout readers{wanted.threads, ir::joined(common, without(wanted.elements, common))};
  Stage stage(group, share, readers);
  auto read = [&](int64_t offset, const Steps& steps) { return stage.read(offset, steps); };
  return Share::of(group.b, readers, readers.elements.size(), read).arranged(group.b, wanted);
}

}  // namespace kermes::schedule::gpu::block
