#include "schedule/gpu/block/scope.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

#include "schedule/gpu/block/stage.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu::block {

using ir::Opcode;
using kernel::Value;

namespace {

// Of a thread's 256, the most that one value may take, and with it all that loops keep.
constexpr int kRegistersOfValue = 128, kRegisters = 208;
constexpr size_t kMostElementBits = 8;
constexpr int kMostDepth = 200, kMostCostOfLoad = 256;
constexpr int kCostOfFunction = 16;

bool is_block(const ir::Type& type) { return std::has_single_bit<uint64_t>(type.size()); }

// From the steps of an op's result to those of its operand, if it only renames them.
std::optional<Renaming> renaming_of(const ir::Op& op) {
  const Dims& dims = op.type().dims;
  if (op.opcode == Opcode::Reshape) return Renaming{steps_of(dims), steps_of(dims)};
  if (op.opcode == Opcode::Transpose) {
    return Renaming{steps_of(dims),
                    steps_of(op.operands[0].dims(), op.get<ir::Permutation>().order)};
  }
  if (op.opcode != Opcode::Broadcast) return std::nullopt;
  Dims mapping;
  for (size_t i = 0; int64_t dim : op.get<ir::Broadcasting>().mapping) {
    if (op.operands[0].dims()[i++] > 1) mapping.push_back(dim);
  }
  return Renaming{steps_of(dims, mapping), steps_of(op.operands[0].dims())};
}

// The x of `exp2(x)`, which JAX writes as `exp(log(2) * x)`.
ir::Value exponent_of_two(const ir::Op& op) {
  if (op.opcode != Opcode::Exp || !op.operands[0].is(Opcode::Mul)) return {};
  ir::Scalar ln2 = ir::Scalar::of(ir::ElementType::F32, std::numbers::ln2);
  ir::Value product = op.operands[0];
  return constant_value(product.operand(0)) == ln2 ? product.operand(1) : ir::Value{};
}

}  // namespace

int registers(const Layout& layout, ir::ElementType element) {
  constexpr int kRegisterBytes = 4;
  return static_cast<int>(ceil_div(int64_t{layout.size()} * byte_size(element), kRegisterBytes));
}

void require_room(const Workgroup& group, const Layout& layout, ir::ElementType element) {
  if (layout.elements.size() > kMostElementBits) throw Unfit();
  int needed = registers(layout, element);
  if (needed > kRegistersOfValue || needed + group.lasting_registers > kRegisters) throw Unfit();
}

Scope::Scope(Workgroup& group, const ir::Region& region)
    : elements(group.b, region), group_(group), b_(group.b) {}

void Scope::define(const ir::Op& op) {
  Entry& entry = entries_[op.result()];
  entry.is_invariant =
      std::ranges::all_of(op.operands, [&](ir::Value x) { return facts(x).is_invariant; });
  for (ir::Value operand : op.operands) {
    entry.depth = std::max(entry.depth, facts(operand).depth + 1);
    if (operand.type().size() > 1) entry.cost += facts(operand).cost;
  }
  entry.cost = std::min(entry.cost, kMostCostOfLoad + 1);
  bool is_load = !is_elementwise(op.opcode) && !(is_block(op.type()) && renaming_of(op));
  if (entry.depth > kMostDepth || (is_load && entry.cost > kMostCostOfLoad)) throw Unfit();
  if (!is_block(op.type())) return;
  entry.order = steps_of(op.type().dims);
  if (is_elementwise(op.opcode)) {
    for (ir::Value operand : op.operands) {
      if (!entry.home) entry.home = facts(operand).home;
      if (facts(operand).order != steps_of(op.type().dims)) entry.order = facts(operand).order;
    }
  } else if (op.opcode == Opcode::Reshape || op.opcode == Opcode::Transpose) {
    const Facts& from = facts(op.operands[0]);
    Renaming back = renaming_of(op).value().inverse();
    if (from.home) entry.home = from.home->renamed(back);
    entry.order = back(from.order);
  }
}

void Scope::supply(ir::Value value, Elements::Source source) {
  Entry& entry = entries_[value];
  entry.is_supplied = true;
  if (is_block(value.type())) entry.order = steps_of(value.dims());
  elements.supply(value, std::move(source));
}

void Scope::hold(ir::Value value, const Share& share) {
  keep(value, share);
  entries_[value].home = share.layout;
}

void Scope::hold_freely(ir::Value value, const Share& share, ir::Value like) {
  keep(value, share);
  Entry& entry = entries_[value];
  entry.like = like ? like : value;
  if (group_.known.layouts.contains(entry.like)) entry.home = share.layout;
}

