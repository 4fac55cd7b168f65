#include "tensorflow/kernels/images.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "tensorflow/kernels/window.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;

constexpr int64_t kRows = 1, kColumns = 2;

Value input_images(Program& p) {
  Value images = p.input(0);
  const Dims& dims = images.type.dims;
  if (dims.size() != 4) invalid_argument("input must be 4-dimensional, and has the shape ", dims);
  return images;
}

struct Sampling {
  bool aligns_corners, has_half_pixel_centres;

  // In single precision, as on the CPU: its rounding decides which pixel is taken.
  float place(int64_t pixel, int64_t from, int64_t to) const {
    float scale =
        aligns_corners && to > 1 ? float(from - 1) / float(to - 1) : float(from) / float(to);
    return (float(pixel) + (has_half_pixel_centres ? 0.5F : 0.0F)) * scale;
  }
};

// For each pixel of the result, along one axis.
struct Taps {
  Dims before, after;
  std::vector<float> fractions;  // Of the way from one to the other. Empty for the nearest pixel.
};

Taps nearest(int64_t from, int64_t to, Sampling sampling) {
  Taps taps;
  for (int64_t i = 0; i < to; ++i) {
    float place = sampling.place(i, from, to);
    taps.before.push_back(
        std::min<int64_t>(sampling.aligns_corners ? std::round(place) : place, from - 1));
  }
  return taps;
}

Taps linear(int64_t from, int64_t to, Sampling sampling) {
  Taps taps;
  for (int64_t i = 0; i < to; ++i) {
    float place = sampling.place(i, from, to) - (sampling.has_half_pixel_centres ? 0.5F : 0.0F);
    taps.before.push_back(std::clamp<int64_t>(std::floor(place), 0, from - 1));
    taps.after.push_back(std::clamp<int64_t>(std::ceil(place), 0, from - 1));
    taps.fractions.push_back(place - std::floor(place));
  }
  return taps;
}

Value fractions(Program& p, const Taps& taps, const Value& like, int64_t axis) {
  Value row = p.upload({Float, {std::ssize(taps.fractions)}}, taps.fractions.data());
  return p.broadcast(p.convert(row, like.type.element), like.type.dims, {axis});
}

Value sample(Program& p, const Value& x, int64_t axis, const Taps& taps) {
  Value start = p.gather(x, axis, p.upload(taps.before));
  if (taps.fractions.empty()) return start;
  start = p.convert(start, Float);
  Value end = p.convert(p.gather(x, axis, p.upload(taps.after)), Float);
  Value step =
      p.map("multiply", {p.map("subtract", {end, start}), fractions(p, taps, start, axis)});
  return p.map("add", {start, step});
}

// The transpose of `sample`.
Value spread(Program& p, const Value& x, int64_t axis, const Taps& taps, int64_t length) {
  Type type = x.type;
  type.dims[axis] = length;
  if (taps.fractions.empty())
    return p.scatter(p.zeros(type), axis, p.upload(taps.before), x, "add");
  Value far = fractions(p, taps, x, axis),
        near = p.map("subtract", {p.constant(x.type, "1.0"), far});
  Value sums =
      p.scatter(p.zeros(type), axis, p.upload(taps.before), p.map("multiply", {x, near}), "add");
  return p.scatter(sums, axis, p.upload(taps.after), p.map("multiply", {x, far}), "add");
}

Sampling sampling_of(const Node& node) {
  Sampling sampling{node.flag("align_corners"), node.flag("half_pixel_centers")};
  if (sampling.aligns_corners && sampling.has_half_pixel_centres) {
    invalid_argument("If half_pixel_centers is True, align_corners must be False");
  }
  return sampling;
}

Dims input_size(const Call& call) {
  Dims size = call.integers(1);
  if (call.type(1).dims != Dims{2} || size[0] <= 0 || size[1] <= 0) {
    invalid_argument("size is ", size, ", and must be two positive numbers");
  }
  return size;
}

