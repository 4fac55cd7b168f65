// Windows that slide over tensors of run-time sizes. The padding is filled as the op would fill
// its own, and the result ends with the last window that would have fitted.
#include "import/bounded/rules.h"

namespace kermes::import::bounded {
namespace {

using ir::Dims;
using ir::Term;
using ir::Value;
using ir::Values;

// The window along one dimension.
struct Slide {
  int64_t span, stride, low, high, base_dilation;

  bool is_trivial() const {
    return span == 1 && stride == 1 && low == 0 && high == 0 && base_dilation == 1;
  }
};

int64_t entry(const Site& site, std::string_view name, size_t i, int64_t otherwise) {
  Dims list = site.dims(name);
  return i < list.size() ? list[i] : otherwise;
}

Slide slide_of(const Site& site, size_t i, int64_t length, const char* base_dilations,
               const char* dilations) {
  return {(length - 1) * entry(site, dilations, i, 1) + 1, entry(site, "window_strides", i, 1),
          entry(site, "padding", 2 * i, 0), entry(site, "padding", 2 * i + 1, 0),
          entry(site, base_dilations, i, 1)};
}

Slide pooling_slide(const Site& site, size_t dim) {
  return slide_of(site, dim, entry(site, "window_dimensions", dim, 1), "base_dilations",
                  "window_dilations");
}

// For the first operands, whose padding already holds `fills`.
class Slider {
 public:
  Slider(SizedSite& op, Values fills)
      : op_(op), fills_(std::move(fills)), padding_(op.site.dims("padding")) {}

  // The size of the result, for the dimension `dim` that is the window's `i`th.
  Value slide(size_t i, int64_t dim, const Slide& slide, int64_t bound) {
    Term size = op_.extent(0, dim);
    if (slide.is_trivial()) return size;
    if (tree::find<int64_t>(op_.site.op.attributes, "same_padding")) {
      return centre(i, dim, slide, bound);
    }
    Term padded = size + max(size - 1, 0) * (slide.base_dilation - 1) + (slide.low + slide.high);
    return fitted((padded + (slide.stride - slide.span)) / slide.stride, bound);
  }

  Values finish(const Sizes& sizes) {
    op_.site.set_dims("padding", padding_);
    return op_.finish(sizes);
  }

 private:
  // TensorFlow's "SAME": how much padding goes in front depends on the size. So it is added here,
  // and the op adds none.
  Value centre(size_t i, int64_t dim, const Slide& slide, int64_t bound) {
    ir::Builder& b = op_.b;
    if (slide.base_dilation != 1 || bound == 0) op_.refuse(0, dim, "this window");
    Term size = op_.extent(0, dim), count = (size + (slide.stride - 1)) / slide.stride;
    Term low = max((count - 1) * slide.stride + slide.span - size, 0) / 2;
    for (size_t input = 0; input < fills_.size(); ++input) {
      Value& x = op_.site.operands[input];
      Dims none(x.rank()), before = none, after = none, dims = x.dims();
      before[dim] = slide.span;
      after[dim] = dims[dim] = (bound - 1) * slide.stride + slide.span;
      Values starts(x.rank(), low.like(0));
      starts[dim] = slide.span - low;
      x = b.dynamic_slice(b.pad(x, fills_[input], {before, after, none}), starts, dims);
    }
    op_.site.require(2 * i + 1 < padding_.size(), "the padding is missing");
    padding_[2 * i] = padding_[2 * i + 1] = 0;
    return fitted(count, bound);
  }

  SizedSite& op_;
  Values fills_;
  Dims padding_;
};

Values reduce_window(SizedSite& op) {
  int64_t count = std::ssize(op.site.result_types);
  Sizes sizes = op.unify_all(0, count);
  Values inits = op.site.operand_range(count, 2 * count);
  Dims slid = ir::sequence(0, std::ssize(sizes));
  std::erase_if(
      slid, [&](int64_t dim) { return !sizes[dim] || pooling_slide(op.site, dim).is_trivial(); });
  for (int64_t i = 0; i < count; ++i) op.mask(i, op.only(0, slid), inits[i]);
  Slider slider(op, inits);
  for (int64_t dim : slid) {
    sizes[dim] =
        slider.slide(dim, dim, pooling_slide(op.site, dim), op.site.result_type().dims[dim]);
  }
  return slider.finish(sizes);
}

Values select_and_scatter(SizedSite& op) {
  for (int64_t dim = 0; dim < op.site.operand(0).rank(); ++dim) {
    op.unify(0, dim, 1, dim);
    if (!pooling_slide(op.site, dim).is_trivial()) op.refuse(0, dim, "a windowed dimension");
  }
  return op.finish(op.sizes[0]);
}

Values convolution(SizedSite& op) {
  const Site& site = op.site;
  int64_t batch = site.integer("input_batch_dimension");
  int64_t feature = site.integer("input_feature_dimension");
  int64_t kernel_in = site.integer("kernel_input_feature_dimension");
  int64_t kernel_out = site.integer("kernel_output_feature_dimension");
  bool has_feature_groups = site.integer("feature_group_count") > 1;
  bool has_batch_groups = site.integer("batch_group_count") > 1;
  op.unify(0, feature, 1, kernel_in);
  if (has_feature_groups) op.refuse(0, feature, "grouped features");
  if (has_batch_groups) op.refuse(0, batch, "a grouped batch");
  if (has_feature_groups || has_batch_groups) op.refuse(1, kernel_out, "grouped features");

  Dims input = site.dims("input_spatial_dimensions"),
       output = site.dims("output_spatial_dimensions");
  Dims kernel = site.dims("kernel_spatial_dimensions");
  Value zero = op.b.constant({site.operand(0).element()});
  op.mask(0, op.only(0, ir::joined(input, {feature})), zero);
  op.mask(1, op.only(1, {kernel_in}), op.b.constant({site.operand(1).element()}));

  Sizes sizes = op.no_sizes();
  sizes[site.integer("output_batch_dimension")] = op.size(0, batch);
  sizes[site.integer("output_feature_dimension")] = op.size(1, kernel_out);
  Slider slider(op, {zero});
  for (size_t i = 0; i < input.size(); ++i) {
    op.refuse(1, kernel[i], "the kernel's window");
    if (!op.size(0, input[i])) continue;
    Slide slide =
        slide_of(site, i, site.operand(1).dims()[kernel[i]], "lhs_dilation", "rhs_dilation");
    sizes[output[i]] = slider.slide(i, input[i], slide, site.result_type().dims[output[i]]);
  }
  return slider.finish(sizes);
}

constexpr NamedSizedRule kRules[] = {
    {"convolution", convolution},
    {"reduce_window", reduce_window},
    {"select_and_scatter", select_and_scatter},
};

}  // namespace

SizedRules window_rules() { return kRules; }

}  // namespace kermes::import::bounded
