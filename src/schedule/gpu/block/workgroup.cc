#include "schedule/gpu/block/workgroup.h"

#include <utility>

namespace kermes::schedule::gpu::block {

Workgroup::Workgroup(kernel::Builder& b, const kernel::Gpu& gpu, ir::Index thread,
                     const Findings& known, int64_t budget)
    : b(b),
      gpu(gpu),
      thread(std::move(thread)),
      known(known),
      found{.layouts = known.layouts},
      budget(budget) {}

void Workgroup::spend(int64_t instructions) {
  budget -= instructions;
  if (budget < 0) throw Unfit();
}

Layout Workgroup::coalesced(const ir::Type& type) const {
  return Layout::coalesced(steps_of(type.dims), threads(), byte_size(type.element));
}

void Workgroup::once(const Layout& layout, const std::function<void()>& body) {
  int copies = 0;
  for (int bit = 0; int64_t step : layout.threads) copies |= (step == 0) << bit++;
  if (copies == 0) return body();
  kernel::Value copy = b.math(ir::Opcode::And, {b.value_of(thread), b.value_of(copies)});
  b.when(b.math(ir::Opcode::Equal, {copy, b.value_of(0)}), body);
}

void Workgroup::for_vectors(const Share& share, const Steps& order, const Visit& visit) {
  once(share.layout, [&] {
    auto [layout, bits] = in_vectors(share.layout, order, byte_size(share.element()));
    for (int i = 0; i < layout.size(); i += 1 << bits) {
      int64_t offset = offset_of(layout.elements, i);
      visit(layout.origin(thread) + offset + b.lanes(1 << bits),
            share.vector(b, offset, first_of(order, bits)));
    }
  });
}

}  // namespace kermes::schedule::gpu::block
