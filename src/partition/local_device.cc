#include "partition/local_device.h"

namespace kermes::partition {

using namespace ir;

Term LocalDevice::offset(const Axes& axes, int64_t block) const {
  // Unsigned, so that a power of two is a shift or a mask.
  Term own = Term(b, rank).convert(ElementType::U32), index = own.like(0);
  for (auto [stride, size] : axes) {
    index = index * size + (own / stride).apply(Opcode::Rem, own.like(size));
  }
  bool is_large = extent(axes) * block > INT32_MAX;
  return index.convert(is_large ? ElementType::I64 : ElementType::I32) * block;
}

Value LocalDevice::or_zero(Value holds, const Dims& mapping, Value x) const {
  return b.apply(Opcode::Select, {b.broadcast(holds, x.dims(), mapping), x,
                                  b.constant(additive_identity(x.element()), x.dims())});
}

}  // namespace kermes::partition
