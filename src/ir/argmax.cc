#include "ir/argmax.h"

#include "ir/rewrite.h"

namespace kermes::ir {

RegionPtr in_order_of_position(const Region& combiner) {
  Builder b;
  Values in = b.parameters(types_of(combiner.parameters));  // Two (value, position) pairs.
  Value swap = b.apply(Opcode::Less, {in[3], in[1]});
  Values arguments;
  for (size_t i = 0; i < in.size(); ++i) {
    arguments.push_back(b.apply(Opcode::Select, {swap, in[i ^ 2], in[i]}));
  }
  return b.finish(inline_region(b, combiner, arguments));
}

bool carries_positions(const Op& op) {
  return op.opcode == Opcode::Reduce && op.types.size() == 2 &&
         is_float(op.operands[0].element()) && op.operands[1].is(Opcode::Iota) &&
         op.get<ReducedDims>().dims == Dims{op.operands[1].op->get<Along>().dim};
}

}  // namespace kermes::ir
