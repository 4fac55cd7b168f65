// The dense matrix instructions: WMMA on RDNA and MFMA on CDNA.
//
// The manuals leave the order and the inner precision of a sum open. Here each result starts from
// C and takes one fused multiply-add for each k in turn, in f32 unless it is an f64 or an integer.
#include <algorithm>
#include <cstring>
#include <span>

#include "isa/float_math.h"
#include "isa/instruction.h"
#include "isa/matrix_layout.h"
#include "isa/small_floats.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

constexpr size_t kMostElements = 2048;  // in one operand
constexpr U32 kBeyondXf32 = 0x1fff;     // an f32's fraction after its first 10 bits

// One of A, B and C.
struct Matrix {
  Element element;
  Operand operand;
  const Float8* float8 = nullptr;
  bool is_signed = true;
  bool flushes = false;
  U32 clear = 0;  // abs and neg, on each register that holds a sign
  U32 flip = 0;
};

// Sets `out` to the lines of a matrix, one after the other, as T. The bits that `widen` gets have
// the element at their low end.
template <size_t kSide, typename T>
void gather(const Wave& wave, const Matrix& matrix, const std::vector<Line>& lines,
            T* __restrict out, auto widen) {
  const U32 keep = ~matrix.clear;
  const U32 flip = matrix.flip;
  for (const Line line : lines) {
    const Row* const row = &wave.vgpr[matrix.operand.index + line.bit / 32];
    const U32* const low = &row[0][line.lane];
    const U32* const top = &row[sizeof(T) / 8][line.lane];
    for (size_t i = 0; i < kSide; ++i) {
      const U32 word = (top[i] & keep) ^ flip;
      if constexpr (sizeof(T) == 8) {
        out[i] = widen(U64{word} << 32 | low[i]);
      } else {
        out[i] = widen(word >> line.bit % 32);
      }
    }
    out += kSide;
  }
}

// Calls `use` with the function from an element's bits to its value.
template <typename T>
void with_widening(const Matrix& matrix, auto use) {
  if constexpr (std::is_same_v<T, double>) {
    use([](U64 bits) { return from_bits<double>(bits); });
  } else if constexpr (std::is_same_v<T, U32>) {
    const U32 spare = 32 - width_of(matrix.element);
    const U32 mask = matrix.is_signed ? ~0U : ~0U >> spare;
    use([=](U32 bits) { return (static_cast<I32>(bits << spare) >> spare) & mask; });
  } else if (matrix.float8 != nullptr) {
    use([&](U32 bits) { return matrix.float8->widen(bits); });
  } else if (matrix.element == Element::F16) {
    use([](U32 bits) { return +from_bits<Half>(bits); });
  } else {
    use([shift = 32 - width_of(matrix.element)](U32 bits) {
      return from_bits<float>(bits << shift);
    });
  }
}

U64 constant_bits(const Matrix& matrix) {
  const Operand& operand = matrix.operand;
  if (matrix.element == Element::F64)
    return operand.constant(Format::F64) ^ U64 { matrix.flip } << 32;
  const bool is_bf16 = matrix.element == Element::Bf16 && operand.kind == Operand::kReal;
  const U32 bits = operand.constant(matrix.element == Element::F16 ? Format::F16 : Format::F32);
  return ((is_bf16 ? bits >> 16 : bits) & ~matrix.clear) ^ matrix.flip;
}

template <size_t kSide, typename T>
void load(const Wave& wave, const Matrix& matrix, const std::vector<Line>& lines, T* out) {
  const std::span values(out, lines.size() * kSide);
  with_widening<T>(matrix, [&](auto widen) {
    if (matrix.operand.is_constant()) {
      std::ranges::fill(values, widen(constant_bits(matrix)));
    } else {
      gather<kSide>(wave, matrix, lines, out, widen);
    }
  });
  if constexpr (std::is_same_v<T, float>) {
    if (!matrix.flushes) return;
    const float least = matrix.element == Element::F16 ? 0x1p-14F : 0x1p-126F;
    for (float& value : values)
      value = std::abs(value) < least ? std::copysign(0.0F, value) : value;
  }
}