Kernel make_resize(const Node& node) {
  return
      [sampling = sampling_of(node), is_linear = node.op() == "ResizeBilinear"](const Call& call) {
        Program p(call);
        Value x = input_images(p);
        Dims dims = x.type.dims, size = input_size(call);
        if (dims[1] == 0 || dims[2] == 0 || dims[3] == 0) {
          invalid_argument("input images must not be empty, and have the shape ", dims);
        }
        if (size == Dims{dims[kRows], dims[kColumns]}) {
          return p.finish(p.convert(x, is_linear ? Float : x.type.element));
        }
        for (int64_t axis : {kColumns, kRows}) {
          x = sample(p, x, axis,
                     (is_linear ? linear : nearest)(dims[axis], size[axis - kRows], sampling));
        }
        p.finish(x);
      };
}

Kernel make_gradient(const Node& node) {
  return [sampling = sampling_of(node), is_linear = node.op() == "ResizeBilinearGrad",
          element = node.type("T")](const Call& call) {
    Program p(call);
    Value x = p.convert(input_images(p), arithmetic_type(element));
    Dims size = is_linear ? call.type(1).dims : input_size(call);
    if (is_linear) {
      if (size.size() != 4 || size[0] != x.type.dims[0] || size[3] != x.type.dims[3]) {
        invalid_argument("original_image has the shape ", size, ", and the gradient ", x.type.dims);
      }
      size = {size[kRows], size[kColumns]};
    }
    for (int64_t axis : {kRows, kColumns}) {
      int64_t length = size[axis - kRows];
      if (length == 0) invalid_argument("original_image must not be empty");
      x = spread(p, x, axis, (is_linear ? linear : nearest)(length, x.type.dims[axis], sampling),
                 length);
    }
    p.finish(p.convert(x, element));
  };
}

Kernel make_patches(const Node& node) {
  Dims sizes = node.integers("ksizes"), strides = node.integers("strides");
  Dims rates = node.integers("rates");
  for (const Dims& list : {sizes, strides, rates}) {
    if (list.size() != 4 || list[0] != 1 || list[3] != 1)
      unimplemented("Only support patches across space");
    if (std::min(list[1], list[2]) < 1 || std::max(list[1], list[2]) > INT32_MAX) {
      invalid_argument(list, " is out of range");
    }
  }
  return [=, is_padded = node.text("padding") == "SAME"](const Call& call) {
    Program p(call);
    Value x = input_images(p);
    Dims dims = x.type.dims, counts(3);
    x = p.pad_with_zeros(x, Dims(4), {0, 1, 1, 0}, Dims(4));  // All the padding is read from here.
    for (int64_t axis : {kRows, kColumns}) {
      Windows windows(dims[axis], (sizes[axis] - 1) * rates[axis] + 1, strides[axis], is_padded);
      counts[axis] = windows.count;
      Dims pixels;
      for (int64_t i = 0; i < windows.count * sizes[axis]; ++i) {
        int64_t at = i / sizes[axis] * strides[axis] + i % sizes[axis] * rates[axis] - windows.low;
        pixels.push_back(0 <= at && at < dims[axis] ? at : dims[axis]);
      }
      x = p.gather(x, axis, p.upload(pixels));
    }
    x = p.reshape(x, {dims[0], counts[1], sizes[1], counts[2], sizes[2], dims[3]});
    Dims result{dims[0], counts[1], counts[2], count_elements({sizes[1], sizes[2], dims[3]})};
    p.finish(p.reshape(p.transpose(x, {0, 1, 3, 2, 4, 5}), result));
  };
}

}  // namespace

void register_image_kernels() {
  std::vector<DataType> types = number_types();
  register_pure_kernel({.op = "ExtractImagePatches", .types = {{"T", types}}}, make_patches);
  register_pure_kernel({.op = "ResizeBilinearGrad", .types = {{"T", {Half, Bfloat16, Float}}}},
                       make_gradient);
  register_pure_kernel({.op = "ResizeNearestNeighborGrad",
                        .types = {{"T", float_types()}},
                        .host_arguments = {"size"}},
                       make_gradient);
  std::erase_if(types, is_complex);
  for (const char* op : {"ResizeBilinear", "ResizeNearestNeighbor"}) {
    register_pure_kernel({.op = op, .types = {{"T", types}}, .host_arguments = {"size"}},
                         make_resize);
  }
}

}  // namespace kermes::tensorflow
