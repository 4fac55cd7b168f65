// Ops that combine many elements into each one: reductions, products and sliding windows.
#include <algorithm>

#include "expand/scan.h"
#include "expand/windows.h"
#include "import/captures.h"
#include "import/rules/rules.h"
#include "support/text.h"

namespace kermes::import {
namespace {

using ir::Dims;
using ir::ElementType;
using ir::Value;
using ir::Values;

Values reduce(Site& site) {
  Dims dims = site.dims("dimensions");
  std::ranges::sort(dims);
  Values inputs = site.promoted_operands(0), inits = site.promoted_operands(inputs.size());
  Captures captures(site);
  return captures.removed_from(site.b.reduce(captures.added_to(inputs), captures.added_to(inits),
                                             dims, captures.combiner()));
}

bool is_narrow_float(ElementType type) { return ir::is_narrow(type) && ir::is_float(type); }
bool is_byte(ElementType type) { return type == ElementType::I8 || type == ElementType::U8; }

// The type to sum products in. Integers wrap, so for them the result's own is exact.
ElementType sum_type(ElementType lhs, ElementType rhs, ElementType result) {
  if (ir::is_complex(lhs) || ir::is_complex(rhs) || ir::is_complex(result)) {
    return ir::complex_type(
        sum_type(ir::real_type(lhs), ir::real_type(rhs), ir::real_type(result)));
  }
  ElementType sum = result == ElementType::Bool ? ElementType::I64 : result;
  if (is_narrow_float(sum)) sum = ElementType::F32;
  for (ElementType type : {lhs, rhs}) {
    if (!ir::is_float(type) || type == sum) continue;
    if (!ir::is_float(sum) || ir::byte_size(type) > ir::byte_size(sum)) {
      sum = type;
    } else if (ir::byte_size(type) == ir::byte_size(sum)) {
      sum = ElementType::F32;  // Holds both f16 and bf16.
    }
  }
  return sum;
}

// A name that is not known counts as none.
ir::Precision read_precision(const Site& site) {
  using Precision = ir::Precision;
  Precision precision;
  const tree::Dictionary& attributes = site.op.attributes;
  const auto* levels = tree::find<tree::Array>(attributes, "precision_config");
  for (const tree::Attribute* level : levels ? *levels : tree::Array{}) {
    const auto* name = std::get_if<std::string_view>(&level->value);
    for (int i = 0; i < std::ssize(ir::kPrecisionLevels); ++i) {
      if (name && *name == ir::kPrecisionLevels[i])
        precision.level = std::max(precision.level, static_cast<Precision::Level>(i));
    }
  }
  const auto* parts = tree::find<std::string_view>(attributes, "lhs_precision_type");
  const auto* products = tree::find<int64_t>(attributes, "num_primitive_operations");
  for (int i = 0; i < std::ssize(ir::kPrecisionFormats); ++i) {
    if (parts && products && parts->starts_with(ir::kPrecisionFormats[i]))
      precision.algorithm = {static_cast<Precision::Format>(i), *products};
  }
  return precision;
}

// The operands of a dot or a convolution, in one type.
struct Factors {
  explicit Factors(Site& site) : lhs(site.operand(0)), rhs(site.operand(1)) {
    // BF16 holds every narrower float exactly.
    auto widened = [](Value x) {
      return is_narrow_float(x.element()) ? ElementType::BF16 : x.element();
    };
    sum = sum_type(widened(lhs), widened(rhs), site.result_type().element);
    if (lhs.element() != rhs.element()) {
      for (Value* x : {&lhs, &rhs}) *x = site.b.convert(*x, widened(*x));
    }
    // Matrix units take short floats and bytes as they are, and sum in 32 bits.
    bool is_native = ir::is_float(lhs.element())
                         ? sum == ElementType::F32 || sum == widened(lhs)
                         : is_byte(lhs.element()) && ir::is_integer(sum) && !ir::is_narrow(sum);
    if (is_native && lhs.element() == rhs.element()) return;
    lhs = site.b.convert(lhs, sum);
    rhs = site.b.convert(rhs, sum);
  }

