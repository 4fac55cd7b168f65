// Along one dimension, with the kernel flipped, result j is the sum of kernel[s t + p] input[q - t]
// over t, where s q + p = j + size - 1 - low. Phases with equally many taps t are one product.
#include "expand/transposed_convolution.h"

#include "support/arithmetic.h"

namespace kermes::expand {
namespace {

using ir::Dims;
using ir::Value;

// 1 for a spatial dimension that is left as it is.
int64_t count_phases(const Window& window, size_t i) {
  return window.strides[i] == 1 && window.dilations[i] == 1 ? window.base_dilations[i] : 1;
}

Value slice(ir::Builder& b, Value x, int64_t dim, int64_t start, int64_t limit) {
  Dims starts(x.rank()), limits = x.dims();
  starts[dim] = start;
  limits[dim] = limit;
  return b.slice(x, starts, limits);
}

class Phases {
 public:
  Phases(ir::Builder& b, const Convolution& conv, const Convolve& convolve)
      : b_(b), conv_(conv), convolve_(convolve) {}

  // [phases..., result...], for the spatial dimensions from `i` on. Each has its phases at the
  // place of its dimension in the kernel. `taps` counts one phase's taps along those before.
  Value from(size_t i, Value input, Value kernel, Dims taps) const {
    if (i == conv_.window.strides.size()) return convolve_(input, kernels(kernel, taps));
    int64_t phases = count_phases(conv_.window, i), dim = conv_.kernel[i + 2];
    int64_t size = taps[dim] = kernel.dims()[dim];
    if (phases == 1) return from(i + 1, input, kernel, taps);
    int64_t most = ceil_div(size, phases), along = conv_.input[i + 2];
    ir::Values pieces;
    auto add = [&](int64_t first, int64_t limit, int64_t count) {
      if (first == limit || count == 0) return;
      taps[dim] = count;
      pieces.push_back(
          from(i + 1, slice(b_, input, along, most - count, input.dims()[along]),
               slice(b_, kernel, dim, size - limit - (count - 1) * phases, size - first), taps));
    };
    add(0, size % phases, most);
    add(size % phases, phases, size / phases);
    Value all = b_.concatenate(pieces, dim);
    Dims none(all.rank()), missing = none;  // A phase that has no taps gives zeros.
    missing[dim] = phases - all.dims()[dim];
    return b_.pad(all, b_.constant(ir::Scalar{all.element()}), {none, missing, none});
  }

 private:
  // Features are no part of a window, so that they may still be shared among devices.
  Value kernels(Value kernel, const Dims& taps) const {
    int64_t rank = kernel.rank();
    Dims ones(rank, 1), gaps = ones, order = ir::sequence(0, 2 * rank);
    Dims spatial(conv_.kernel.begin() + 2, conv_.kernel.end());
    for (size_t i = 0; i < spatial.size(); ++i) gaps[spatial[i]] = count_phases(conv_.window, i);
    for (int64_t dim : {conv_.kernel[0], conv_.kernel[1]}) std::swap(order[dim], order[rank + dim]);
    return b_.transpose(b_.reverse(b_.windows(kernel, taps, {ones, gaps}), spatial), order);
  }

  ir::Builder& b_;
  const Convolution& conv_;
  const Convolve& convolve_;
};

}  // namespace

bool has_phases(Value input, Value kernel, const Convolution& conv, const ir::Type& result) {
  if (input.type().size() == 0 || kernel.type().size() == 0 || result.size() == 0) return false;
  for (size_t i = 0; i < conv.window.strides.size(); ++i) {
    if (count_phases(conv.window, i) > 1) return true;
  }
  return false;
}

Value by_phases(ir::Builder& b, Value input, Value kernel, const Convolution& conv,
                const ir::Type& result, const Convolve& convolve) {
  const Window& window = conv.window;
  int64_t rank = input.rank();
  ir::Padding padding{Dims(rank), Dims(rank), Dims(rank)};
  Dims starts(rank), limits = result.dims;  // Of the result, among whole turns of the phases.
  for (int64_t i = 0; i + 2 < rank; ++i) {
    int64_t dim = conv.input[i + 2], out = conv.output[i + 2], phases = count_phases(window, i);
    if (phases == 1) {
      padding.low[dim] = window.low[i];
      padding.high[dim] = window.high[i];
      padding.interior[dim] = window.base_dilations[i] - 1;
      continue;
    }
    int64_t size = kernel.dims()[conv.kernel[i + 2]], shift = size - 1 - window.low[i];
    padding.low[dim] = ceil_div(size, phases) - 1 - floor_div(shift, phases);
    padding.high[dim] = ceil_div(result.dims[out] + shift, phases) - input.dims()[dim];
    starts[out] = floor_mod(shift, phases);
    limits[out] += starts[out];
  }
  input = b.pad(input, b.constant(ir::Scalar{input.element()}), padding);
  Value apart = Phases(b, conv, convolve).from(0, input, kernel, Dims(rank, 1));

  Dims order, merged;
  for (int64_t dim = 0; dim < rank; ++dim) {
    int64_t phase = conv.kernel[ir::position(conv.output, dim)];
    order.insert(order.end(), {rank + dim, phase});
    merged.push_back(apart.dims()[rank + dim] * apart.dims()[phase]);
  }
  return b.slice(b.reshape(b.transpose(apart, order), merged), starts, limits);
}

}  // namespace kermes::expand
