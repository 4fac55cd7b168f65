// Fourier transforms over the last dimensions, one dimension at a time.
#include "expand/fft.h"

#include "import/rules/rules.h"

namespace kermes::import {
namespace {

using ir::Dims;
using ir::Term;
using ir::Values;

// Of a real signal's spectrum, the frequencies that are not conjugates of others.
ir::Type half_spectrum(ir::Type signal) {
  if (signal.dims.back() > 0) signal.dims.back() = signal.dims.back() / 2 + 1;
  return {ir::complex_type(signal.element), signal.dims};
}

Values fft(Site& site) {
  Term x(site.b, site.operand(0));
  const ir::Type& result = site.result_type();
  std::string_view type = site.text("fft_type");
  bool from_real = type == "RFFT", to_real = type == "IRFFT";
  site.require(from_real || to_real || type == "FFT" || type == "IFFT", "no such transform");
  const ir::Type &signal = to_real ? result : x.type(), &spectrum = to_real ? x.type() : result;

  Dims lengths = site.dims("fft_length");
  int64_t rank = signal.rank(), first = rank - std::ssize(lengths), last = rank - 1;
  site.require(!lengths.empty() && first >= 0 &&
                   lengths == Dims(signal.dims.begin() + first, signal.dims.end()),
               "the lengths must be the signal's last dimensions");
  bool is_real = from_real || to_real;
  site.require(ir::is_complex(spectrum.element) &&
                   (is_real ? signal.element == ir::real_type(spectrum.element) &&
                                  spectrum == half_spectrum(signal)
                            : spectrum == signal),
               "the spectrum must be complex, and match the signal or half of a real one");
  if (result.size() == 0) return {site.b.constant({result.element}, result.dims)};

  expand::Direction direction =
      type == "IFFT" || to_real ? expand::Direction::Inverse : expand::Direction::Forward;
  if (!to_real)
    x = from_real ? expand::real_transform(x) : expand::fourier_transform(x, last, direction);
  // The transform of the last dimension is fused with its neighbour's, whose rows are its own.
  for (int64_t i = 0; i < last - first; ++i)
    x = expand::fourier_transform(x, to_real ? first + i : last - 1 - i, direction);
  return {to_real ? expand::real_inverse_transform(x, lengths.back()) : x};
}

constexpr NamedRule kRules[] = {{"fft", fft}};

}  // namespace

Rules fft_rules() { return kRules; }

}  // namespace kermes::import
