#include "tensorflow/kernels/shapes.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace kermes::tensorflow {
namespace {

// The shape of the result, or nothing if this kernel does not serve the call.
using Shape = std::optional<Dims>;

Shape reshape(const Call& call) {
  if (call.type(1).dims.size() != 1) return std::nullopt;
  Dims dims = call.integers(1);
  int64_t size = call.type(0).size();
  auto unknown = std::ranges::find(dims, -1);
  for (auto dim = dims.begin(); dim != dims.end(); ++dim) {
    if (dim == unknown) continue;
    if (*dim <= 0 || size % *dim != 0) return std::nullopt;
    size /= *dim;
  }
  if (unknown == dims.end()) return size == 1 ? Shape(dims) : std::nullopt;
  *unknown = size;
  return dims;
}

Shape expand(const Call& call) {
  Dims dims = call.type(0).dims, axis = call.integers(1);
  int64_t rank = std::ssize(dims) + 1;
  if (axis.size() != 1 || axis[0] < -rank || axis[0] >= rank) return std::nullopt;
  dims.insert(dims.begin() + (axis[0] + rank) % rank, 1);
  return dims;
}

Shape squeeze(Dims dims, const Dims& axes) {
  int64_t rank = std::ssize(dims);
  const Dims given = dims;
  for (int64_t axis : axes) {
    if (axis < -rank || axis >= rank || given[(axis + rank) % rank] != 1) return std::nullopt;
    dims[(axis + rank) % rank] = -1;
  }
  std::erase(dims, axes.empty() ? 1 : -1);
  return dims;
}

// Along an axis that has only dimensions of one before it. Stacking adds that axis first.
Shape join(const Call& call, int count, int64_t axis, bool stacks) {
  Shape common;
  int64_t length = 0;
  for (int i = 0; i < count; ++i) {
    Dims dims = call.type(i).dims;
    int64_t rank = std::ssize(dims) + stacks;
    if (axis < -rank || axis >= rank) return std::nullopt;
    axis = (axis + rank) % rank;
    if (stacks) dims.insert(dims.begin() + axis, 1);
    length += std::exchange(dims[axis], 0);
    if (common && dims != *common) return std::nullopt;
    common = dims;
  }
  if (!common || std::count(common->begin(), common->begin() + axis, 1) != axis)
    return std::nullopt;
  (*common)[axis] = length;
  return common;
}

Kernel wrap(const Node& node, Kernel borrowed) {
  if (!has_info(node.type("T"))) return borrowed;
  int count = std::max<int>(node.integer("N"), 1);
  std::function<Shape(const Call&)> shape = node.op() == "Reshape" ? reshape : expand;
  if (node.op() == "Squeeze") {
    shape = [axes = node.integers("squeeze_dims")](const Call& call) {
      return squeeze(call.type(0).dims, axes);
    };
  } else if (node.op() == "Pack") {
    shape = [count, axis = node.integer("axis")](const Call& call) {
      return join(call, count, axis, true);
    };
  } else if (node.op() == "ConcatV2") {
    shape = [count](const Call& call) { return join(call, count, call.scalar(count), false); };
  }
  return [=, element = node.type("T")](const Call& call) {
    Shape dims = shape(call);
    if (!dims) return borrowed(call);
    std::vector<pjrt::Piece> pieces;
    for (int i = 0; i < count; ++i) {
      if (int64_t bytes = call.type(i).bytes()) pieces.push_back({call.buffer(i), 0, bytes});
    }
    call.set_output(0, {element, *dims},
                    pieces.empty() ? nullptr : client->concatenate(pieces, *dims));
  };
}

}  // namespace

Wrapper find_shape_kernel(std::string_view op) {
  constexpr std::string_view kOps[] = {"ConcatV2", "ExpandDims", "Pack", "Reshape", "Squeeze"};
  return std::ranges::count(kOps, op) ? wrap : nullptr;
}

}  // namespace kermes::tensorflow
