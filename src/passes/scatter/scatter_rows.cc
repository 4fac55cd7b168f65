#include "passes/scatter/scatter_rows.h"

namespace kermes::passes {

using namespace ir;

ScatterRows::ScatterRows(const Op& scatter) : op_(scatter), map_(scatter.get<Indexing>()) {
  const Dims& dims = op_.operands.back().dims();
  for (size_t i = 0; i < map_.window_dims.size(); ++i) {
    if (contains(map_.start_dims, map_.window_operand_dims[i])) continue;
    spanned_.push_back(map_.window_dims[i]);
    spanned_in_target_.push_back(map_.window_operand_dims[i]);
  }
  across_ = complement(spanned_, std::ssize(dims));
  keyed_ = joined(map_.operand_batch_dims, map_.start_dims);
  count_ = product(pick(dims, across_));
  width_ = product(pick(dims, spanned_));
}

// A U64 too large for an I64 becomes negative, and so is out of range still.
Value ScatterRows::start_of(Builder& b, int64_t component) const {
  Value indices = op_.operands[op_.types.size()];
  Dims first(indices.rank()), limits = indices.dims();
  first.back() = component;
  limits.back() = component + 1;
  Value one = b.reshape(b.slice(indices, first, limits), {limits.begin(), limits.end() - 1});
  return b.convert(one, ElementType::I64);
}

Value ScatterRows::keys(Builder& b) const {
  const Dims &dims = op_.operands.back().dims(), shape = pick(dims, across_);
  Dims batch;  // Where in `shape` each dimension of the indices lies.
  for (int64_t dim : complement(map_.window_dims, std::ssize(dims))) {
    batch.push_back(position(across_, dim));
  }
  auto count_along = [&](int64_t at) { return Term(b, b.iota({ElementType::I64, shape}, at)); };

  Term key(b, b.constant({ElementType::I64}, shape));
  for (size_t i = 0; i < map_.index_batch_dims.size(); ++i) {
    key = key * op_.type().dims[map_.operand_batch_dims[i]] +
          count_along(batch[map_.index_batch_dims[i]]);
  }
  Term fits = key.like(Scalar::of_integer(ElementType::Bool, 1));
  for (int64_t component = 0; int64_t dim : map_.start_dims) {
    Term start(b, b.broadcast(start_of(b, component++), shape, batch));
    int64_t size = op_.type().dims[dim], window = 1;
    key = key * size + start;
    if (int64_t at = position(map_.window_operand_dims, dim); at >= 0) {
      window = dims[map_.window_dims[at]];
      key = key + count_along(position(across_, map_.window_dims[at]));
    }
    fits = fits & (start >= 0) & (start <= size - window);
  }
  return b.reshape(fits.select(key, key.like(kNoKey)), {count_});
}

Value ScatterRows::of_updates(Builder& b, Value updates) const {
  return b.reshape(b.transpose(updates, joined(across_, spanned_)), {count_, width_});
}

Value ScatterRows::indices(Term keys, Term leading) const {
  Builder& b = keys.builder();
  Values components{leading};
  for (auto dim = keyed_.rbegin(); dim != keyed_.rend(); ++dim) {
    Term size = keys.like(op_.type().dims[*dim]);
    components.push_back(*dim == keyed_.front() ? keys : keys.apply(Opcode::Rem, size));
    keys = keys / size;
  }
  for (Value& x : components) x = b.reshape(x, {count_, 1});
  return b.concatenate(components, 1);
}

Indexing ScatterRows::indexing() const {
  Indexing map{.window_dims = sequence(1, std::ssize(spanned_) + 1), .start_dims = {0}};
  for (int64_t dim : spanned_in_target_) map.window_operand_dims.push_back(dim + 1);
  for (auto dim = keyed_.rbegin(); dim != keyed_.rend(); ++dim) map.start_dims.push_back(*dim + 1);
  return map;
}

Dims ScatterRows::window_dims() const {
  return joined({count_}, pick(op_.operands.back().dims(), spanned_));
}

Value ScatterRows::of_target(Builder& b, Value target, Value keys) const {
  Value windows = b.gather(b.reshape(target, joined({1}, target.dims())),
                           indices({b, keys}, Term(b, keys).like(0)), indexing(), window_dims());
  return b.reshape(windows, {count_, width_});
}

// The leading index drops the other rows.
Value ScatterRows::apply(Value target, Value keys, Value rows, Term is_chosen,
                         const RegionPtr& combiner) const {
  Builder& b = is_chosen.builder();
  Term key(b, keys);
  Term leading = (is_chosen & (key != kNoKey)).select(key.like(0), key.like(-1));
  Indexing map = indexing();
  map.unique = true;
  Values result = b.scatter({b.reshape(target, joined({1}, target.dims()))}, indices(key, leading),
                            {b.reshape(rows, window_dims())}, map, combiner);
  return b.reshape(result[0], target.dims());
}

Value ScatterRows::overwrite(Value target, Value keys, Value rows, Term is_chosen) const {
  Builder b;
  Values pair = b.parameters({{target.element()}, {target.element()}});
  return apply(target, keys, rows, is_chosen, b.finish({pair[1]}));
}

}  // namespace kermes::passes
