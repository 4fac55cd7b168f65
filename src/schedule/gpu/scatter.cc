// Scatter: a thread for each update, and atomics where two may meet.

#include "schedule/gpu/schedules.h"

namespace kermes::schedule::gpu {

using kernel::Value;
using kernel::Values;

namespace {

// A NaN must equal itself, and -0 must differ from 0.
Value bits_differ(kernel::Builder& b, Value x, Value y) {
  ir::ElementType type = x->type.element;
  if (is_float(type)) type = ir::unsigned_type(byte_size(type));
  return b.math(ir::Opcode::NotEqual, {b.bitcast(x, type), b.bitcast(y, type)});
}

void add_in_blocks(Context& c, const ir::Op& op, const Index& offset) {
  kernel::Builder& b = c.b;
  kernel::ArrayRef target = c.elements.result(0);
  Elements::Scattered to = c.elements.scattered(op, offset);
  auto move = [&](const Index& partial) {
    Value sum = b.atomic_exchange(target, to.offset, b.constant(op.type().element, -0.0));
    b.store(c.elements.result(1), partial, b.math(ir::Opcode::Add, {sum, to.updates[0]}));
  };
  b.when(to.inside, [&] {
    c.elements.by_slot(op, offset, move, [&] { b.atomic_add(target, to.offset, to.updates[0]); });
  });
}

// Nothing changes several arrays atomically. But updates never meet if they differ along a window
// dimension that no index offsets, so threads share those out, and take the rest in order.
void scatter_in_order(Context& c, const ir::Op& op) {
  const auto& map = op.get<ir::Indexing>();
  const Dims& dims = op.operands.back().dims();
  Dims apart;
  for (size_t i = 0; i < map.window_dims.size(); ++i) {
    if (!ir::contains(map.start_dims, map.window_operand_dims[i])) {
      apart.push_back(map.window_dims[i]);
    }
  }
  Dims others = ir::complement(apart, std::ssize(dims));
  Dims parallel = ir::pick(dims, apart), serial = ir::pick(dims, others);
  for_threads(c, ir::product(parallel), [&](const Index& thread) {
    c.b.loop(ir::product(serial), [&](const Index& step) {
      Indices at = ir::joined(ir::delinearize(thread, parallel), ir::delinearize(step, serial));
      at = ir::pick(at, ir::inverse(ir::joined(apart, others)));
      c.elements.store_scattered(op, ir::linearize(at, dims));
    });
  });
}

}  // namespace

bool overwrites(const ir::Op& scatter) {
  const ir::Region& combiner = *scatter.regions[0];
  return combiner.results == ir::Values{combiner.parameters[1]};
}

void scatter_atomically(kernel::Builder& b, Elements& elements, const ir::Op& op,
                        const kernel::ArrayRef& target, const Elements::Scattered& to) {
  bool has_instruction =
      ir::binary_opcode(*op.regions[0]) == ir::Opcode::Add && byte_size(op.type().element) >= 4;
  b.when(to.inside, [&] {
    if (has_instruction) return b.atomic_add(target, to.offset, to.updates[0]);
    Value seen = b.variable(b.load(target, to.offset));
    b.repeat([&] {
      Value expected = b.get(seen);
      Value combined = elements.combine(op, {expected}, to.updates)[0];
      Value found = b.compare_exchange(target, to.offset, expected, combined);
      b.set(seen, found);
      return bits_differ(b, found, expected);
    });
  });
}

void scatter(Context& c) {
  const ir::Op& op = anchor_of(c.fusion);
  const auto& map = op.get<ir::Indexing>();
  const ir::Type& updates = op.operands.back().type();
  if (op.opcode == ir::Opcode::BlockedScatter) {
    for_threads(c, updates.size(), [&](const Index& offset) { add_in_blocks(c, op, offset); });
  } else if (map.unique || overwrites(op)) {
    bool ends_in_window = ir::contains(map.window_dims, updates.rank() - 1);
    int lanes = ends_in_window ? c.lanes_along({updates.dims.back()}) : 1;
    for_threads(c, updates.size() / lanes, [&](const Index& vector) {
      c.elements.store_scattered(op, vector * lanes + c.b.lanes(lanes));
    });
  } else if (op.types.size() == 1) {
    for_threads(c, updates.size(), [&](const Index& offset) {
      scatter_atomically(c.b, c.elements, op, c.elements.result(0),
                         c.elements.scattered(op, offset));
    });
  } else {
    scatter_in_order(c, op);
  }
}

}  // namespace kermes::schedule::gpu
