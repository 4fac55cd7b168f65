#include "tensorflow/kernels/slices.h"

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
  auto fits = [&](int input) { return call.type(input).dims == Dims{std::ssize(begin)}; };
  if (!fits(1) || !fits(2) || !fits(3) || begin.size() > 32) {
    invalid_argument("begin, end and strides must be vectors of one length, of at most 32");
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
      if (stride < 0) invalid_argument("only stride 1 allowed on non-range indexing");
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

Slice resolve_sizes(const Call& call, const Dims& dims) {
  Dims begin = call.integers(1), sizes = call.integers(2), rank{std::ssize(dims)};
  if (call.type(1).dims != rank || call.type(2).dims != rank) {
    invalid_argument("Expected begin and size arguments to be 1-D tensors of size ", dims.size());
  }
  Slice slice;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (begin[i] < 0 || begin[i] > dims[i]) {
      invalid_argument("Expected begin[", i, "] in [0, ", dims[i], "], but got ", begin[i]);
    }
    int64_t rest = dims[i] - begin[i], size = sizes[i] == -1 ? rest : sizes[i];
    if (size < 0 || size > rest) {
      invalid_argument("Expected size[", i, "] in [0, ", rest, "], but got ", size);
    }
    slice.add(begin[i], 1, size);
  }
  slice.shape = slice.counts;
  return slice;
}

// Where the slice starts, counted in elements, if it has no gaps.
std::optional<int64_t> offset_of(const Slice& slice, const Dims& dims) {
  int64_t offset = 0;
  bool has_several = false;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (slice.strides[i] != 1 || (has_several && slice.counts[i] != dims[i])) return std::nullopt;
    has_several |= slice.counts[i] > 1;
    offset = offset * dims[i] + slice.starts[i];
  }
  return offset;
}

// The least box around a slice that is not empty. Its place is an argument of the program.
struct Box {
  Dims dims, steps, reversed;
  std::vector<Value> corner;

  Box(Program& p, const Slice& slice) {
    Dims lows;
    for (int64_t i = 0; i < std::ssize(slice.starts); ++i) {
      int64_t reach = (slice.counts[i] - 1) * slice.strides[i];
      lows.push_back(slice.starts[i] + std::min<int64_t>(reach, 0));
      dims.push_back(std::abs(reach) + 1);
      steps.push_back(std::abs(slice.strides[i]));
      if (reach < 0) reversed.push_back(i);
    }
    Value all = p.upload(lows);
    for (int64_t i = 0; i < std::ssize(lows); ++i) {
      corner.push_back(p.reshape(p.slice(all, {i}, {i + 1}), {}));
    }
  }

  std::vector<Value> and_corner(std::vector<Value> operands) const {
    operands.insert(operands.end(), corner.begin(), corner.end());
    return operands;
  }

  Value of(Program& p, const Value& x) const {
    return p.op("dynamic_slice", and_corner({x}), {x.type.element, dims},
                cat("{slice_sizes = ", array_attribute(dims), '}'));
  }

  Value reverse(Program& p, const Value& x) const {
    return p.op("reverse", {x}, x.type, cat("{dimensions = ", array_attribute(reversed), '}'));
  }
};

void read(const Call& call, const Slice& slice) {
  Type whole = call.type(0), type{whole.element, slice.shape};
  if (type.size() == 0) return call.set_output(0, type, nullptr);
  if (std::optional<int64_t> offset = offset_of(slice, whole.dims)) {
    pjrt::Piece piece{call.buffer(0), *offset * info(type.element).bytes, type.bytes()};
    return call.set_output(0, type, client->concatenate({&piece, 1}, type.dims));
  }
  Program p(call);
  Box box(p, slice);
  Value picked = p.slice(box.of(p, p.input(0)), Dims(box.dims.size()), box.dims, box.steps);
  p.finish(p.reshape(box.reverse(p, picked), slice.shape));
}

Value update(Program& p, const Value& x, const Slice& slice) {
  Value value = p.input(4);
  Dims dims = value.type.dims;
  while (dims.size() > slice.shape.size() && dims[0] == 1) dims.erase(dims.begin());
  value = p.reshape(p.broadcast_as_numpy(p.reshape(value, dims), slice.shape), slice.counts);
  if (value.type.size() == 0) return x;
  Box box(p, slice);
  value = box.reverse(p, value);
  if (box.dims != slice.counts) {
    Dims none(box.dims.size()), gaps = box.steps;
    for (int64_t& gap : gaps) --gap;
    Value is_set =
        p.pad_with_zeros(p.constant({DataType::Bool, slice.counts}, "true"), none, none, gaps);
    value = p.select(is_set, p.pad_with_zeros(value, none, none, gaps), box.of(p, x));
  }
  return p.op("dynamic_update_slice", box.and_corner({x, value}), x.type);
}

void run_strided(const Call& call, const Masks& masks) {
  read(call, resolve(call, masks, call.type(0).dims));
}

void run_sized(const Call& call, const Masks&) {
  read(call, resolve_sizes(call, call.type(0).dims));
}

void run_gradient(const Call& call, const Masks& masks) {
  Type given = call.type(4), type{given.element, call.integers(0)};
  Slice slice = resolve(call, masks, type.dims);
  if (given.dims != slice.shape)
    invalid_argument("shape of dy was ", given.dims, " instead of ", slice.shape);
  Program p(call);
  p.finish(update(p, p.zeros(type), slice));
}

void run_update(const Call& call, const Masks& masks) {
  Program p(call);
  p.finish(update(p, p.input(0), resolve(call, masks, call.type(0).dims)));
}

void run_assignment(const Call& call, const Masks& masks) {
  Variable variable(call, 0, call.type(4).element);
  Program p(call);
  p.finish(variable, update(p, p.input(variable), resolve(call, masks, variable.type().dims)));
}

template <void (*kRun)(const Call&, const Masks&)>
Kernel wrap(const Node& node, Kernel borrowed) {
  if (!has_info(node.type("T"))) return borrowed;
  auto mask = [&](const char* name) { return uint64_t(node.integer(cat(name, "_mask"))); };
  Masks masks{mask("begin"), mask("end"), mask("ellipsis"), mask("new_axis"), mask("shrink_axis")};
  return [masks](const Call& call) { kRun(call, masks); };
}

}  // namespace

Wrapper find_slice_kernel(std::string_view op) {
  if (op == "Slice") return wrap<run_sized>;
  if (op == "StridedSlice") return wrap<run_strided>;
  if (op == "StridedSliceGrad") return wrap<run_gradient>;
  if (op == "TensorStridedSliceUpdate") return wrap<run_update>;
  return op == "ResourceStridedSliceAssign" ? wrap<run_assignment> : nullptr;
}

}  // namespace kermes::tensorflow
