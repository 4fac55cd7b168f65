// Random numbers, from the generators of Salmon et al., "Parallel random numbers: as easy as
// 1, 2, 3". StableHLO leaves the layout of the bits open; this one gives what XLA gives on a CPU.
// The state is a 64-bit key, then a counter.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "import/rules/rules.h"
#include "ir/term.h"
#include "support/arithmetic.h"

namespace kermes::import {
namespace {

using ir::Builder;
using ir::Dims;
using ir::Term;
using ir::Value;
using ir::Values;
using enum ir::ElementType;

using Terms = std::vector<Term>;

Term low(Term x) { return x.convert(U32); }
Term high(Term x) { return (x >> 32).convert(U32); }

Terms threefry(Term key, Term counter) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Terms keys{low(key), high(key)};
  keys.push_back(keys[0] ^ keys[1] ^ 0x1bd11bda);
  Term x = low(counter) + keys[0], y = high(counter) + keys[1];
  for (int group = 1; group <= 5; ++group) {
    for (int rotation : kRotations[(group - 1) % 2]) {
      x = x + y;
      Term raised = y << rotation;
      y = x ^ (raised | y >> (32 - rotation));
    }
    x = x + keys[group % 3];
    y = y + keys[(group + 1) % 3] + group;
  }
  return {x, y};
}

Terms philox(Term key, Term counter_low, Term counter_high) {
  Terms keys{low(key), high(key)};
  Terms x{low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  for (int round = 0; round < 10; ++round) {
    Term first = x[0].convert(U64) * 0xd2511f53, second = x[2].convert(U64) * 0xcd9e8d57;
    x = {high(second) ^ x[1] ^ keys[0], low(second), high(first) ^ x[3] ^ keys[1], low(first)};
    keys = {keys[0] + 0x9e3779b9, keys[1] + 0xbb67ae85};
  }
  return x;
}

// Pairs of 32-bit words become 64-bit words.
Terms widen(const Terms& words) {
  Terms wide;
  for (size_t i = 0; i < words.size(); i += 2) {
    Term upper = words[i + 1].convert(U64) << 32;
    wide.push_back(words[i].convert(U64) | upper);
  }
  return wide;
}

// Deals the words out in turn along `dim`, and drops any beyond `dims`.
Value interleave(Builder& b, const Terms& words, const Dims& dims, int64_t dim) {
  Dims piece = dims, whole = dims;
  piece[dim] = ceil_div(dims[dim], words.size());
  whole[dim] = piece[dim] * words.size();
  piece.insert(piece.begin() + dim + 1, 1);
  Values pieces;
  for (Term word : words) pieces.push_back(b.reshape(word, piece));
  return b.slice(b.reshape(b.concatenate(pieces, dim + 1), whole), Dims(dims.size()), dims);
}

// The first dimension of even size, or else the first of the largest.
int64_t dimension_to_halve(const Dims& dims) {
  auto even = std::ranges::find_if(dims, [](int64_t size) { return size % 2 == 0; });
  return (even != dims.end() ? even : std::ranges::max_element(dims)) - dims.begin();
}

// Each draws bits of `type`, in any shape of the right size, and advances `state`.
Value draw_threefry(Builder& b, Terms& state, const ir::Type& type) {
  bool is_wide = ir::byte_size(type.element) == 8;
  Dims dims = type.rank() == 0 ? Dims{1} : type.dims, blocks = dims;
  int64_t dim = dimension_to_halve(dims);
  if (!is_wide) blocks[dim] = ceil_div(dims[dim], 2);
  int64_t count = ir::product(blocks);

  Term offsets(b, b.iota({U64, {count}}, 0));
  Term counter = state[1].broadcast({count}) + offsets;
  Terms words = threefry(state[0].broadcast({count}), counter);
  state[1] = state[1] + count;
  return interleave(b, is_wide ? widen(words) : words, dims, dim);
}

// The counter has 128 bits. In a state of two words, the key serves as its upper half.
Value draw_philox(Builder& b, Terms& state, const ir::Type& type) {
  bool is_wide = ir::byte_size(type.element) == 8;
  int64_t count = ceil_div(type.size(), is_wide ? 2 : 4);
  auto advanced = [&](Term by) {
    Term lower = state[1].broadcast(by.type().dims) + by;
    Term carry = (lower < by).convert(U64);
    return std::pair(lower, state[state.size() == 3 ? 2 : 0].broadcast(by.type().dims) + carry);
  };
  auto [lower, upper] = advanced({b, b.iota({U64, {count}}, 0)});
  Terms words = philox(state[0].broadcast({count}), lower, upper);
  auto [next_lower, next_upper] = advanced(state[1].like(count));
  state[1] = next_lower;
  if (state.size() == 3) state[2] = next_upper;
  return interleave(b, is_wide ? widen(words) : words, {type.size()}, 0);
}

Values rng_bit_generator(Site& site) {
  Builder& b = site.b;
  Value words = site.operand(0);
  const ir::Type& type = site.result_type(1);
  bool is_threefry = site.text("rng_algorithm") == "THREE_FRY";
  site.require(
      words.type() == ir::Type{U64, {2}} || (!is_threefry && words.type() == ir::Type{U64, {3}}),
      "the state must be u64[2], or u64[3] for Philox");
  if (!ir::is_integer(type.element)) site.unsupported("a result that is not of integers");

  Terms state;
  for (int64_t i = 0; i < words.dims()[0]; ++i) {
    state.emplace_back(b, b.reshape(b.slice(words, {i}, {i + 1}), {}));
  }
  Value bits = is_threefry ? draw_threefry(b, state, type) : draw_philox(b, state, type);
  Values next;
  for (Term word : state) next.push_back(b.reshape(word, {1}));
  return {b.concatenate(next, 0), b.convert(b.reshape(bits, type.dims), type.element)};
}

// In [0, 1), from as many upper bits as the type holds.
Term fraction(Term bits, ir::ElementType type) {
  int precision = type == F64 ? 53 : 24;
  return (bits >> (64 - precision)).convert(type) * std::exp2(-precision);
}

// Each op has keys of its own: see seed.h.
Values rng(Site& site) {
  const ir::Type& type = site.result_type();
  if (!site.seed()) site.unsupported("drawing inside a combiner or a scan");
  if (site.operands.size() > 2 && !site.op.results[0].type->bounded.empty()) {
    site.unsupported("a shape that is known only at run time");
  }
  auto draw = [&](int stream) {
    Term key = Term(site.b, site.seed()) + (2 * site.serial_number() + stream);
    Term counter(site.b, site.b.iota({U64, {type.size()}}, 0));
    Term bits = widen(threefry(key.broadcast(counter.dims()), counter))[0];
    return Term(site.b, site.b.reshape(bits, type.dims));
  };
  Term first = Term(site.b, site.operand(0)).broadcast(type.dims);
  Term second = Term(site.b, site.operand(1)).broadcast(type.dims);
  bool is_uniform = site.text("rng_distribution") == "UNIFORM";
  site.require(ir::is_float(type.element) || (is_uniform && !ir::is_complex(type.element)),
               "it draws floats, or uniform integers");
  if (!ir::is_float(type.element)) {
    Term lowest = first.convert(U64);
    return {(lowest + draw(0).apply(ir::Opcode::Rem, second.convert(U64) - lowest))
                .convert(type.element)};
  }
  ir::ElementType wide = type.element == F64 ? F64 : F32;
  Term u = fraction(draw(0), wide), x = first.convert(wide), y = second.convert(wide);
  if (is_uniform) {
    Term drawn = (x + (y - x) * u).convert(type.element);
    return {(drawn < second).select(drawn, first)};  // It may have been rounded up.
  }
  // Box and Muller's method.
  Term angle = fraction(draw(1), wide) * (2 * std::numbers::pi);
  return {(x + y * sqrt(-2 * log(1 - u)) * angle.apply(ir::Opcode::Cos)).convert(type.element)};
}

// An op of HLO. The magnitude is rounded up if the random bits, read as a fraction, are below its
// fractional part.
Values stochastic_convert(Site& site) {
  Term x(site.b, site.operand(0)), bits(site.b, site.operand(1));
  ir::ElementType to = site.result_type().element;
  site.require(ir::is_float(x.element()) && ir::is_unsigned(bits.element()),
               "it takes floats and unsigned integers");
  if (!ir::is_integer(to)) site.unsupported("a result that is not of integers");
  x = x.convert(F64);
  Term whole = abs(x).apply(ir::Opcode::Floor);
  Term threshold = (abs(x) - whole) * std::exp2(ir::bit_width(bits.element()));
  Term rounded = (bits < threshold.convert(bits.element())).select(whole + 1, whole);
  return {copy_sign(rounded, x).convert(to)};
}

constexpr NamedRule kRules[] = {
    {"hlo.stochastic_convert", stochastic_convert},
    {"rng", rng},
    {"rng_bit_generator", rng_bit_generator},
};

}  // namespace

Rules random_rules() { return kRules; }

}  // namespace kermes::import
