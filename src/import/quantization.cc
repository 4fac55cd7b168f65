#include "import/quantization.h"

#include <algorithm>
#include <cmath>

#include "ir/term.h"

namespace kermes::import {
namespace {

using ir::ElementType;
using ir::Term;
using ir::Value;
using ir::Values;

constexpr std::string_view kMovers[] = {
    "all_gather",
    "all_to_all",
    "bitcast_convert",
    "broadcast",
    "broadcast_in_dim",
    "builtin.unrealized_conversion_cast",
    "call",
    "collective_broadcast",
    "collective_permute",
    "composite",
    "concatenate",
    "custom_call",
    "dynamic_broadcast_in_dim",
    "dynamic_gather",
    "dynamic_pad",
    "dynamic_reshape",
    "dynamic_slice",
    "dynamic_update_slice",
    "gather",
    "get_dimension_size",
    "get_tuple_element",
    "optimization_barrier",
    "pad",
    "real_dynamic_slice",
    "recv",
    "reshape",
    "reverse",
    "send",
    "set_dimension_size",
    "slice",
    "torch_index_select",
    "transpose",
    "tuple",
};

// An op with regions leaves its arithmetic to the ops in them.
bool only_moves(const tree::Op& op) {
  return !op.regions.empty() || op.name.starts_with("sdy.") || std::ranges::count(kMovers, op.name);
}

bool is_quantized(tree::Value value) { return value.type->quantization != nullptr; }
bool is_tuple(tree::Value value) { return value.type->tuple.has_value(); }

// The parameters of one quantised type, as tensors of its shape.
class Parameters {
 public:
  Parameters(const Site& site, const tree::Type& type)
      : b_(site.b), type_(type.tensor), given_(*type.quantization) {
    site.require(ir::is_integer(type_.element) && ir::is_float(given_.expressed),
                 "a quantised type must store floats as integers");
    if (ir::bit_width(type_.element) > 32) site.unsupported("quantised storage of 64 bits");
    int64_t axis = given_.axis.value_or(0);
    site.require(!given_.axis || (axis >= 0 && axis < type_.rank()),
                 "the quantised dimension does not exist");
    site.require(std::ssize(given_.scales) == (given_.axis ? type_.dims[axis] : 1) &&
                     given_.zero_points.size() == given_.scales.size(),
                 "a quantised type has the wrong number of scales or zero points");
    auto is_scale = [](double scale) { return scale > 0 && std::isfinite(scale); };
    site.require(std::ranges::all_of(given_.scales, is_scale),
                 "a scale must be positive and finite");
    site.require(ir::Scalar::lowest(type_.element).as_integer() <= given_.min &&
                     given_.min < given_.max &&
                     given_.max <= ir::Scalar::highest(type_.element).as_integer(),
                 "a quantised range must lie within its storage type");
    auto is_stored = [&](int64_t zero) { return given_.min <= zero && zero <= given_.max; };
    site.require(std::ranges::all_of(given_.zero_points, is_stored),
                 "a zero point must lie within the quantised range");
  }

  // The difference may not fit the storage type.
  Term dequantize(Term stored) const {
    ElementType wide = ir::bit_width(type_.element) < 32 ? ElementType::I32 : ElementType::I64;
    Term steps = stored.convert(wide) - device_config(given_.zero_points, wide);
    return steps.convert(given_.expressed) * device_config(given_.scales, given_.expressed);
  }

  Term quantize(Term x) const {
    Term steps = x.convert(given_.expressed) / device_config(given_.scales, given_.expressed) +
                 device_config(given_.zero_points, given_.expressed);
    Term clamped = min(max(steps, double(given_.min)), double(given_.max));
    return clamped.apply(ir::Opcode::RoundEven).convert(type_.element);
  }

 private:
  template <typename T>
  Term device_config(const std::vector<T>& numbers, ElementType element) const {
    if (!given_.axis) return {b_, b_.constant(ir::Scalar::of(element, numbers[0]), type_.dims)};
    std::string bytes;
    for (T number : numbers) {
      uint64_t bits = ir::Scalar::of(element, number).bits;
      bytes.append(reinterpret_cast<const char*>(&bits), ir::byte_size(element));
    }
    Value list = b_.literal({element, {std::ssize(numbers)}},
                            std::make_shared<const std::string>(std::move(bytes)));
    return {b_, b_.broadcast(list, type_.dims, {*given_.axis})};
  }

  ir::Builder& b_;
  const ir::Type& type_;
  const tree::Quantization& given_;
};

Value dequantized(const Site& site, Value x, const tree::Type& type) {
  return type.quantization ? Parameters(site, type).dequantize({site.b, x}) : x;
}

Value quantized(const Site& site, Value x, const tree::Type& type) {
  return type.quantization ? Parameters(site, type).quantize({site.b, x}) : x;
}

}  // namespace

Values apply_quantized(Rule rule, Site& site) {
  const tree::Op& op = site.op;
  auto any_value = [&](auto is_so) {
    return std::ranges::any_of(op.operands, is_so) || std::ranges::any_of(op.results, is_so);
  };
  if (!any_value(is_quantized) || only_moves(op)) return rule(site);
  site.require(!any_value(is_tuple), "it takes no tuples");
  // The integers of a constant may be written without a sign.
  if (op.name == "constant") return {site.b.bitcast(rule(site)[0], site.result_type().element)};

  for (size_t i = 0; i < op.operands.size(); ++i) {
    site.operands[i] = dequantized(site, site.operands[i], *op.operands[i].type);
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    const auto& quantization = op.results[i].type->quantization;
    if (quantization) site.result_types[i].element = quantization->expressed;
  }
  Values results = rule(site);
  site.require_results(results);
  for (size_t i = 0; i < op.results.size(); ++i) {
    results[i] = quantized(site, results[i], *op.results[i].type);
    site.result_types[i] = op.results[i].type->tensor;
  }
  return results;
}

Value convert_quantized(const Site& site, Value x, const tree::Type& from, const tree::Type& to) {
  if (from.quantization && to.quantization && *from.quantization == *to.quantization) {
    return site.b.convert(x, to.tensor.element);
  }
  tree::Type reshaped{.tensor = {to.tensor.element, x.dims()}, .quantization = to.quantization};
  return site.b.convert(quantized(site, dequantized(site, x, from), reshaped), to.tensor.element);
}

}  // namespace kermes::import