void Scope::keep(ir::Value value, const Share& share) {
  if (value.type().size() == 1) {
    supply(value, [x = share.vectors[0]](const Index&, Value) { return x; });
  } else if (group_.known.indexed.contains(value)) {
    kernel::ArrayRef array = b_.shared("indexed", value.element(), value.type().size());
    b_.barrier();
    group_.for_vectors(share, steps_of(value.dims()),
                       [&](const Index& offset, Value x) { b_.store(array, offset, x); });
    b_.barrier();
    supply(value, [this, value, array](const Index& offset, Value mask) {
      group_.found.indexed.insert(value);
      return b_.load(array, offset, mask);
    });
  } else {
    // The next draft will have it in shared memory.
    supply(value, [this, value](const Index&, Value) {
      group_.found.indexed.insert(value);
      return b_.constant(ir::Scalar{value.element()});
    });
  }
  Entry& entry = entries_[value];
  entry.is_held = true;
  entry.shares = {share};
}

void Scope::forward(ir::Value parameter, Scope& outer, ir::Value operand, bool is_in_loop) {
  supply(parameter, [&outer, operand](const Index& offset, Value mask) {
    Value x = nullptr;
    outer.elements.only_where(mask, [&] { x = outer.elements.at(operand, offset); });
    return x;
  });
  Entry& entry = entries_[parameter];
  static_cast<Facts&>(entry) = outer.facts(operand);
  entry.is_invariant |= is_in_loop;
  entry.is_hoisted = is_in_loop;
  entry.outer = &outer;
  entry.operand = operand;
}

Layout Scope::free_layout(ir::Value value) const {
  if (!is_block(value.type())) throw Unfit();
  auto known = group_.known.layouts.find(value);
  return known == group_.known.layouts.end() ? group_.coalesced(value.type()) : known->second;
}

Layout Scope::natural_layout(ir::Value value) const {
  if (!is_block(value.type())) throw Unfit();
  const Facts& known = facts(value);
  return known.home.value_or(
      Layout::coalesced(known.order, group_.threads(), byte_size(value.element())));
}

Share Scope::at(ir::Value value, const Layout& wanted) {
  require_room(group_, wanted, value.element());
  auto is_visible = [&](Value x) { return b_.is_visible(x); };
  for (const Share& share : entries_.at(value).shares) {
    if (share.layout.threads == wanted.threads && std::ranges::all_of(share.vectors, is_visible))
      return share.arranged(b_, wanted);
  }
  Share share = make(value, wanted);
  entries_.at(value).shares.push_back(share);
  return share;
}

Share Scope::make(ir::Value value, const Layout& wanted) {
  const Entry& entry = entries_.at(value);
  if (entry.outer) {
    if (entry.is_hoisted) group_.found.invariants[value].push_back(wanted);
    return entry.outer->at(entry.operand, wanted);
  }
  if (entry.is_held) {
    if (!entry.home) group_.found.layouts.try_emplace(entry.like, wanted);
    return moved(group_, entry.shares[0], wanted);
  }
  // Here, and not at its operands, since those may be several and wider.
  if (entry.home && entry.home->threads != wanted.threads)
    return moved(group_, at(value, *entry.home), wanted);
  return entry.is_supplied ? load(value, wanted) : compute(*value.op, wanted);
}

Share Scope::compute(const ir::Op& op, const Layout& wanted) {
  if (std::optional<Renaming> renaming = renaming_of(op)) {
    Share operand = at(op.operands[0], wanted.renamed(*renaming));
    return operand.renamed(renaming->inverse()).arranged(b_, wanted);
  }
  if (!is_elementwise(op.opcode)) return load(op.result(), wanted);
  ir::Value exponent = exponent_of_two(op);
  bool is_long = op.opcode == Opcode::Div || (kind(op.opcode) == ir::OpKind::Function && !exponent);
  group_.spend(int64_t{wanted.size()} * (is_long ? kCostOfFunction : 1));
  if (exponent) return at(exponent, wanted).changed([&](Value x) { return b_.exp2(x); });
  std::vector<Share> operands;
  for (ir::Value operand : op.operands) operands.push_back(at(operand, wanted));
  return Share::of(b_, wanted, [&](int64_t offset, const Steps& steps) {
    kernel::Values vectors;
    for (const Share& operand : operands) vectors.push_back(operand.vector(b_, offset, steps));
    return apply(b_, op, std::move(vectors));
  });
}

Share Scope::load(ir::Value value, const Layout& wanted) {
  if (!value.is(Opcode::Constant)) group_.spend(int64_t{wanted.size()} * facts(value).cost);
  // A vector stays within the last dimension that has more than one element.
  Dims dims = value.dims();
  std::erase(dims, 1);
  Steps row = dims.empty() ? Steps{} : steps_of({dims.back()});
  auto [layout, bits] = in_vectors(wanted, row, byte_size(value.element()));
  Index origin = layout.origin(group_.thread);
  auto vector_at = [&](int64_t offset, const Steps& steps) {
    return elements.at(value, origin + offset + b_.lanes(1 << steps.size()));
  };
  return Share::of(b_, layout, bits, vector_at).arranged(b_, wanted);
}

}  // namespace kermes::schedule::gpu::block