  Value lhs, rhs;
  ElementType sum;
};

struct DotDims {
  Dims batch, summed;
};

// The result has the batch dimensions, then what is left of `lhs`, then of `rhs`.
Values contract(Site& site, const DotDims& lhs, const DotDims& rhs) {
  Factors factors(site);
  int64_t next_free = std::ssize(lhs.batch);
  auto labels_of = [&](Value x, const DotDims& dims) {
    Dims labels(x.rank());
    for (int64_t dim = 0; dim < x.rank(); ++dim) {
      int64_t batch = ir::position(dims.batch, dim), summed = ir::position(dims.summed, dim);
      labels[dim] = batch >= 0    ? batch
                    : summed >= 0 ? site.result_type().rank() + summed
                                  : next_free++;
    }
    return labels;
  };
  ir::Contraction labels{labels_of(factors.lhs, lhs), labels_of(factors.rhs, rhs),
                         read_precision(site)};
  site.require(next_free == site.result_type().rank() && lhs.batch.size() == rhs.batch.size(),
               "the result must have the batch dimensions and those that are not summed");
  Value dot = site.b.dot(factors.lhs, factors.rhs, labels, {factors.sum, site.result_type().dims});
  return {site.b.convert(dot, site.result_type().element)};
}

Values dot_general(Site& site) {
  if (site.operands.size() > 2) site.unsupported("block scaling or sparsity");
  return contract(site,
                  {site.dims("lhs_batching_dimensions"), site.dims("lhs_contracting_dimensions")},
                  {site.dims("rhs_batching_dimensions"), site.dims("rhs_contracting_dimensions")});
}

Values dot(Site& site) { return contract(site, {{}, {site.operand(0).rank() - 1}}, {{}, {0}}); }

ir::Window read_window(Site& site, size_t rank, const char* base_dilations, const char* dilations) {
  auto list = [&](const char* name, size_t size, int64_t otherwise) {
    Dims values = site.dims(name);
    if (values.empty()) values.assign(size, otherwise);
    if (values.size() != size) site.reject(cat(name, " must have ", size, " entries"));
    return values;
  };
  ir::Window window{.sizes = site.dims("window_dimensions"),
                    .strides = list("window_strides", rank, 1),
                    .base_dilations = list(base_dilations, rank, 1),
                    .dilations = list(dilations, rank, 1)};
  Dims padding = list("padding", 2 * rank, 0);
  for (size_t i = 0; i < rank; ++i) {
    window.low.push_back(padding[2 * i]);
    window.high.push_back(padding[2 * i + 1]);
  }
  return window;
}

ir::Window read_pooling_window(Site& site) {
  return read_window(site, site.operand(0).rank(), "base_dilations", "window_dilations");
}

Values convolution(Site& site) {
  auto layout = [&](const char* first, const char* second, const char* spatial) {
    return ir::joined({site.integer(first), site.integer(second)}, site.dims(spatial));
  };
  ir::Convolution conv{
      .input =
          layout("input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"),
      .kernel = layout("kernel_output_feature_dimension", "kernel_input_feature_dimension",
                       "kernel_spatial_dimensions"),
      .output =
          layout("output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"),
      .feature_groups = site.integer("feature_group_count"),
      .batch_groups = site.integer("batch_group_count"),
      .precision = read_precision(site)};
  conv.window = read_window(site, conv.input.size() - 2, "lhs_dilation", "rhs_dilation");
  for (int64_t i = 0; int64_t is_reversed : site.dims("window_reversal")) {
    if (is_reversed) conv.reversed.push_back(i);
    ++i;
  }
  Factors factors(site);
  Value sum = ir::convolution(site.b, factors.lhs, factors.rhs, conv, factors.sum);
  return {site.b.convert(sum, site.result_type().element)};
}

Values reduce_window(Site& site) {
  site.require(!site.result_types.empty(), "it has no results");
  Captures captures(site);
  Values inputs = captures.added_to(site.promoted_operands(0));
  Values inits = captures.added_to(site.promoted_operands(std::ssize(site.result_types)));
  ir::Window window = read_pooling_window(site);
  ir::RegionPtr combiner = captures.combiner();
  auto scanned = expand::scan_windows(site.b, inputs, inits, window, combiner);
  return captures.removed_from(
      scanned ? *scanned : expand::reduce_window(site.b, inputs, inits, window, combiner));
}

Values select_and_scatter(Site& site) {
  site.require(site.result_types.size() == 1, "it has one result");
  Value source = site.promoted_operands(1)[0], init = site.promoted_operands(2)[0];
  ir::RegionPtr select = site.scalar_region(0);
  ir::Type scalar{site.operand(0).element()};
  site.require(ir::types_of(select->parameters) == std::vector{scalar, scalar} &&
                   ir::types_of(select->results) == std::vector{ir::Type{ElementType::Bool}},
               "the first region must compare two elements of the operand");
  return {expand::select_and_scatter(site.b, site.operand(0), source, init,
                                     read_pooling_window(site), *select, site.scalar_region(1))};
}

constexpr NamedRule kRules[] = {
    {"convolution", convolution},     {"dot", dot},
    {"dot_general", dot_general},     {"reduce", reduce},
    {"reduce_window", reduce_window}, {"select_and_scatter", select_and_scatter},
};

}  // namespace

Rules reduction_rules() { return kRules; }

}  // namespace kermes::import
