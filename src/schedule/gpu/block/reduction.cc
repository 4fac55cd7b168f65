// A reduction of a block: within each thread, then among the lanes of a wave, then among waves.

#include <utility>

#include "schedule/gpu/block/stage.h"
#include "schedule/gpu/block/sums.h"

namespace kermes::schedule::gpu::block {

using kernel::Value;

namespace {

using Combine = std::function<Value(Value, Value)>;

Share within_threads(kernel::Builder& b, Share share, const Steps& reduced,
                     const Combine& combine) {
  // From the last, so that vectors stay whole for as long as they can.
  for (size_t bit = share.layout.elements.size(); bit-- > 0;) {
    int64_t step = share.layout.elements[bit];
    if (!ir::contains(reduced, step)) continue;
    Layout half{share.layout.threads, without(share.layout.elements, {step})};
    share = Share::of(b, half, [&](int64_t offset, const Steps& steps) {
      return combine(share.vector(b, offset, steps), share.vector(b, offset + step, steps));
    });
  }
  return share;
}

}  // namespace

Share reduction(Workgroup& group, Scope& scope, const ir::Op& reduce) {
  kernel::Builder& b = group.b;
  // Threads that hold copies must agree, whichever of a pair each has.
  std::optional<ir::Opcode> opcode = ir::binary_opcode(*reduce.regions[0]);
  if (!opcode || !ir::identity_of(*opcode, reduce.type().element)) throw Unfit();
  Combine combine = [&](Value x, Value y) { return scope.elements.combine(reduce, {x}, {y})[0]; };

  ir::Value terms = reduce.operands[0];
  const Dims& dims = reduce.get<ir::ReducedDims>().dims;
  Steps reduced = steps_of(terms.dims(), dims);
  Share share = scope.at(terms, scope.natural_layout(terms));
  group.spend(share.layout.size());
  share = within_threads(b, share, reduced, combine);
  for (int bit = 0; 1 << bit < group.gpu.wave_size; ++bit) {
    if (!ir::contains(reduced, share.layout.threads[bit])) continue;
    group.spend(2L * share.layout.size());
    share = share.changed([&](Value x) { return combine(x, b.exchange_lanes(x, 1 << bit)); });
    share.layout.threads[bit] = 0;
  }
  Layout gathered = share.layout;
  for (int64_t& step : gathered.threads) {
    if (ir::contains(reduced, step)) gathered.elements.push_back(std::exchange(step, 0));
  }
  share = within_threads(b, moved(group, share, gathered), reduced, combine);

  Value initial = scope.scalar(reduce.operands[1]);
  Steps kept = steps_of(terms.dims(), ir::complement(dims, terms.rank()));
  return share.changed([&](Value x) { return combine(initial, x); })
      .renamed({kept, steps_of(reduce.type().dims)});
}

}  // namespace kermes::schedule::gpu::block
