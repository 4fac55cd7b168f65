#include "import/bounded/padding.h"

#include <algorithm>

namespace kermes::import::bounded {
namespace {

using ir::Builder;
using ir::Dims;
using ir::Term;
using ir::Value;

constexpr ir::ElementType kPosition = ir::ElementType::I32;

Term device_config(Builder& b, Value size, int64_t bound, const Dims& dims) {
  return size_or_bound(b, size, bound).convert(kPosition).broadcast(dims);
}

Value gathered(Builder& b, Value vector, Value positions) {
  Value indices = b.reshape(positions, ir::joined(positions.dims(), {1}));
  return b.gather(vector, indices, {.start_dims = {0}}, positions.dims());
}

// Whether all the padding comes after all the elements.
bool is_packed(const Dims& dims, const Sizes& sizes) {
  for (int64_t rows = 1, dim = 0; dim < std::ssize(dims); rows *= dims[dim++]) {
    if (sizes[dim] && rows > 1) return ir::product(dims) == 0;
  }
  return true;
}

}  // namespace

Term is_within(Builder& b, const Dims& dims, const Sizes& sizes) {
  Term all(b, b.constant({ir::ElementType::Bool, 1}, dims));
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    if (!sizes[dim]) continue;
    all = all &
          (Term(b, b.iota({kPosition, dims}, dim)) < device_config(b, sizes[dim], dims[dim], dims));
  }
  return all;
}

Value masked(Builder& b, Value x, const Sizes& sizes, Value fill) {
  if (std::ranges::count(sizes, Value{}) == x.rank()) return x;
  return is_within(b, x.dims(), sizes).select({b, x}, Term(b, fill).broadcast(x.dims()));
}

Value rearranged(Builder& b, Value x, int64_t dim, Value size, const Source& source) {
  int64_t bound = x.dims()[dim];
  if (x.type().size() == 0) return x;
  Term sources =
      source({b, b.iota({kPosition, {bound}}, 0)}, device_config(b, size, bound, {bound}));
  Dims others = ir::complement({dim}, x.rank());
  return b.gather(x, b.reshape(sources, {bound, 1}), {others, others, {dim}}, x.dims());
}

Value edge_padded(Builder& b, Value x, int64_t dim, Value size) {
  return rearranged(b, x, dim, size, [](Term i, Term n) { return min(i, n - 1); });
}

Value packed(Builder& b, Value x, const Sizes& sizes) {
  const Dims& dims = x.dims();
  Value vector = b.reshape(x, {x.type().size()});
  if (is_packed(dims, sizes)) return vector;
  Term rest(b, b.iota({kPosition, vector.dims()}, 0)), source = rest.like(0);
  for (int64_t stride = 1, dim = x.rank() - 1; dim >= 0; stride *= dims[dim--]) {
    Term size = max(device_config(b, sizes[dim], dims[dim], vector.dims()), 1),
         quotient = rest / size;
    source = source + (rest - quotient * size) * stride;
    rest = quotient;
  }
  return gathered(b, vector, source);
}

Value unpacked(Builder& b, Value vector, const Dims& dims, const Sizes& sizes) {
  if (is_packed(dims, sizes)) return b.reshape(vector, dims);
  Term source(b, b.constant({kPosition}, dims));
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    Term position(b, b.iota(source.type(), dim));
    source = source * device_config(b, sizes[dim], dims[dim], dims) + position;
  }
  return gathered(b, vector, source);
}

}  // namespace kermes::import::bounded
