#include "tensorflow/kernels/leniency.h"

#include <algorithm>

#include "tensorflow/c_api.h"
#include "tensorflow/internals.h"

namespace kermes::tensorflow {
namespace {

// Those of these inputs that have one element, and a rank of at most one, are given this shape.
Kernel reshaping(const std::vector<int>& inputs, const Dims& dims, const Kernel& strict) {
  return [=](const Call& call) {
    std::vector<std::shared_ptr<Tensor>> substitutes;
    for (int input : inputs) {
      const Type& type = call.type(input);
      if (type.dims == dims || type.dims.size() > 1 || type.size() != 1) continue;
      if (!call.is_in_host_memory(input)) continue;
      CTensor given(internals::share(internals::input(call.context(), input)));
      Status status;
      c_api().TF_TensorBitcastFrom(given.get(), type.element, given.get(), dims.data(), dims.size(),
                                   status);
      check(status);
      substitutes.push_back(internals::substitute_input(call.context(), input));
      internals::assign(substitutes.back().get(), given.get());
    }
    substitutes.empty() ? strict(call) : strict(Call(call.context(), false));
  };
}

Kernel comparing(bool answer, const Kernel& strict) {
  return [=](const Call& call) {
    const Dims &x = call.type(0).dims, &y = call.type(1).dims;
    auto fit = [](int64_t a, int64_t b) { return a == b || a == 1 || b == 1; };
    auto [left, right] = std::mismatch(x.rbegin(), x.rend(), y.rbegin(), y.rend(), fit);
    if (left == x.rend() || right == y.rend()) return strict(call);
    Type type{DataType::Bool, {}};
    call.set_output(0, type, client->upload(call.ordinal(), type, &answer));
  };
}

}  // namespace

Kernel lenient(const Node& node, const Kernel& strict) {
  std::string_view op = node.op();
  if (op == "Reshape") return reshaping({1}, {1}, strict);
  if (op == "Fill") return reshaping({0}, {1}, strict);
  if (op == "Range") return reshaping({0, 1, 2}, {}, strict);
  if (op == "ConcatV2") return reshaping({int(node.integer("N"))}, {}, strict);
  if ((op == "Equal" || op == "NotEqual") && !node.flag("incompatible_shape_error")) {
    return comparing(op == "NotEqual", strict);
  }
  return strict;
}

}  // namespace kermes::tensorflow
