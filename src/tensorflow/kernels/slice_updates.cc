#include "tensorflow/kernels/slice_updates.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "support/error.h"
#include "tensorflow/program.h"

namespace kermes::tensorflow {
namespace {

struct Masks {
  uint64_t begin, end, ellipsis, new_axis, shrink;
};

// For each dimension of the array. `shape` is the slice's, with axes added and removed.
struct Slice {
  Dims starts, strides, counts, shape;

  void add(int64_t start, int64_t stride, int64_t count) {
    starts.push_back(start);
    strides.push_back(count > 1 ? stride : 1);
    counts.push_back(count);
  }

  void add_whole(int64_t length) {
    add(0, 1, length);
    shape.push_back(length);
  }
};

Slice resolve(const Call& call, const Masks& masks, const Dims& dims) {
  Dims begin = call.integers(1), end = call.integers(2), strides = call.integers(3);
  if (end.size() != begin.size() || strides.size() != begin.size() || begin.size() > 32) {
    invalid_argument("begin, end and strides must have one length, of at most 32");
  }
  uint64_t items = (uint64_t{1} << begin.size()) - 1;
  if (std::popcount(masks.ellipsis & items) > 1)
    invalid_argument("Multiple ellipses in slice spec not allowed");
  int64_t named = std::popcount(items & ~masks.ellipsis & ~masks.new_axis);
  if (named > std::ssize(dims)) invalid_argument("Too many indices for the shape ", dims);
  Slice slice;
  for (size_t i = 0; i < begin.size(); ++i) {
    auto is_in = [i](uint64_t mask) { return (mask >> i & 1) != 0; };
    if (is_in(masks.ellipsis)) {
      for (int64_t n = std::ssize(dims) - named; n > 0; --n)
        slice.add_whole(dims[slice.starts.size()]);
      continue;
    }
    if (is_in(masks.new_axis)) {
      slice.shape.push_back(1);
      continue;
    }
    int64_t length = dims[slice.starts.size()];
    int64_t stride = std::clamp(strides[i], -length - 1, length + 1);
    if (stride == 0) invalid_argument("strides[", i, "] must be non-zero");
    auto from_start = [length](int64_t at) { return at < 0 ? at + length : at; };
    if (is_in(masks.shrink)) {
      int64_t at = from_start(begin[i]);
      if (at < 0 || at >= length)
        invalid_argument("slice index ", begin[i], " of dimension ", i, " out of bounds");
      slice.add(at, 1, 1);
      continue;
    }
    int64_t low = stride > 0 ? 0 : -1, high = low + length;
    int64_t first = std::clamp(from_start(begin[i]), low, high);
    int64_t limit = std::clamp(from_start(end[i]), low, high);
    if (is_in(masks.begin)) first = stride > 0 ? low : high;
    if (is_in(masks.end)) limit = stride > 0 ? high : low;
    slice.add(first, stride,
              std::max<int64_t>(0, (limit - first + stride - (stride > 0 ? 1 : -1)) / stride));
    slice.shape.push_back(slice.counts.back());
  }
  while (slice.starts.size() < dims.size()) slice.add_whole(dims[slice.starts.size()]);
  return slice;
}

Value update(Program& p, const Value& x, const Slice& slice) {
  Value value = p.input(4);
  Dims dims = value.type.dims;
  while (dims.size() > slice.shape.size() && dims[0] == 1) dims.erase(dims.begin());
  value = p.reshape(p.broadcast_as_numpy(p.reshape(value, dims), slice.shape), slice.counts);
  if (value.type.size() == 0) return x;
  Dims low, high, interior, reversed;
  for (int64_t i = 0; i < std::ssize(slice.starts); ++i) {
    int64_t last = slice.starts[i] + (slice.counts[i] - 1) * slice.strides[i];
    low.push_back(std::min(slice.starts[i], last));
    high.push_back(x.type.dims[i] - 1 - std::max(slice.starts[i], last));
    interior.push_back(std::abs(slice.strides[i]) - 1);
    if (slice.strides[i] < 0) reversed.push_back(i);
  }
  value =
      p.op("reverse", {value}, value.type, cat("{dimensions = ", array_attribute(reversed), '}'));
  Value is_set = p.constant({DataType::Bool, slice.counts}, "true");
  return p.select(p.pad_with_zeros(is_set, low, high, interior),
                  p.pad_with_zeros(value, low, high, interior), x);
}

Kernel wrap(const Node& node, const Kernel& borrowed) {
  auto mask = [&](const char* name) { return uint64_t(node.integer(cat(name, "_mask"))); };
  Masks masks{mask("begin"), mask("end"), mask("ellipsis"), mask("new_axis"), mask("shrink_axis")};
  return [=, is_variable = node.op().starts_with("Resource")](const Call& call) {
    Type value = call.type(4);
    std::optional<Variable> variable;
    if (is_variable) variable.emplace(call, 0, value.element);
    Slice slice = resolve(call, masks, variable ? variable->type().dims : call.type(0).dims);
    auto is_one = [](int64_t stride) { return stride == 1; };
    if (value.dims == slice.shape && std::ranges::all_of(call.integers(3), is_one)) {
      variable.reset();  // XLA's kernel locks it, and can update it in place.
      return borrowed(call);
    }
    Program p(call);
    if (variable) return p.finish(*variable, update(p, p.input(*variable), slice));
    p.finish("output", update(p, p.input(0), slice));
  };
}

}  // namespace

Wrapper find_slice_update(std::string_view op) {
  return op == "ResourceStridedSliceAssign" || op == "TensorStridedSliceUpdate" ? wrap : Wrapper();
}

}  // namespace kermes::tensorflow
