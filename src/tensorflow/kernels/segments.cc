#include "tensorflow/kernels/segments.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "support/error.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;
using Rows = std::vector<int64_t>;

void require_below(std::string_view name, const Rows& rows, int64_t limit) {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] < 0 || rows[i] >= limit) {
      invalid_argument(name, '[', i, "] = ", rows[i], " is out of range [0, ", limit, ')');
    }
  }
}

Rows vector_input(const Call& call, int index, std::string_view name,
                  std::optional<int64_t> length = std::nullopt) {
  Dims dims = call.type(index).dims;
  if (dims.size() != 1 || dims[0] != length.value_or(dims[0])) {
    invalid_argument(name, " has the shape ", dims, ", and must be a vector",
                     length ? cat(" of length ", *length) : "");
  }
  return call.integers(index);
}

// The first input, with all its dimensions but the first made one.
Value input_rows(Program& p) {
  Value x = p.input(0);
  const Dims& dims = x.type.dims;
  if (dims.empty()) invalid_argument("the data must have at least one dimension");
  return p.reshape(x, {dims[0], count_elements({dims.begin() + 1, dims.end()})});
}

Value pick_rows(Program& p, const Value& matrix, const Rows& rows) {
  return p.gather(matrix, 0, p.upload(rows));
}

// Row `i` of `terms`, times weight `i` if there are any, is added to row `rows[i]` of the result.
Value add_rows(Program& p, const Value& terms, const std::optional<Value>& weights,
               const Rows& rows, const Dims& result_dims) {
  DataType element = arithmetic_type(terms.type.element);
  Value wide = p.convert(terms, element);
  if (weights) {
    wide = p.map("multiply", {wide, p.broadcast(p.convert(*weights, element), wide.type.dims)});
  }
  Value sums = p.zeros({element, {result_dims[0], wide.type.dims[1]}});
  Value total = p.scatter(sums, 0, p.upload(rows), wide, "add");
  return p.reshape(p.convert(total, terms.type.element), result_dims);
}

Value conjugate(Program& p, const Value& x) {
  if (!is_complex(x.type.element)) return x;
  Type part{x.type.element == Complex64 ? Float : Double, x.type.dims};
  return p.op("complex", {p.op("real", {x}, part), p.map("negate", {p.op("imag", {x}, part)})},
              x.type);
}

Kernel make_product(const Node& node) {
  return [adjoint_a = node.flag("adjoint_a"),
          adjoint_b = node.flag("adjoint_b")](const Call& call) {
    Program p(call);
    Value values = p.input(1), b = p.input(3);
    Dims a_dims = vector_input(call, 2, "a_shape", 2), index_dims = call.type(0).dims;
    if (values.type.dims.size() != 1 || index_dims != Dims{values.type.dims[0], 2}) {
      invalid_argument("a_indices has the shape ", index_dims, " and a_values ", values.type.dims,
                       ", and they must be [n, 2] and [n]");
    }
    if (b.type.dims.size() != 2 || a_dims[!adjoint_a] != b.type.dims[adjoint_b]) {
      invalid_argument("Cannot multiply A, of shape ", a_dims, ", and B, of shape ", b.type.dims,
                       ", with adjoint_a=", adjoint_a, " and adjoint_b=", adjoint_b);
    }
    if (adjoint_a) values = conjugate(p, values);
    if (adjoint_b) b = conjugate(p, p.transpose(b, {1, 0}));
    Rows indices = call.integers(0), from, to;
    for (size_t i = 0; i < indices.size(); i += 2) {
      to.push_back(indices[i + adjoint_a]);
      from.push_back(indices[i + !adjoint_a]);
    }
    require_below("a_indices", to, a_dims[adjoint_a]);
    require_below("a_indices", from, b.type.dims[0]);
    p.finish(add_rows(p, pick_rows(p, b, from), values, to, {a_dims[adjoint_a], b.type.dims[1]}));
  };
}

enum class Scaling { None, Mean, SqrtN };

