#include "expand/windows.h"

#include <algorithm>

#include "expand/transposed_convolution.h"
#include "ir/rewrite.h"
#include "support/error.h"

namespace kermes::expand {

using ir::Builder;
using ir::Dims;
using ir::ElementType;
using ir::Opcode;
using ir::Scalar;
using ir::Value;
using ir::Values;

namespace {

void require(const Builder& b, bool holds, const char* op, Value operand, const char* rule) {
  if (holds) return;
  invalid_argument(op, ": ", rule, "; got ", operand.type(),
                   b.location ? " at " + *b.location : "");
}

Value slide(Builder& b, Value x, Value fill, const Window& window) {
  Dims interior = window.base_dilations;
  for (int64_t& gap : interior) --gap;
  Value padded = b.pad(x, fill, {window.low, window.high, interior});
  return b.windows(padded, window.sizes, {window.strides, window.dilations});
}

// The convolution's window over all the input's dimensions, of size 1 in batch and feature.
Window full_window(const Convolution& conv, const Dims& kernel_dims) {
  Dims order = ir::inverse(conv.input);
  auto spread = [&](const Dims& spatial, int64_t other) {
    return ir::pick(ir::joined({other, other}, spatial), order);
  };
  const Window& window = conv.window;
  return {spread(ir::pick(kernel_dims, {conv.kernel.begin() + 2, conv.kernel.end()}), 1),
          spread(window.strides, 1),
          spread(window.low, 0),
          spread(window.high, 0),
          spread(window.base_dilations, 1),
          spread(window.dilations, 1)};
}

// A shape and its einsum labels, with one dimension split into [groups, rest].
struct Grouped {
  Grouped(Dims all_dims, Dims all_labels, int64_t dim, int64_t groups, int64_t group_label)
      : dims(std::move(all_dims)), labels(std::move(all_labels)) {
    dims[dim] /= groups;
    dims.insert(dims.begin() + dim, groups);
    labels.insert(labels.begin() + dim, group_label);
  }
  Dims dims, labels;
};

// Picks between two (value, position) pairs as `select` would if it met them in order. Padding
// has the highest position, and never wins.
ir::RegionPtr selection_combiner(const ir::Region& select, ElementType value,
                                 ElementType position) {
  Builder b;
  Values in = b.parameters({{value}, {position}, {value}, {position}});
  auto choose = [&](Value when, const Values& x, const Values& y) {
    return Values{b.apply(Opcode::Select, {when, x[0], y[0]}),
                  b.apply(Opcode::Select, {when, x[1], y[1]})};
  };
  Value in_order = b.apply(Opcode::Less, {in[1], in[3]});
  Values first = choose(in_order, {in[0], in[1]}, {in[2], in[3]});
  Values second = choose(in_order, {in[2], in[3]}, {in[0], in[1]});
  Value is_padding = b.apply(Opcode::Equal, {second[1], b.constant(Scalar::highest(position))});
  Value prefers_first = ir::map_scalars(b, select, {first[0], second[0]})[0];
  return b.finish(choose(b.apply(Opcode::Or, {is_padding, prefers_first}), first, second));
}

// For windows that do not overlap: gives each element of the operand its window's entry of `x`.
Value spread_over_windows(Builder& b, Value x, Value fill, const Window& window, const Dims& dims) {
  Dims repeated, mapping, merged;
  ir::Padding padding{{}, {}, Dims(dims.size(), 0)};
  for (int64_t i = 0; i < x.rank(); ++i) {
    repeated.insert(repeated.end(), {x.dims()[i], window.strides[i]});
    mapping.push_back(2 * i);
    merged.push_back(x.dims()[i] * window.strides[i]);
    padding.low.push_back(-window.low[i]);
    padding.high.push_back(dims[i] + window.low[i] - merged[i]);
  }
  return b.pad(b.reshape(b.broadcast(x, repeated, mapping), merged), fill, padding);
}

// The sums of products of `windows` and a kernel, or a tensor of kernels: any leading dimensions
// that `kernels` has beyond the usual ones lead the result too.
Value multiply(Builder& b, Value windows, Value kernels, const Convolution& conv,
               ElementType result) {
  int64_t rank = windows.rank() / 2, groups = conv.feature_groups * conv.batch_groups;
  Dims leading(kernels.dims().begin(), kernels.dims().end() - rank);
  Dims kernel_dims(kernels.dims().end() - rank, kernels.dims().end());

  // Labels up to `rank` are the result's dimensions, with the group just before the feature.
  // The input feature and the window's dimensions follow, and are summed over.
  int64_t group = conv.output[1], first_summed = rank + 1;
  Dims lhs_dims(windows.dims().begin(), windows.dims().begin() + rank);
  Dims lhs(rank), rhs(rank), result_dims(rank);
  for (int64_t i = 0; i < rank; ++i) {
    lhs[conv.input[i]] = i == 1 ? first_summed : conv.output[i] + (conv.output[i] > group);
    rhs[conv.kernel[i]] = i == 0 ? group + 1 : first_summed + i - 1;
    result_dims[conv.output[i]] = i == 1 ? kernel_dims[conv.kernel[0]] : lhs_dims[conv.input[i]];
  }
  result_dims[conv.output[0]] /= conv.batch_groups;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (int64_t i = ir::position(conv.input, dim); i >= 2) {
      lhs_dims.push_back(windows.dims()[rank + dim]);
      lhs.push_back(first_summed + i - 1);
    }
  }
  Grouped left(lhs_dims, lhs, conv.input[conv.batch_groups > 1 ? 0 : 1], groups, group);
  Grouped right(kernel_dims, rhs, conv.kernel[0], groups, group);
  Grouped out(result_dims, Dims(rank), group, groups, group);
  for (Dims* labels : {&left.labels, &right.labels}) {
    for (int64_t& label : *labels) label += std::ssize(leading);
  }
  Value product = b.dot(
      b.reshape(windows, left.dims), b.reshape(kernels, ir::joined(leading, right.dims)),
      {left.labels, ir::joined(ir::sequence(0, std::ssize(leading)), right.labels), conv.precision},
      {result, ir::joined(leading, out.dims)});
  return b.reshape(product, ir::joined(leading, result_dims));
}

}  // namespace