template <size_t kSide, typename T>
void store(Wave& wave, uint32_t index, const MatrixLayout& layout, const T* __restrict values) {
  for (const Line line : layout.results) {
    Row* const row = &wave.vgpr[index + line.bit / 32];
    U32* const out = &row[0][line.lane];
    if constexpr (sizeof(T) == 8) {
      for (size_t i = 0; i < kSide; ++i) {
        out[i] = to_bits(values[i]);
        row[1][line.lane + i] = to_bits(values[i]) >> 32;
      }
    } else if (width_of(layout.result) == 32) {
      std::memcpy(out, values, kSide * sizeof(T));
    } else if constexpr (std::is_same_v<T, float>) {
      for (size_t i = 0; i < kSide; ++i) {
        const U32 half = layout.result == Element::F16 ? Half(values[i]).bits : to_bf16(values[i]);
        out[i] = (out[i] & 0xffff0000U >> line.bit % 32) | half << line.bit % 32;
      }
    }
    values += kSide;
  }
}

template <size_t kSide, typename T>
void multiply_add(const T* __restrict a, const T* __restrict b, T* __restrict sums, size_t depth) {
  for (size_t k = 0; k < depth; ++k, a += kSide, b += kSide) {
    for (size_t row = 0; row < kSide; ++row) {
      T* const out = sums + row * kSide;
#pragma GCC unroll 1  // whole, the loop would be unrolled before it could be vectorised
      for (size_t i = 0; i < kSide; ++i) {
        if constexpr (std::is_integral_v<T>) {
          out[i] += a[row] * b[i];
        } else {
          out[i] = std::fma(a[row], b[i], out[i]);
        }
      }
    }
  }
}

struct Product {
  MatrixLayout layout;
  std::array<Matrix, 3> sources;
  uint32_t result;
};

template <size_t kSide, typename T>
void compute(Wave& wave, const Product& product) {
  const MatrixLayout& layout = product.layout;
  alignas(64) T values[3][kMostElements];
  for (size_t i = 0; i < 3; ++i) {
    Matrix matrix = product.sources[i];
    matrix.flushes |= i < 2 && matrix.element == Element::F32 && wave.flushes_f32();
    load<kSide>(wave, matrix, i < 2 ? layout.inputs : layout.results, values[i]);
  }
  for (size_t block = 0; block < layout.blocks; ++block) {
    const size_t first = block * layout.depth * kSide;
    multiply_add<kSide>(values[0] + first, values[1] + first, values[2] + block * kSide * kSide,
                        layout.depth);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (product.sources[2].flushes) {
      for (float& sum : std::span(values[2], layout.results.size() * kSide)) sum = flush(sum);
    }
  }
  store<kSide>(wave, product.result, layout, values[2]);
}

template <size_t kSide, typename T>
[[gnu::flatten, gnu::target("avx2,fma")]] void compute_with_avx2(Wave& wave,
                                                                 const Product& product) {
  compute<kSide, T>(wave, product);
}

using Compute = void (*)(Wave&, const Product&);

template <typename T>
Compute compute_for(uint32_t side) {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (side == 16) return avx2 ? compute_with_avx2<16, T> : compute<16, T>;
  if (side == 32) return avx2 ? compute_with_avx2<32, T> : compute<32, T>;
  return compute<4, T>;
}

// Hardware ignores EXEC: it would read, and overwrite, the registers of lanes that are elsewhere.
void check_all_active(const Wave& wave) {
  if (wave.exec() == wave.all_lanes()) return;
  throw Stop{FaultKind::IllegalInstruction,
             "a matrix instruction works on every lane, but EXEC is " + hex(wave.exec())};
}

