#include "passes/attention/loop_axes.h"

#include <algorithm>

namespace kermes::passes {

using namespace ir;

int64_t LoopAxes::add_loop(int64_t size) {
  Dims& axes = loops_.emplace_back();
  if (size > 1) {
    axes.push_back(std::ssize(sizes_));
    sizes_.push_back(size);
  }
  return std::ssize(loops_) - 1;
}

Dims LoopAxes::of_loops(const Dims& loops) const {
  Dims axes;
  for (int64_t loop : loops) axes = joined(std::move(axes), loops_[loop]);
  return axes;
}

Index LoopAxes::variable(int64_t axis) const {
  return Index::variable(static_cast<int>(axis), 0, sizes_[axis] - 1);
}

Index LoopAxes::offset(const Dims& axes) const {
  Index offset;
  for (int64_t axis : axes) offset = offset * sizes_[axis] + variable(axis);
  return offset;
}

Dims LoopAxes::moving(const Index& index, Dims axes) const {
  std::erase_if(axes, [&](int64_t axis) { return !index.uses(variable(axis)); });
  return axes;
}

Dims LoopAxes::by_stride(const Index& offset, Dims axes) const {
  std::ranges::sort(axes, std::greater{},
                    [&](int64_t axis) { return offset.stride(variable(axis)); });
  return axes;
}

std::optional<Indices> LoopAxes::indices(const Index& offset, const Dims& dims) {
  int64_t boundary = 1;
  for (int64_t dim = std::ssize(dims); dim-- > 0;) {
    boundary *= dims[dim];
    for (const auto& [atom, stride] : offset.terms()) {
      int64_t span = stride * sizes_[atom->number];
      if (boundary <= stride || span <= boundary) continue;
      if (boundary % stride == 0 && span % boundary == 0)
        wanted_ = {atom->number, boundary / stride};
      return std::nullopt;
    }
  }
  return delinearize(offset, dims);
}

Element LoopAxes::source(Element x) {
  while (x.is(Opcode::Reshape) || x.is(Opcode::Transpose) || x.is(Opcode::Broadcast)) {
    Value operand = x.value.operand(0);
    if (!x.is(Opcode::Reshape)) {
      std::optional<Indices> at = indices(x.offset, x.value.dims());
      if (!at) break;
      Indices from = pick(*at, x.is(Opcode::Transpose) ? inverse(x.op().get<Permutation>().order)
                                                       : x.op().get<Broadcasting>().mapping);
      for (int64_t dim = 0; dim < operand.rank(); ++dim) {
        if (operand.dims()[dim] == 1) from[dim] = 0;
      }
      x.offset = linearize(from, operand.dims());
    }
    x.value = operand;
  }
  return x;
}

bool LoopAxes::refine() {
  if (!wanted_) return false;
  auto [axis, inner_size] = *wanted_;
  wanted_.reset();
  for (Dims& axes : loops_) {
    if (contains(axes, axis)) axes.insert(axes.begin() + position(axes, axis) + 1, sizes_.size());
  }
  sizes_[axis] /= inner_size;
  sizes_.push_back(inner_size);
  return true;
}

Value LoopAxes::arrange(Builder& b, const Element& x, const std::vector<Dims>& dims) const {
  Dims order, extents, mapping;
  for (const Dims& axes : dims) {
    order = joined(std::move(order), axes);
    extents.push_back(extent(axes));
  }
  Dims own = by_stride(x.offset, moving(x.offset, order));
  for (int64_t axis : own) mapping.push_back(position(order, axis));
  return b.reshape(b.broadcast(b.reshape(x.value, sizes(own)), sizes(order), mapping), extents);
}

Value LoopAxes::restore(Builder& b, Value x, const Dims& own, const Element& target) const {
  Dims order;
  for (int64_t axis : by_stride(target.offset, own)) order.push_back(position(own, axis));
  return b.reshape(b.transpose(b.reshape(x, sizes(own)), order), target.value.dims());
}

std::optional<Element> LoopAxes::Translation::operator()(const Element& x) const {
  Index offset = x.offset.offset();
  for (const auto& [atom, stride] : x.offset.terms()) {
    auto place = places.find(atom->number);
    if (atom->kind != Index::Atom::Kind::Variable || place == places.end()) return std::nullopt;
    offset = offset + place->second * stride;
  }
  return Element{x.value, offset};
}

std::optional<LoopAxes::Translation> LoopAxes::translation(const Element& own,
                                                           const LoopAxes& others,
                                                           const Element& theirs) {
  Dims known = others.by_stride(
      theirs.offset, others.moving(theirs.offset, sequence(0, std::ssize(others.sizes_))));
  if (own.value != theirs.value || others.offset(known) != theirs.offset) return std::nullopt;
  std::optional<Indices> at = indices(own.offset, others.sizes(known));
  if (!at) return std::nullopt;
  Translation found;
  for (size_t i = 0; i < known.size(); ++i) found.places[known[i]] = (*at)[i];
  return found;
}

}  // namespace kermes::passes
