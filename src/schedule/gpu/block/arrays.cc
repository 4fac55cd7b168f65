#include "schedule/gpu/block/arrays.h"

#include <utility>

#include "schedule/gpu/schedules.h"

namespace kermes::schedule::gpu::block {

using ir::Opcode;
using kernel::Value;

namespace {

// What a value is made of in place, as far back as its own region goes.
ir::Value origin_of(ir::Value x) {
  while (true) {
    if (x.is(Opcode::While) || x.is(Opcode::Reshape) || x.is(Opcode::Update) ||
        x.is(Opcode::Scatter)) {
      x = x.operand(x.index);
    } else if (x.is(Opcode::Case)) {
      ir::Value inner = origin_of(x.op->regions[0]->results[x.index]);
      if (!inner.is(Opcode::Parameter)) return x;
      x = x.operand(1 + static_cast<int>(inner.op->get<ir::Position>().index));
    } else {
      return x;
    }
  }
}

}  // namespace

Arrays::Arrays(Workgroup& group, Arguments arrays)
    : versions(arrays.size()), group_(group), arrays_(std::move(arrays)) {}

std::optional<int> Arrays::find(ir::Value value) const {
  auto found = values_.find(value);
  return found == values_.end() ? std::nullopt : std::optional(found->second.array);
}

std::optional<int> Arrays::find(ir::Value result, const ir::Values& operands) const {
  ir::Value origin = origin_of(result);
  if (!origin.is(Opcode::Parameter)) return std::nullopt;
  return find(operands[origin.op->get<ir::Position>().index]);
}

void Arrays::require_newest(ir::Value value, int array) const {
  if (find(value) != array || values_.at(value).number != versions[array]) throw Unfit();
}

void Arrays::renew(Scope& scope, ir::Value value, int array) {
  values_[value] = {array, versions[array] = ++newest_};
  scope.supply(value, [this, value, array](const Index& offset, Value mask) {
    require_newest(value, array);
    group_.found.revisited.insert(array);
    return group_.b.load(arrays_[array], offset, mask);
  });
}

void Arrays::alias(ir::Value value, ir::Value original) {
  if (find(original)) {
    values_[value] = values_.at(original);
  } else {
    forget(value);
  }
}

void Arrays::write(Scope& scope, const ir::Op& op) {
  std::optional<int> array = find(op.operands[0]);
  if (!array || op.types.size() > 1) throw Unfit();
  ir::Value values = op.operands[op.opcode == Opcode::Update ? 1 : 2];
  Share share = scope.at(values, scope.natural_layout(values));
  constexpr int kCostOfPlace = 8;
  if (op.opcode == Opcode::Scatter)
    group_.spend(int64_t{share.layout.size()} * (kCostOfPlace + scope.facts(op.operands[1]).cost));
  require_newest(op.operands[0], *array);
  // First, so that the places cannot come from the array while it changes.
  renew(scope, op.result(), *array);
  if (!written_.insert(*array).second || open_loops > 0) group_.found.revisited.insert(*array);
  bool is_revisited = group_.known.revisited.contains(*array);
  if (is_revisited) group_.b.full_barrier();
  store(scope, op, share, arrays_[*array]);
  if (is_revisited) group_.b.full_barrier();
}

void Arrays::store(Scope& scope, const ir::Op& op, const Share& share,
                   const kernel::ArrayRef& target) {
  kernel::Builder& b = group_.b;
  Elements& elements = scope.elements;
  if (op.opcode == Opcode::Update) {
    Dims dims = op.operands[1].dims();
    std::erase(dims, 1);
    return group_.for_vectors(
        share, dims.empty() ? Steps{} : steps_of({dims.back()}),
        [&](const Index& offset, Value x) { b.store(target, elements.patched(op, offset), x); });
  }
  const auto& map = op.get<ir::Indexing>();
  const Dims& dims = op.operands[2].dims();
  bool is_plain = map.unique || overwrites(op);
  bool has_vectors = is_plain && ir::contains(map.window_dims, std::ssize(dims) - 1);
  group_.for_vectors(share, has_vectors ? steps_of({dims.back()}) : Steps{},
                     [&](const Index& offset, Value x) {
                       Elements::Scattered to = elements.destination(op, offset);
                       to.updates = {x};
                       if (!is_plain) return scatter_atomically(b, elements, op, target, to);
                       b.when(to.inside, [&] {
                         if (!overwrites(op))
                           x = elements.combine(op, {b.load(target, to.offset)}, {x})[0];
                         b.store(target, to.offset, x);
                       });
                     });
}

}  // namespace kermes::schedule::gpu::block
