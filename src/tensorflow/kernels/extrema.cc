#include "tensorflow/kernels/extrema.h"

#include "support/error.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;

Kernel make_position(const Node& node) {
  return [is_minimum = node.op() == "ArgMin", output = node.type("output_type")](const Call& call) {
    Program p(call);
    Value x = p.input(0);
    Dims dims = x.type.dims, kept;
    int64_t axis = call.scalar(1), rank = std::ssize(dims);
    if (axis < -rank || axis >= rank) {
      invalid_argument("Expected dimension in the range [", -rank, ", ", rank, "), but got ", axis);
    }
    if (axis < 0) axis += rank;
    if (dims[axis] == 0) invalid_argument("Reduction axis ", axis, " is empty in shape ", dims);
    for (int64_t i = 0; i < rank; ++i) {
      if (i != axis) kept.push_back(i);
    }
    if (is_minimum) x = p.map("negate", {x});
    Value lowest = p.lowest(x.type);
    x = p.select(p.compare(x, "GT", lowest), x, lowest);
    Value best =
        p.broadcast(p.reduce(x, axis, "maximum", p.lowest({x.type.element, {}})), dims, kept);
    DataType index = dims[axis] <= INT32_MAX ? Int32 : Int64;
    Value none = p.constant({index, {}}, cat(dims[axis]));
    Value places =
        p.select(p.compare(x, "EQ", best), p.iota({index, dims}, axis), p.broadcast(none, dims));
    p.finish(p.convert(p.reduce(places, axis, "minimum", none), output));
  };
}

// Of two elements that are equal, the first comes first. XLA would put 0 before -0.
Kernel make_top_k(const Node& node) {
  return [index_type = node.type("index_type")](const Call& call) {
    const Type& type = call.type(0);
    Type top = type;
    int64_t k = call.scalar(1);
    if (type.dims.empty() || k < 0 || k > type.dims.back()) {
      invalid_argument("Need k >= 0, and input must have at least k columns. Had the shape ",
                       type.dims, " and k = ", k);
    }
    top.dims.back() = k;
    Program p(call);
    if (top.size() == 0) return p.finish({p.zeros(top), p.zeros({index_type, top.dims})});
    Value x = p.input(0), zeros = p.zeros(type);
    Value positions = p.top_k_positions(p.select(p.compare(x, "EQ", zeros), zeros, x), k);
    Type rows{Int64, {top.size() / k, k}};
    Value places = p.reshape(p.convert(positions, Int64), rows.dims);
    places = p.map("add", {places, p.map("multiply", p.iota(rows, 0), cat(type.dims.back()))});
    Value found = p.gather(p.reshape(x, {type.size()}), 0, p.reshape(places, {top.size()}));
    p.finish({p.reshape(found, top.dims), p.convert(positions, index_type)});
  };
}

// No target is among the best of a row that is not all finite.
void in_top_k(const Call& call) {
  Program p(call);
  Value x = p.input(0), targets = p.convert(p.input(1), Int64);
  const Dims& dims = x.type.dims;
  if (dims.size() != 2 || targets.type.dims != Dims{dims[0]}) {
    invalid_argument("predictions has the shape ", dims, " and targets ", targets.type.dims,
                     ", and they must be [n, classes] and [n]");
  }
  auto count = [&](const Value& conditions) {
    return p.reduce(p.convert(conditions, Int64), 1, "add", p.zeros({Int64, {}}));
  };
  Value is_target = p.compare(p.iota({Int64, dims}, 1), "EQ", p.broadcast(targets, dims));
  Value score = p.reduce(p.select(is_target, x, p.zeros(x.type)), 1, "add", p.zeros({Float, {}}));
  Value better = count(p.compare(x, "GT", p.broadcast(score, dims)));
  Value finite = count(p.op("is_finite", {x}, {Bool, dims}));
  Value is_valid = p.map("and", {p.compare(finite, "EQ", p.constant(finite.type, cat(dims[1]))),
                                 p.convert(count(is_target), Bool)});
  Value is_high = p.compare(better, "LT", p.constant(better.type, cat(call.scalar(2))));
  p.finish(p.map("and", {is_valid, is_high}));
}

}  // namespace

void register_extremum_kernels() {
  register_pure_kernel({.op = "TopKV2", .types = {{"T", float_types()}}, .host_arguments = {"k"}},
                       make_top_k);
  register_pure_kernel({.op = "InTopKV2", .host_arguments = {"k"}},
                       [](const Node&) { return in_top_k; });
  for (const char* op : {"ArgMax", "ArgMin"}) {
    register_pure_kernel(
        {.op = op, .types = {{"T", float_types()}}, .host_arguments = {"dimension"}},
        make_position);
  }
}

}  // namespace kermes::tensorflow
