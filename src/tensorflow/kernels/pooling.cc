#include "tensorflow/kernels/pooling.h"

#include <algorithm>

#include "support/error.h"
#include "tensorflow/kernels/window.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

struct Pooling {
  Dims sizes, strides;
  bool is_padded;
  size_t rank;

  std::vector<Windows> windows(const Dims& dims) const {
    if (dims.size() != rank || sizes.size() != rank || strides.size() != rank) {
      invalid_argument("the shape ", dims, ", ksize ", sizes, " and strides ", strides,
                       " must each have ", rank, " dimensions");
    }
    std::vector<Windows> all;
    for (size_t i = 0; i < rank; ++i) all.emplace_back(dims[i], sizes[i], strides[i], is_padded);
    return all;
  }

  Type pooled(Type type) const {
    std::ranges::transform(windows(type.dims), type.dims.begin(), &Windows::count);
    return type;
  }

  std::string attributes(const Dims& dims) const {
    std::vector<std::string> padding;
    for (const Windows& along : windows(dims)) {
      padding.push_back(cat('[', along.low, ", ", along.high, ']'));
    }
    return cat("{window_dimensions = ", array_attribute(sizes),
               ", window_strides = ", array_attribute(strides), ", padding = dense<[",
               join(padding), "]> : tensor<", rank, "x2xi64>}");
  }

  // The gradients take the input, the result and the result's gradient.
  void check_gradient(const Call& call) const {
    Dims wanted = pooled(call.type(0)).dims;
    for (int input : {1, 2}) {
      if (Dims dims = call.type(input).dims; dims != wanted) {
        invalid_argument("Expected input ", input, " to have the shape ", wanted, ", but got ",
                         dims);
      }
    }
  }
};

Value pool(Program& p, const Pooling& pooling) {
  Value x = p.input(0);
  DataType element = x.type.element;
  // The CPU starts each window from this.
  Value start = pooling.rank == 4 ? p.lowest({element, {}}) : p.minus_infinity({element, {}});
  Value lowest = p.broadcast(start, x.type.dims);
  return p.op(
      "reduce_window", {p.select(p.compare(x, "GT", lowest), x, lowest), start},
      pooling.pooled(x.type),
      cat('(', combining_region("maximum", element), ") ", pooling.attributes(x.type.dims)));
}

// The gradient goes to the first element that no later one exceeds.
Value gradient(Program& p, const Pooling& pooling) {
  pooling.check_gradient(p.call());
  Value x = p.input(0);
  Type scalar{x.type.element, {}};
  std::string keeps = cat("{^bb0(%a: ", scalar, ", %b: ", scalar,
                          "): %less = stablehlo.compare LT, %a, %b : (", scalar, ", ", scalar,
                          ") -> tensor<i1> %keeps = stablehlo.not %less : tensor<i1> "
                          "stablehlo.return %keeps : tensor<i1>}");
  return p.op("select_and_scatter", {x, p.input(2), p.zeros(scalar)}, x.type,
              cat('(', keeps, ", ", combining_region("add", scalar.element), ") ",
                  pooling.attributes(x.type.dims)));
}

// In three dimensions, the CPU gives the whole gradient to each element that is near the maximum.
Value gradient_3d(Program& p, const Pooling& pooling) {
  pooling.check_gradient(p.call());
  Value x = p.input(0), maxima = p.input(1), terms = p.input(2);
  const Type type = x.type;
  if (terms.type.size() == 0) return p.zeros(type);
  std::vector<Windows> windows = pooling.windows(type.dims);
  std::map<int64_t, Value> places_by_axis;
  for (size_t axis = 0; axis < pooling.rank; ++axis) {
    if (pooling.sizes[axis] == 1 && pooling.strides[axis] == 1) continue;
    Dims places, owners;  // Each element of each window.
    for (int64_t i = 0; i < windows[axis].count; ++i) {
      int64_t start = i * pooling.strides[axis] - windows[axis].low;
      int64_t end = std::min(start + pooling.sizes[axis], type.dims[axis]);
      for (int64_t at = std::max<int64_t>(start, 0); at < end; ++at) places.push_back(at);
      owners.resize(places.size(), i);
    }
    Value owner = p.upload(owners);
    x = p.gather(x, axis, places_by_axis[axis] = p.upload(places));
    maxima = p.gather(maxima, axis, owner);
    terms = p.gather(terms, axis, owner);
  }
  Value distance = p.map("abs", {p.map("subtract", {x, maxima})});
  Value is_near = p.compare(distance, "LT", p.constant(x.type, "1.0e-5"));
  terms = p.select(is_near, terms, p.zeros(terms.type));
  for (const auto& [axis, places] : places_by_axis) {
    Type sums = terms.type;
    sums.dims[axis] = type.dims[axis];
    terms = p.scatter(p.zeros(sums), axis, places, terms, "add");
  }
  return terms;
}

void register_pooling(const std::string& op, size_t rank,
                      Value (*compute)(Program&, const Pooling&)) {
  Definition definition{
      .op = op, .types = {{"T", float_types()}}, .texts = {{"padding", {"SAME", "VALID"}}}};
  bool has_window_inputs = op.ends_with("V2");
  if (has_window_inputs) definition.host_arguments = {"ksize", "strides"};
  register_pure_kernel(definition, [=](const Node& node) -> Kernel {
    Pooling fixed{node.integers("ksize"), node.integers("strides"), node.text("padding") == "SAME",
                  rank};
    return [=](const Call& call) {
      Pooling pooling = fixed;
      if (has_window_inputs) {
        pooling.sizes = call.integers(call.input_count() - 2);
        pooling.strides = call.integers(call.input_count() - 1);
      }
      Program p(call);
      p.finish(compute(p, pooling));
    };
  });
}

}  // namespace

void register_pooling_kernels() {
  register_pooling("MaxPool", 4, pool);
  register_pooling("MaxPoolV2", 4, pool);
  register_pooling("MaxPool3D", 5, pool);
  register_pooling("MaxPoolGrad", 4, gradient);
  register_pooling("MaxPoolGradV2", 4, gradient);
  register_pooling("MaxPool3DGrad", 5, gradient_3d);
}

}  // namespace kermes::tensorflow
