#include "import/bounded/sizes.h"

#include <algorithm>

#include "import/known_integers.h"
#include "import/translate.h"
#include "support/error.h"

namespace kermes::import::bounded {

using ir::Builder;
using ir::Dims;
using ir::Term;
using ir::Value;
using ir::Values;

bool has_sizes(Value x) { return x.is(ir::Opcode::Sized); }

bool any_has_sizes(const Values& values) { return std::ranges::any_of(values, has_sizes); }

Sizes sizes_of(Value x) {
  Sizes sizes(x.rank());
  if (!has_sizes(x)) return sizes;
  for (int i = 0; int64_t dim : x.op->get<ir::SizedDims>().dims) sizes[dim] = x.operand(++i);
  return sizes;
}

Value stored(Value x) { return has_sizes(x) ? x.operand(0) : x; }

Value with_sizes(Builder& b, Value x, const Sizes& sizes) {
  KERMES_CHECK(std::ssize(sizes) == x.rank() && !has_sizes(x));
  Values operands{x};
  Dims dims;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    Value size = sizes[dim];
    if (!size || x.dims()[dim] == 0) continue;
    if (std::optional<Dims> known = known_integers(size)) {
      if (known->front() >= x.dims()[dim]) continue;
      size = b.constant(ir::Scalar::of_integer(kSize, known->front()));
    }
    operands.push_back(size);
    dims.push_back(dim);
  }
  if (dims.empty()) return x;
  if (std::max(x.type().size(), std::ranges::max(x.dims())) > INT32_MAX) {
    unimplemented("a run-time size for ", x.type(),
                  " is not supported: it has 2^31 elements or more", at(b.location));
  }
  return b.add({ir::Opcode::Sized, operands, {x.type()}, ir::SizedDims{dims}}).result();
}

Term size_or_bound(Builder& b, Value size, int64_t bound) {
  return {b, size ? size : b.constant(ir::Scalar::of_integer(kSize, bound))};
}

Term fitted(Term size, int64_t bound) { return min(max(size.convert(kSize), 0), bound); }

Carrier::Carrier(const Values& values) : carried_(values.size()) { widen(values); }

bool Carrier::widen(const Values& values) {
  bool is_wider = false;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!has_sizes(values[i])) continue;
    for (int64_t dim : values[i].op->get<ir::SizedDims>().dims) {
      if (ir::contains(carried_[i], dim)) continue;
      carried_[i].push_back(dim);
      is_wider = true;
    }
  }
  return is_wider;
}

Values Carrier::flatten(Builder& b, const Values& values) const {
  Values flat;
  for (Value x : values) flat.push_back(stored(x));
  for (size_t i = 0; i < values.size(); ++i) {
    for (int64_t dim : carried_[i]) {
      flat.push_back(size_or_bound(b, sizes_of(values[i])[dim], values[i].dims()[dim]));
    }
  }
  return flat;
}

Values Carrier::restore(Builder& b, const Values& flat) const {
  Values values;
  for (size_t i = 0, next = carried_.size(); i < carried_.size(); ++i) {
    Sizes sizes(flat[i].rank());
    for (int64_t dim : carried_[i]) sizes[dim] = flat[next++];
    values.push_back(with_sizes(b, flat[i], sizes));
  }
  return values;
}

}  // namespace kermes::import::bounded