Value convolution_as_dots(Builder& b, Value input, Value kernel, const Convolution& conv,
                          ElementType result) {
  Dims reversed;
  for (int64_t spatial : conv.reversed) reversed.push_back(conv.kernel[spatial + 2]);
  kernel = b.reverse(kernel, reversed);
  Window window = full_window(conv, kernel.dims());
  // This also checks the sizes, so it is made even where it is not used.
  Value plain = multiply(b, slide(b, input, b.constant(Scalar{input.element()}), window), kernel,
                         conv, result);
  if (!has_phases(input, kernel, conv, plain.type())) return plain;
  return by_phases(b, input, kernel, conv, plain.type(), [&](Value part, Value kernels) {
    Dims sizes =
        full_window(conv, {kernels.dims().begin() + input.rank(), kernels.dims().end()}).sizes;
    return multiply(b, b.windows(part, sizes, {window.strides, window.dilations}), kernels, conv,
                    result);
  });
}

Values reduce_window(Builder& b, const Values& inputs, const Values& inits, const Window& window,
                     const ir::RegionPtr& combiner) {
  if (inputs.empty() || inputs.size() != inits.size()) {
    invalid_argument("reduce_window: each input needs an initial value");
  }
  int64_t rank = inputs[0].rank();
  Values windows;
  for (size_t i = 0; i < inputs.size(); ++i)
    windows.push_back(slide(b, inputs[i], inits[i], window));
  return b.reduce(windows, inits, ir::sequence(rank, 2 * rank), combiner);
}

Value select_and_scatter(Builder& b, Value operand, Value source, Value init, const Window& window,
                         const ir::Region& select, const ir::RegionPtr& scatter) {
  auto check_that = [&](bool holds, const char* rule) {
    require(b, holds, "select_and_scatter", operand, rule);
  };
  std::vector<ir::Type> pair(2, {operand.element()});
  check_that(ir::types_of(select.parameters) == pair && select.results.size() == 1 &&
                 scatter->parameters.size() == 2 && scatter->results.size() == 1,
             "select and scatter must each map two scalars to one");
  const Dims& dims = operand.dims();
  // Positions count only through the dimensions from the first to the last that a window moves in.
  // The others are a batch, and may still be shared among devices.
  auto is_batch = [&](int64_t dim) {
    return window.sizes[dim] == 1 && window.strides[dim] == 1 && window.low[dim] == 0 &&
           window.high[dim] == 0;
  };
  check_that(has_rank(window, dims.size()) && window.sizes.size() == dims.size(),
             "the window must have the operand's rank");
  int64_t first = 0, limit = operand.rank();
  while (first < limit && is_batch(first)) ++first;
  while (first < limit && is_batch(limit - 1)) --limit;
  const Dims slid = ir::sequence(first, limit), batch = ir::complement(slid, operand.rank());
  int64_t size = ir::product(ir::pick(dims, slid));
  ElementType index = size < UINT32_MAX ? ElementType::U32 : ElementType::U64;
  Value positions =
      b.broadcast(b.reshape(b.iota({index, {size}}, 0), ir::pick(dims, slid)), dims, slid);
  Value nowhere = b.constant(Scalar::highest(index));
  Value chosen =
      reduce_window(b, {operand, positions}, {b.constant(Scalar{operand.element()}), nowhere},
                    window, selection_combiner(select, operand.element(), index))[1];
  check_that(chosen.dims() == source.dims(), "the source needs one element for each window");

  Value background = b.broadcast(init, dims);
  if (std::ranges::equal(window.sizes, window.strides, std::less_equal{})) {
    Value winner = spread_over_windows(b, chosen, nowhere, window, dims);
    Value share = spread_over_windows(b, source, init, window, dims);
    return b.apply(Opcode::Select,
                   {b.apply(Opcode::Equal, {winner, positions}),
                    ir::map_scalars(b, *scatter, {background, share})[0], background});
  }
  Value indices = b.reshape(chosen, ir::joined(chosen.dims(), {1}));
  Dims flat = ir::pick(dims, batch);
  flat.insert(flat.begin() + first, size);
  ir::Indexing indexing{.start_dims = {first},
                        .index_batch_dims = batch,
                        .operand_batch_dims = ir::complement({first}, std::ssize(flat))};
  return b.reshape(b.scatter({b.broadcast(init, flat)}, indices, {source}, indexing, scatter)[0],
                   dims);
}

}  // namespace kermes::expand