std::optional<Value> weights(Program& p, Scaling scaling, const Rows& segments) {
  if (scaling == Scaling::None) return std::nullopt;
  std::map<int64_t, double> sizes;
  for (int64_t segment : segments) ++sizes[segment];
  std::vector<double> scales;
  for (int64_t segment : segments) {
    scales.push_back(1 / (scaling == Scaling::Mean ? sizes[segment] : std::sqrt(sizes[segment])));
  }
  return p.upload({Double, {std::ssize(scales)}}, scales.data());
}

Dims with_rows(Dims dims, int64_t count) {
  dims[0] = count;
  return dims;
}

// Without `count`, the last segment is the last that has a term.
void finish_segments(const Call& call, Program& p, const Value& terms, Scaling scaling,
                     int ids_input, std::optional<int64_t> count) {
  Rows ids = vector_input(call, ids_input, "segment_ids", terms.type.dims[0]);
  if (!std::ranges::is_sorted(ids)) invalid_argument("segment ids are not increasing");
  if (!count) count = ids.empty() ? 0 : std::min(ids.back(), INT64_MAX - 1) + 1;
  require_below("segment_ids", ids, *count);
  p.finish(add_rows(p, terms, weights(p, scaling, ids), ids, with_rows(call.type(0).dims, *count)));
}

void reduce_segments(const Call& call, Scaling scaling) {
  Program p(call);
  finish_segments(call, p, input_rows(p), scaling, 1, std::nullopt);
}

template <bool kIsCounted>
void reduce_sparse_segments(const Call& call, Scaling scaling) {
  Program p(call);
  Value data = input_rows(p);
  Rows indices = vector_input(call, 1, "indices");
  require_below("indices", indices, data.type.dims[0]);
  finish_segments(call, p, pick_rows(p, data, indices), scaling, 2,
                  kIsCounted ? std::optional(call.scalar(3)) : std::nullopt);
}

void spread_gradient(const Call& call, Scaling scaling) {
  Program p(call);
  Value gradient = input_rows(p);
  Rows indices = vector_input(call, 1, "indices");
  Rows ids = vector_input(call, 2, "segment_ids", indices.size());
  int64_t count = call.scalar(3);
  require_below("indices", indices, count);
  require_below("segment_ids", ids, gradient.type.dims[0]);
  p.finish(add_rows(p, pick_rows(p, gradient, ids), weights(p, scaling, ids), indices,
                    with_rows(call.type(0).dims, count)));
}

void register_reduction(std::string op, Scaling scaling, std::vector<std::string> host_arguments,
                        void (*run)(const Call&, Scaling)) {
  register_kernel({.op = std::move(op),
                   .types = {{"T", scaling == Scaling::None ? number_types() : float_types()}},
                   .host_arguments = std::move(host_arguments)},
                  [=](const Node&) { return [=](const Call& call) { run(call, scaling); }; });
}

}  // namespace

void register_segment_kernels() {
  register_kernel({.op = "SparseTensorDenseMatMul",
                   .types = {{"T", number_types()}},
                   .host_arguments = {"a_indices", "a_shape"}},
                  make_product);
  register_reduction("SegmentSum", Scaling::None, {"segment_ids"}, reduce_segments);
  register_reduction("SegmentMean", Scaling::Mean, {"segment_ids"}, reduce_segments);
  for (auto [op, scaling] :
       {std::pair("SparseSegmentSum", Scaling::None), std::pair("SparseSegmentMean", Scaling::Mean),
        std::pair("SparseSegmentSqrtN", Scaling::SqrtN)}) {
    register_reduction(op, scaling, {"indices", "segment_ids"}, reduce_sparse_segments<false>);
    register_reduction(cat(op, "WithNumSegments"), scaling,
                       {"indices", "segment_ids", "num_segments"}, reduce_sparse_segments<true>);
    register_reduction(cat(op, "Grad"), scaling, {"indices", "segment_ids", "output_dim0"},
                       spread_gradient);
  }
}

}  // namespace kermes::tensorflow
