#include "tensorflow/kernels/images.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "tensorflow/kernels/window.h"
#include "tensorflow/program.h"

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

Value nearest(Program& p, const Value& x, int64_t axis, int64_t size, Sampling sampling) {
  int64_t length = x.type.dims[axis];
  Dims pixels;
  for (int64_t i = 0; i < size; ++i) {
    float place = sampling.place(i, length, size);
    pixels.push_back(
        std::min<int64_t>(sampling.aligns_corners ? std::round(place) : place, length - 1));
  }
  return p.gather(x, axis, p.upload(pixels));
}

Value linear(Program& p, const Value& x, int64_t axis, int64_t size, Sampling sampling) {
  int64_t length = x.type.dims[axis];
  Dims before, after;
  std::vector<float> fractions;
  for (int64_t i = 0; i < size; ++i) {
    float place = sampling.place(i, length, size) - (sampling.has_half_pixel_centres ? 0.5F : 0.0F);
    before.push_back(std::clamp<int64_t>(std::floor(place), 0, length - 1));
    after.push_back(std::clamp<int64_t>(std::ceil(place), 0, length - 1));
    fractions.push_back(place - std::floor(place));
  }
  Value start = p.convert(p.gather(x, axis, p.upload(before)), Float);
  Value end = p.convert(p.gather(x, axis, p.upload(after)), Float);
  Value weights = p.broadcast(p.upload({Float, {size}}, fractions.data()), start.type.dims, {axis});
  return p.map("add", {start, p.map("multiply", {p.map("subtract", {end, start}), weights})});
}

Kernel make_resize(const Node& node) {
  Sampling sampling{node.flag("align_corners"), node.flag("half_pixel_centers")};
  if (sampling.aligns_corners && sampling.has_half_pixel_centres) {
    invalid_argument("If half_pixel_centers is True, align_corners must be False");
  }
  return [sampling, is_linear = node.op() == "ResizeBilinear"](const Call& call) {
    Program p(call);
    Value x = input_images(p);
    Dims dims = x.type.dims, size = call.integers(1);
    if (call.type(1).dims != Dims{2} || size[0] <= 0 || size[1] <= 0) {
      invalid_argument("size is ", size, ", and must be two positive numbers");
    }
    if (dims[1] == 0 || dims[2] == 0 || dims[3] == 0) {
      invalid_argument("input images must not be empty, and have the shape ", dims);
    }
    if (size == Dims{dims[kRows], dims[kColumns]}) {
      return p.finish("resized_images", p.convert(x, is_linear ? Float : x.type.element));
    }
    auto resize = is_linear ? linear : nearest;
    x = resize(p, x, kColumns, size[1], sampling);
    p.finish("resized_images", resize(p, x, kRows, size[0], sampling));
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
    p.finish("patches", p.reshape(p.transpose(x, {0, 1, 3, 2, 4, 5}), result));
  };
}

}  // namespace

void register_image_kernels() {
  std::vector<DataType> types = number_types();
  register_kernel({.op = "ExtractImagePatches", .types = {{"T", types}}}, make_patches);
  std::erase_if(types, is_complex);
  for (const char* op : {"ResizeBilinear", "ResizeNearestNeighbor"}) {
    register_kernel({.op = op, .types = {{"T", types}}, .host_arguments = {"size"}}, make_resize);
  }
}

}  // namespace kermes::tensorflow
