// Stockham's FFT. A batch of signals has the shape [outer, n, inner], and each stage takes one
// factor r out of n: a transform of r points, then twiddle factors. The r frequencies that it finds
// join `inner`, so the last stage leaves all in their natural order. Bluestein's algorithm turns a
// length with a large prime factor into a power of two.
#include "expand/fft.h"

#include <bit>
#include <cmath>
#include <complex>
#include <functional>
#include <numbers>

#include "ir/complex.h"
#include "ir/fourier.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::expand {
namespace {

using ir::Builder;
using ir::Dims;
using ir::ElementType;
using ir::Term;
using Complex = std::complex<double>;

// Up to here a product with a DFT matrix costs less than Bluestein's three transforms.
constexpr int64_t kMaxRadix = 127;
// A longer table of twiddle factors is the product of two short ones.
constexpr int64_t kMaxTable = 1 << 16;
// Bluestein's algorithm tabulates an entry for each point while the program is compiled.
constexpr int64_t kMaxChirp = 1 << 26;
// A shorter real signal is treated as a complex one.
constexpr int64_t kMinHalvedLength = 16;

// e^(2 pi i turns / n). Whole quarter turns are taken exactly.
Complex root_of_unity(__int128 turns, int64_t n, Direction direction) {
  auto quarters = static_cast<int64_t>(turns % n) * 4;
  int64_t whole = (quarters + n / 2) / n;
  Complex root = std::polar(1.0, std::numbers::pi / 2 * (quarters - whole * n) / n);
  for (; whole > 0; --whole) root = {-root.imag(), root.real()};
  return direction == Direction::Inverse ? root : std::conj(root);
}

// A literal from a function of the row-major index. A real type takes the real parts.
Term tabulate(Builder& b, const ir::Type& type, const std::function<Complex(int64_t)>& entry) {
  std::string data;
  data.reserve(type.bytes());
  ElementType part = real_type(type.element);
  auto append = [&](double value) {
    uint64_t bits = ir::Scalar::of(part, value).bits;
    data.append(reinterpret_cast<const char*>(&bits), byte_size(part));
  };
  for (int64_t i = 0, size = type.size(); i < size; ++i) {
    Complex value = entry(i);
    append(value.real());
    if (is_complex(type.element)) append(value.imag());
  }
  return {b, b.literal(type, std::make_shared<const std::string>(std::move(data)))};
}

Term reshape(Term x, const Dims& dims) { return {x.builder(), x.builder().reshape(x, dims)}; }

// x times a table that spans some of its dimensions.
Term times(Term x, Term table, const Dims& mapping) {
  return x * Term(x.builder(), x.builder().broadcast(table, x.dims(), mapping));
}

// Cuts a dimension, or extends it with zeros.
Term resize(Term x, int64_t dim, int64_t size) {
  Builder& b = x.builder();
  Dims none(x.dims().size()), high = none;
  high[dim] = size - x.dims()[dim];
  return {b, b.pad(x, b.constant({x.element()}), {none, high, none})};
}

bool is_smooth(int64_t n) {
  while (largest_divisor(n, kMaxRadix) > 1) n /= largest_divisor(n, kMaxRadix);
  return n == 1;
}

// The part of a length that the Fourier op can take.
int64_t small_factors(int64_t n) {
  int64_t factor = largest_divisor(n, ir::kMaxFourierFactor);
  return factor == 1 ? 1 : factor * small_factors(n / factor);
}

// The next factor of a smooth length: one that shares the work evenly among the fewest stages.
int64_t choose_radix(int64_t length) {
  int64_t n = small_factors(length);
  if (n == 1) return largest_divisor(length, kMaxRadix);
  int stages = 1;
  for (int64_t reach = ir::kMaxFourierLength; reach < n; reach *= ir::kMaxFourierLength) ++stages;
  for (int64_t radix = 2; radix <= ir::kMaxFourierLength; ++radix) {
    if (n % radix == 0 && std::pow(radix, stages) >= n) return radix;
  }
  return largest_divisor(n, ir::kMaxFourierLength);
}

// From [outer, r, m, inner] to [outer, m, r, inner]. The complex product is one real one, in which
// the two parts are a dimension too. A real operand, or result, has one part.
Term apply_dft_matrix(Term x, Direction direction, double scale, bool real_result) {
  Builder& b = x.builder();
  const Dims& dims = x.dims();
  int64_t r = dims[1], parts_in = 1 + is_complex(x.element()), parts_out = real_result ? 1 : 2;
  Term parts = parts_in == 2 ? stack(real(x), imag(x), 0) : reshape(x, ir::joined({1}, dims));
  Term matrix = tabulate(b, {parts.element(), {parts_in, r, parts_out, r}}, [&](int64_t i) {
    int64_t k = i % r, out = i / r % parts_out, j = i / r / parts_out % r,
            in = i / r / parts_out / r;
    Complex root = root_of_unity(j * k, r, direction) * scale;
    return in == out ? root.real() : in < out ? root.imag() : -root.imag();
  });
  Term product(b, b.dot(parts, matrix, {{5, 1, 6, 2, 4}, {5, 6, 0, 3}},
                        {parts.element(), {parts_out, dims[0], dims[2], r, dims[3]}}));
  Term re = unstack(product, 0, 0);
  return real_result ? re : ir::complex(re, unstack(product, 0, 1));
}

// The same as apply_dft_matrix, in O(log r) for each point where r has only small factors.
Term short_transform(Term x, Direction direction, double scale, bool real_result) {
  const Dims& dims = x.dims();
  int64_t r = dims[1];
  if (r == 1 || small_factors(r) < r) return apply_dft_matrix(x, direction, scale, real_result);
  Builder& b = x.builder();
  x = reshape(x, {dims[0], r, dims[2] * dims[3]});
  Term roots = tabulate(b, {real_type(x.element()), {r, 2}}, [&](int64_t i) {
    Complex root = root_of_unity(i / 2, r, Direction::Forward);
    return i % 2 == 0 ? root.real() : root.imag();
  });
  // Swapping the parts, before and after, inverts the transform.
  bool swaps = direction == Direction::Inverse;
  ir::Values parts = ir::fourier(b, swaps ? imag(x) : real(x), swaps ? real(x) : imag(x), roots);
  Term re = Term(b, parts[swaps]) * scale, im = Term(b, parts[!swaps]) * scale;
  return {b, b.transpose(reshape(real_result ? re : ir::complex(re, im), dims), {0, 2, 1, 3})};
}

// Multiplies [outer, m, r, inner] by w^(m r), where w is the root of unity of both together.
Term twiddle(Term x, Direction direction) {
  const Dims& dims = x.dims();
  int64_t m = dims[1], r = dims[2];
  auto table = [&](int64_t rows, int64_t step) {
    return tabulate(x.builder(), {x.element(), {rows, r}}, [&](int64_t i) {
      return root_of_unity(static_cast<__int128>(i / r * step) * (i % r), m * r, direction);
    });
  };
  if (m * r <= kMaxTable) return times(x, table(m, 1), {1, 2});
  int64_t fine = largest_divisor(m, std::sqrt(m));
  Term split = reshape(x, {dims[0], m / fine, fine, r, dims[3]});
  return times(times(split, table(m / fine, fine), {1, 3}), table(fine, 1), {2, 3});
}

Term stockham(Term x, Direction direction, bool real_result = false) {
  const Dims& dims = x.dims();
  int64_t outer = dims[0], n = dims[1], inner = dims[2];
  for (int64_t r = choose_radix(n); r < n; r = choose_radix(n)) {
    n /= r;
    x = twiddle(short_transform(reshape(x, {outer, r, n, inner}), direction, 1, false), direction);
    inner *= r;
  }
  double scale = direction == Direction::Inverse ? 1.0 / dims[1] : 1;
  x = short_transform(reshape(x, {outer, n, 1, inner}), direction, scale, real_result);
  return reshape(x, dims);
}

// Since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with the chirp w^(-j^2 / 2).
Term bluestein(Term x, Direction direction) {
  Builder& b = x.builder();
  x = x.convert(complex_type(real_type(x.element())));
  int64_t n = x.dims()[1], padded = std::bit_ceil<uint64_t>(2 * n - 1);
  if (n > kMaxChirp) {
    unimplemented("fft: the length ", n, " has a prime factor above ", kMaxRadix,
                  ", and such a length may be at most ", kMaxChirp,
                  b.location ? " at " + *b.location : "");
  }
  Term chirp = tabulate(b, {x.element(), {n}}, [&](int64_t j) {
    return root_of_unity(static_cast<__int128>(j) * j, 2 * n, direction);
  });
  Term mirrored(b, b.reverse(b.slice(chirp, {1}, {n}), {0}));
  Term wrapped(b, b.concatenate({resize(chirp, 0, padded - (n - 1)), mirrored}, 0));
  Term filter = stockham(reshape(conj(wrapped), {1, padded, 1}), Direction::Forward);
  if (direction == Direction::Inverse) filter = ir::complex(real(filter) / n, imag(filter) / n);

  Term spectrum = stockham(resize(times(x, chirp, {1}), 1, padded), Direction::Forward);
  Term convolved = stockham(times(spectrum, filter, {0, 1, 2}), Direction::Inverse);
  return times(resize(convolved, 1, n), chirp, {1});
}

Term transform(Term x, int64_t dim, Direction direction, bool real_result) {
  const Dims& dims = x.dims();
  int64_t n = dims[dim], outer = ir::product({dims.begin(), dims.begin() + dim});
  x = reshape(x, {outer, n, x.type().size() / outer / n});
  x = is_smooth(n) ? stockham(x, direction, real_result) : bluestein(x, direction);
  return reshape(real_result ? real(x) : x, dims);
}

// A real signal of even length n is transformed as n / 2 complex numbers, whose parts are its even
// and its odd points. Signals are never paired, since one would then spoil another's accuracy.
bool is_halved(int64_t n) { return n % 2 == 0 && n >= kMinHalvedLength; }

// Some of the last dimension.
Term range(Term x, int64_t start, int64_t limit) {
  Dims starts(x.dims().size()), limits = x.dims();
  starts.back() = start;
  limits.back() = limit;
  return {x.builder(), x.builder().slice(x, starts, limits)};
}

Term backwards(Term x) { return {x.builder(), x.builder().reverse(x, {x.type().rank() - 1})}; }

// From the frequencies k and n / 2 - k of either of those two signals to frequency k of the other.
// The last dimension counts k from `first` to below n / 2.
Term untangle(Term own, Term mirrored, int64_t first, int64_t n, Direction direction) {
  Builder& b = own.builder();
  int64_t last = own.type().rank() - 1, count = n / 2;
  int64_t fine = std::min(count, kMaxTable), coarse = ceil_div(count, fine);
  Term turn = tabulate(b, {own.element(), {fine}}, [&](int64_t k) {
    return Complex(0, static_cast<int>(direction) / 2.0) * root_of_unity(k, n, direction);
  });
  if (coarse > 1) {
    Term steps = tabulate(b, {own.element(), {coarse}},
                          [&](int64_t i) { return root_of_unity(i * fine, n, direction); });
    turn = times({b, b.broadcast(turn, {coarse, fine}, {1})}, steps, {0});
  }
  turn = range(reshape(turn, {coarse * fine}), first, count);
  // The two parts share no work, so that neither has to wait in memory for the other.
  return times(own, ir::complex(0.5 + real(turn), imag(turn)), {last}) +
         times(conj(mirrored), ir::complex(0.5 - real(turn), -imag(turn)), {last});
}

Term halved_transform(Term x) {
  Builder& b = x.builder();
  Dims dims = x.dims();
  int64_t last = std::ssize(dims) - 1, n = dims[last], half = dims[last] /= 2;
  Term pairs = reshape(x, ir::joined(dims, {2}));
  Term z = transform(ir::complex(unstack(pairs, last + 1, 0), unstack(pairs, last + 1, 1)), last,
                     Direction::Forward, false);
  Term first = range(z, 0, 1), rest = range(z, 1, half);
  return {b, b.concatenate({(real(first) + imag(first)).convert(z.element()),
                            untangle(rest, backwards(rest), 1, n, Direction::Forward),
                            (real(first) - imag(first)).convert(z.element())},
                           last)};
}

Term halved_inverse_transform(Term spectrum, int64_t n) {
  Builder& b = spectrum.builder();
  int64_t last = spectrum.type().rank() - 1;
  // The imaginary parts of the first and the middle frequency are ignored.
  auto real_at_first = [&](Term x) {
    Term k(b, b.iota({n <= INT32_MAX ? ElementType::I32 : ElementType::I64, x.dims()}, last));
    return ir::complex(real(x), (k > 0).select(imag(x), imag(x).like(0)));
  };
  Term z =
      untangle(real_at_first(range(spectrum, 0, n / 2)),
               real_at_first(backwards(range(spectrum, 1, n / 2 + 1))), 0, n, Direction::Inverse);
  z = transform(z, last, Direction::Inverse, false);
  Dims dims = z.dims();
  dims[last] = n;
  return reshape(stack(real(z), imag(z), last + 1), dims);
}

}  // namespace

Term real_transform(Term x) {
  int64_t last = x.type().rank() - 1, n = x.dims()[last];
  if (is_halved(n)) return halved_transform(x);
  return range(transform(x, last, Direction::Forward, false), 0, n / 2 + 1);
}

Term fourier_transform(Term x, int64_t dim, Direction direction) {
  return transform(x, dim, direction, false);
}

// A frequency and its conjugate have one real part, so it is enough to count the first twice.
// Keeping the real part also ignores the imaginary parts of the first and the middle frequency.
Term real_inverse_transform(Term half, int64_t length) {
  if (is_halved(length)) return halved_inverse_transform(half, length);
  Builder& b = half.builder();
  int64_t last = half.type().rank() - 1;
  Term k(b, b.iota({ElementType::I64, {half.dims()[last]}}, 0));
  Term counts = ((k > 0) & (k < ceil_div(length, 2))).convert(real_type(half.element())) + 1;
  half = ir::complex(times(real(half), counts, {last}), times(imag(half), counts, {last}));
  return transform(resize(half, last, length), last, Direction::Inverse, true);
}

}  // namespace kermes::expand