void check_repeated(const Wave& wave, const Operand& operand) {
  for (uint32_t index = operand.index; index < operand.index + operand.count; ++index) {
    const U32* const words = wave.vgpr[index].data();
    if (std::equal(words + 16, words + wave.lanes, words)) continue;
    const size_t lane = std::mismatch(words + 16, words + wave.lanes, words).first - words;
    throw Stop{FaultKind::IllegalInstruction,
               "lanes " + std::to_string(lane % 16) + " and " + std::to_string(lane) + " of v" +
                   std::to_string(index) +
                   " differ, but WMMA needs A and B repeated every 16 lanes"};
  }
}

void check_modifiers(const Assembly& assembly, const MatrixLayout& layout) {
  const bool is_wmma = assembly.has_word("wmma");
  const std::string_view known = assembly.has_word("f8f6f4")     ? "cbsz blgp"
                                 : !is_wmma                      ? "neg"
                                 : layout.result == Element::I32 ? "neg_lo"
                                 : layout.repeats_inputs && width_of(layout.result) == 16
                                     ? "neg_lo neg_hi op_sel"
                                     : "neg_lo neg_hi";
  for (const Modifier& modifier : assembly.modifiers) {
    if (!is_one_of(modifier.name, known))
      unsupported(modifier.name + " on this matrix instruction");
  }
}

// Source `i` of the three, with what the neg modifiers mean for its type.
Matrix read_source(const Assembly& assembly, const MatrixLayout& layout, size_t i) {
  Matrix matrix{std::array{layout.a, layout.b, layout.result}[i], assembly.operand(1 + i)};
  if (matrix.operand.kind != Operand::kVgpr && !matrix.operand.is_constant())
    unsupported("a matrix in scalar registers");
  const U32 low = (assembly.bits("neg_lo") | assembly.bits("neg")) >> i & 1;
  const U32 high = assembly.bits("neg_hi") >> i & 1;
  const U32 signs = width_of(matrix.element) == 16 ? 0x80008000 : 0x80000000;
  if (matrix.element == Element::Fp8 || matrix.element == Element::Bf8) {
    if (low | high) unsupported("neg on 8-bit floats");
    matrix.float8 = &Float8::of(*assembly.family, matrix.element == Element::Bf8);
  } else if (layout.result == Element::I32) {
    if (i == 2 && low) unsupported("neg on an integer matrix");
    matrix.is_signed = low || assembly.has_word("mfma");
  } else if (i == 2 || matrix.element == Element::F64) {
    matrix.clear = high * signs;
    matrix.flip = low * signs;
  } else {
    matrix.flip = low << 15 | high << 31;
  }
  // The manual says "round" in one place, and "truncated" with the instructions, as cards do.
  if (i < 2 && assembly.has_word("xf32")) matrix.clear = kBeyondXf32;
  matrix.flushes = assembly.family->flushes_matrix_halves && width_of(layout.a) == 16;
  return matrix;
}

}  // namespace

InstructionPtr decode_matrix(const Assembly& assembly) {
  if (!assembly.name.starts_with("v_wmma_") && !assembly.name.starts_with("v_mfma_"))
    return nullptr;
  if (assembly.has_word("scale")) unsupported("a scaled matrix product");
  Product product{.layout = MatrixLayout::of(assembly), .result = assembly.operand(0).index};
  const MatrixLayout& layout = product.layout;
  check_modifiers(assembly, layout);
  for (size_t i = 0; i < 3; ++i) product.sources[i] = read_source(assembly, layout, i);
  const Compute run = layout.result == Element::F64   ? compute_for<double>(layout.side)
                      : layout.result == Element::I32 ? compute_for<U32>(layout.side)
                                                      : compute_for<float>(layout.side);
  InstructionPtr instruction = make_instruction(assembly, [=](Wave& wave) {
    check_all_active(wave);
    if (product.layout.repeats_inputs) {
      check_repeated(wave, product.sources[0].operand);
      check_repeated(wave, product.sources[1].operand);
    }
    run(wave, product);
  });
  instruction->is_matrix = true;
  return instruction;
}

}  // namespace kermes::sim::isa
