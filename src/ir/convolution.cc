#include "ir/convolution.h"

#include <algorithm>

#include "ir/verifier.h"

namespace kermes::ir {
namespace {

Dims result_dims(const Convolution& conv, const Dims& input, const Dims& kernel) {
  Dims dims(input.size());
  dims[conv.output[0]] = input[conv.input[0]] / conv.batch_groups;
  dims[conv.output[1]] = kernel[conv.kernel[0]];
  const Window& w = conv.window;
  for (size_t i = 0; i + 2 < dims.size(); ++i) {
    int64_t size =
        padded_size(input[conv.input[i + 2]], w.low[i], w.high[i], w.base_dilations[i] - 1);
    dims[conv.output[i + 2]] =
        window_count(size, kernel[conv.kernel[i + 2]], w.strides[i], w.dilations[i]);
  }
  return dims;
}

}  // namespace

bool has_rank(const Window& window, size_t rank) {
  return std::ranges::all_of(
      std::initializer_list<const Dims*>{&window.strides, &window.low, &window.high,
                                         &window.base_dilations, &window.dilations},
      [&](const Dims* list) { return list->size() == rank; });
}

const char* broken_rule(const Convolution& conv, const Type& input, const Type& kernel) {
  int64_t rank = input.rank();
  const Window& w = conv.window;
  if (rank < 2 || kernel.rank() != rank || !has_rank(w, rank - 2))
    return "the input, the kernel and the window must agree in rank";
  for (const Dims& numbers : {conv.input, conv.kernel, conv.output}) {
    if (std::ssize(numbers) != rank || !complement(numbers, rank).empty())
      return "dimension numbers must name each dimension once";
  }
  if (std::ranges::any_of(conv.reversed, [&](int64_t dim) { return dim < 0 || dim >= rank - 2; }))
    return "no such dimension";
  if (std::ranges::any_of(joined(joined(w.strides, w.dilations), w.base_dilations),
                          [](int64_t step) { return step < 1; }))
    return "strides and dilations must be positive";
  auto [fewer, groups] = std::minmax(conv.feature_groups, conv.batch_groups);
  if (fewer != 1) return "group counts must be positive, and one of them 1";
  if (kernel.dims[conv.kernel[0]] % groups != 0 ||
      input.dims[conv.input[0]] % conv.batch_groups != 0 ||
      input.dims[conv.input[1]] % conv.feature_groups != 0)
    return "the group count must divide what it groups";
  if (input.dims[conv.input[1]] / conv.feature_groups != kernel.dims[conv.kernel[1]])
    return "the kernel must have the features of one group of the input";
  return nullptr;
}

Value convolution(Builder& b, Value input, Value kernel, Convolution conv, ElementType result) {
  Type type{result};
  if (!broken_rule(conv, input.type(), kernel.type()))  // If one is, the verifier says so.
    type.dims = result_dims(conv, input.dims(), kernel.dims());
  auto attribute = std::make_shared<const Convolution>(std::move(conv));
  return b.add({Opcode::Convolution, {input, kernel}, {type}, attribute}).result();
}

}  // namespace kermes::ir
