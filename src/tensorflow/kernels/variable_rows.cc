#include "tensorflow/kernels/variable_rows.h"

#include "support/error.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

// What the indices, which are the second input, select from the variable as a matrix.
struct Selection {
  Value matrix, rows;
  Dims dims;  // As the op has them.

  // With `is_nd`, an index is a row of the input. Otherwise it is an element.
  Selection(Program& p, const Variable& variable, bool is_nd) {
    Value indices = p.input(1);
    const Dims& whole = variable.type().dims;
    dims = indices.type.dims;
    if (is_nd && dims.empty()) invalid_argument("indices must be at least a vector");
    int64_t depth = is_nd ? dims.back() : 1;
    if (is_nd) dims.pop_back();
    if (whole.empty() || depth > std::ssize(whole)) {
      invalid_argument("indices of shape ", indices.type.dims, " cannot select from ", whole);
    }
    Dims outer(whole.begin(), whole.begin() + depth), inner(whole.begin() + depth, whole.end());
    indices = p.convert(p.reshape(indices, {count_elements(dims), depth}), DataType::Int64);
    rows = p.linear_indices(indices, outer);
    if (depth > 0) {  // For bad_indices_policy="IGNORE".
      Value limits = p.broadcast(p.integers(outer), indices.type.dims, {1});
      Value is_outside = p.compare(p.convert(indices, DataType::Uint64), "GE",
                                   p.convert(limits, DataType::Uint64));
      is_outside = p.reduce(is_outside, 1, "or", p.zeros({DataType::Bool, {}}));
      rows = p.select(is_outside, p.constant(rows.type, "-1"), rows);
    }
    matrix = p.reshape(p.input(variable), {count_elements(outer), count_elements(inner)});
    dims.insert(dims.end(), inner.begin(), inner.end());
  }
};

Kernel make_gather(const Node& node) {
  return [element = node.type("dtype")](const Call& call) {
    Program p(call);
    Variable variable(call, 0, element);
    auto [matrix, rows, dims] = Selection(p, variable, true);
    if (matrix.type.size() == 0) return p.finish(p.zeros({element, dims}));
    p.finish(p.reshape(p.gather(matrix, 0, rows), dims));
  };
}

// A NaN among the updates changes nothing.
Kernel make_extremum(const Node& node) {
  return [is_minimum = node.op().ends_with("Min"),
          is_nd = node.op().starts_with("ResourceScatterNd")](const Call& call) {
    Program p(call);
    Value updates = p.input(2);
    Variable variable(call, 0, updates.type.element);
    auto [matrix, rows, dims] = Selection(p, variable, is_nd);
    if (updates.type.dims != dims && (is_nd || !updates.type.dims.empty())) {
      invalid_argument("updates has the shape ", updates.type.dims, ", and must have ", dims);
    }
    updates = p.reshape(p.broadcast(updates, dims), {rows.type.size(), matrix.type.dims[1]});
    if (is_float(updates.type.element)) {
      Value beaten = p.minus_infinity(updates.type);
      if (is_minimum) beaten = p.map("negate", {beaten});
      updates = p.select(p.compare(updates, "EQ", updates), updates, beaten);
    }
    Value result = p.scatter(matrix, 0, rows, updates, is_minimum ? "minimum" : "maximum");
    p.finish(variable, p.reshape(result, variable.type().dims));
  };
}

}  // namespace

void register_variable_row_kernels() {
  std::vector<DataType> all = number_types(), reals = all;
  all.push_back(DataType::Bool);
  std::erase_if(reals, is_complex);
  register_kernel(
      {.op = "ResourceGatherNd", .types = {{"dtype", all}}, .host_arguments = {"resource"}},
      make_gather);
  for (const char* op : {"ResourceScatterMax", "ResourceScatterMin"}) {
    register_kernel({.op = op, .types = {{"dtype", float_types()}}, .host_arguments = {"resource"}},
                    make_extremum);
  }
  for (const char* op : {"ResourceScatterNdMax", "ResourceScatterNdMin"}) {
    register_kernel({.op = op, .types = {{"T", reals}}, .host_arguments = {"ref"}}, make_extremum);
  }
}

}  // namespace kermes::tensorflow
