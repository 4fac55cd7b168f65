// The matrix instructions. The interpreter finds the registers of each element; these tests go the
// other way, from a register to its element, with the formulas of AMD's calculator.
#include <cmath>
#include <random>

#include "isa/half.h"
#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

// An element's row in A or D or its column in B, and its other coordinate.
struct Place {
  int major;
  int minor;
};
using Locate = Place (*)(int lane, int item);

struct Type {
  int bits;
  uint64_t (*encode)(int value);
};

uint64_t f32_bits(int value) { return std::bit_cast<uint32_t>(static_cast<float>(value)); }

// For values with at most three significant bits.
template <int kFractionBits, int kBias>
uint64_t float8_bits(int value) {
  if (value == 0) return 0;
  return (value < 0) << 7 |
         ((f32_bits(std::abs(value)) >> (23 - kFractionBits)) - ((127 - kBias) << kFractionBits));
}

constexpr Type kF64 = {64, [](int x) { return std::bit_cast<uint64_t>(static_cast<double>(x)); }};
constexpr Type kF32 = {32, f32_bits};
constexpr Type kF16 = {16, [](int x) -> uint64_t { return Half(static_cast<float>(x)).bits; }};
constexpr Type kBf16 = {16, [](int x) { return f32_bits(x) >> 16; }};
constexpr Type kI32 = {32, [](int x) -> uint64_t { return static_cast<uint32_t>(x); }};
constexpr Type kI8 = {8, [](int x) -> uint64_t { return x & 0xff; }};
constexpr Type kI4 = {4, [](int x) -> uint64_t { return x & 0xf; }};
constexpr Type kFp8 = {8, float8_bits<3, 7>};
constexpr Type kBf8 = {8, float8_bits<2, 15>};
constexpr Type kFp8OfGfx942 = {8, float8_bits<3, 8>};
constexpr Type kBf8OfGfx942 = {8, float8_bits<2, 16>};
constexpr Type kF16InHighHalf = {32, [](int x) { return kF16.encode(x) << 16 | 0x1234; }};

template <int kSide, int kRun>
Place in_runs(int lane, int item) {
  return {lane % kSide, lane / kSide * kRun + item};
}
Place repeated(int lane, int item) { return {lane % 16, item}; }
Place rdna4_halves(int lane, int item) {
  return {lane % 16, item / 4 * 8 + lane / 16 * 4 + item % 4};
}

template <int kRows>
Place rows_across_lanes(int lane, int item) {
  return {item * kRows + lane / 16, lane % 16};
}
template <int kRows>
Place rows_in_lane(int lane, int item) {
  return {lane / 16 * kRows + item, lane % 16};
}
Place cdna_32(int lane, int item) { return {item / 4 * 8 + lane / 32 * 4 + item % 4, lane % 32}; }
Place rdna4_wave64(int lane, int item) {
  return {lane / 16 % 2 * 8 + lane / 32 * 4 + item, lane % 16};
}

struct Case {
  const char* card;
  const char* name;
  Type a, b, result;
  int side, depth;
  Locate input, output;
  const char* modifiers = "";
  int product_sign = 1;
  int sum_sign = 1;
};

constexpr Case kCases[] = {
    {"gfx1100", "wmma_f32_16x16x16_f16", kF16, kF16, kF32, 16, 16, repeated, rows_across_lanes<2>},
    {"gfx1100", "wmma_f32_16x16x16_bf16", kBf16, kBf16, kF32, 16, 16, repeated,
     rows_across_lanes<2>, "neg_lo:[0,1,1] neg_hi:[0,1,0]", -1, -1},
    {"gfx1100", "wmma_f16_16x16x16_f16", kF16, kF16, kF16InHighHalf, 16, 16, repeated,
     rows_across_lanes<2>, "op_sel:[0,0,1]"},
    {"gfx1100", "wmma_i32_16x16x16_iu8", kI8, kI8, kI32, 16, 16, repeated, rows_across_lanes<2>,
     "neg_lo:[1,1,0]"},
    {"gfx1100_wave64", "wmma_i32_16x16x16_iu4", kI4, kI4, kI32, 16, 16, repeated,
     rows_across_lanes<4>, "neg_lo:[1,1,0]"},
    {"gfx942", "mfma_f32_16x16x16_f16", kF16, kF16, kF32, 16, 16, in_runs<16, 4>, rows_in_lane<4>},
    {"gfx942", "mfma_f32_32x32x8_bf16", kBf16, kBf16, kF32, 32, 8, in_runs<32, 4>, cdna_32},
    {"gfx942", "mfma_f32_32x32x2_f32", kF32, kF32, kF32, 32, 2, in_runs<32, 1>, cdna_32},
    {"gfx942", "mfma_f32_16x16x8_xf32", kF32, kF32, kF32, 16, 8, in_runs<16, 2>, rows_in_lane<4>},
    {"gfx942", "mfma_f32_32x32x4_xf32", kF32, kF32, kF32, 32, 4, in_runs<32, 2>, cdna_32},
    {"gfx942", "mfma_i32_16x16x32_i8", kI8, kI8, kI32, 16, 32, in_runs<16, 8>, rows_in_lane<4>},
    {"gfx942", "mfma_f32_32x32x16_fp8_bf8", kFp8OfGfx942, kBf8OfGfx942, kF32, 32, 16,
     in_runs<32, 8>, cdna_32},
    {"gfx942", "mfma_f64_16x16x4_f64", kF64, kF64, kF64, 16, 4, in_runs<16, 1>,
     rows_across_lanes<4>, "neg:[1,0,1]", -1, -1},
    {"gfx908", "mfma_f32_16x16x8bf16", kBf16, kBf16, kF32, 16, 8, in_runs<16, 2>, rows_in_lane<4>},
    {"gfx908", "mfma_i32_32x32x8i8", kI8, kI8, kI32, 32, 8, in_runs<32, 4>, cdna_32},
    {"gfx90a", "mfma_f32_16x16x16bf16_1k", kBf16, kBf16, kF32, 16, 16, in_runs<16, 4>,
     rows_in_lane<4>},
    {"gfx950", "mfma_f32_32x32x16_f16", kF16, kF16, kF32, 32, 16, in_runs<32, 8>, cdna_32},
    {"gfx950", "mfma_i32_16x16x64_i8", kI8, kI8, kI32, 16, 64, in_runs<16, 16>, rows_in_lane<4>},
    {"gfx950", "mfma_f32_16x16x128_f8f6f4", kFp8, kBf8, kF32, 16, 128, in_runs<16, 32>,
     rows_in_lane<4>, "blgp:1"},
    {"gfx1201", "wmma_f32_16x16x16_bf16", kBf16, kBf16, kF32, 16, 16, rdna4_halves,
     rows_in_lane<8>},
    {"gfx1201", "wmma_f16_16x16x16_f16", kF16, kF16, kF16, 16, 16, rdna4_halves, rows_in_lane<8>},
    {"gfx1201", "wmma_f32_16x16x16_bf8_fp8", kBf8, kFp8, kF32, 16, 16, in_runs<16, 8>,
     rows_in_lane<8>},
    {"gfx1201", "wmma_i32_16x16x32_iu4", kI4, kI4, kI32, 16, 32, in_runs<16, 16>, rows_in_lane<8>,
     "neg_lo:[1,1,0]"},
    {"gfx1201_wave64", "wmma_f32_16x16x16_f16", kF16, kF16, kF32, 16, 16, in_runs<16, 4>,
     rdna4_wave64},
};

using Words = std::vector<uint32_t>;

// Appends the registers that hold a matrix, each with all its lanes, and returns their number.
int pack(Words& words, int lanes, Type type, int items, Locate locate, auto value) {
  const size_t first = words.size();
  const int registers = items * type.bits / 32;
  words.resize(first + registers * lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    for (int item = 0; item < items; ++item) {
      const uint64_t bits = type.encode(value(locate(lane, item)));
      const size_t at = first + item * type.bits / 32 * lanes + lane;
      words[at] |= bits << item * type.bits % 32;
      if (type.bits == 64) words[at + lanes] = bits >> 32;
    }
  }
  return registers;
}

std::string range(char file, int first, int count) {
  return file + ("[" + std::to_string(first) + ":" + std::to_string(first + count - 1) + "]");
}

// Loads A, B and C from consecutive rows of words, and stores D in the place of the first rows.
std::string kernel(const Card& card, const Case& test, int inputs, int results) {
  std::string code =
      "s_load_dwordx2 s[2:3], s[0:1], 0\n v_lshlrev_b32 v0, 2, v0\n v_mov_b32 v1, v0\n s_waitcnt "
      "0\n";
  const std::string step = std::to_string(4 * card.wave_size());
  for (int i = 0; i < 2 * inputs + results; ++i) {
    code += fill_in("global_load_dword v$i, v0, s[2:3]\n v_add_u32 v0, $step, v0\n s_waitcnt 0\n",
                    {{"i", std::to_string(4 + i)}, {"step", step}});
  }
  const auto each_result = [&](const std::string& text) {
    for (int i = 0; i < results; ++i) {
      code += fill_in(
          text,
          {{"a", std::to_string(i)}, {"v", std::to_string(4 + 2 * inputs + i)}, {"step", step}});
    }
  };
  const std::string sums =
      card.is_rdna() ? range('v', 4 + 2 * inputs, results) : range('a', 0, results);
  if (!card.is_rdna()) each_result("v_accvgpr_write_b32 a$a, v$v\n");
  code += std::string("v_") + test.name + " " + sums + ", " + range('v', 4, inputs) + ", " +
          range('v', 4 + inputs, inputs) + ", " + sums + " " + test.modifiers + "\n";
  if (!card.is_rdna()) each_result("v_accvgpr_read_b32 v$v, a$a\n");
  each_result("global_store_dword v1, v$v, s[2:3]\n v_add_u32 v1, $step, v1\n");
  return code;
}

void expect_product(const std::string& target, const Case& test) {
  SCOPED_TRACE(target + " " + test.name);
  Card card(target);
  const int lanes = card.wave_size();
  std::mt19937 random(test.depth);
  int a[32][128], b[32][128], c[32][128];
  for (auto* matrix : {a, b, c}) {
    for (int i = 0; i < 32 * 128; ++i)
      matrix[i / 128][i % 128] = static_cast<int>(random() % 15) - 7;
  }
  const int items = test.input == repeated ? test.depth : test.side * test.depth / lanes;
  const int sums = test.side * test.side / lanes;
  Words words, expected;
  const int inputs = pack(words, lanes, test.a, items, test.input,
                          [&](Place at) { return a[at.major][at.minor]; });
  pack(words, lanes, test.b, items, test.input, [&](Place at) { return b[at.major][at.minor]; });
  // C is odd, so that no zero is negated.
  const int results = pack(words, lanes, test.result, sums, test.output,
                           [&](Place at) { return c[at.major][at.minor] | 1; });
  pack(expected, lanes, test.result, sums, test.output, [&](Place at) {
    int sum = test.sum_sign * (c[at.major][at.minor] | 1);
    for (int k = 0; k < test.depth; ++k) sum += test.product_sign * a[at.major][k] * b[at.minor][k];
    return sum;
  });
  card.assemble(kernel(card, test, inputs, results));
  const std::span memory = card.upload(words);
  ASSERT_TRUE(card.runs("k", {card.wave_size(), card.wave_size()}, {memory.data()}));
  EXPECT_EQ(Words(memory.begin(), memory.begin() + expected.size()), expected);
  EXPECT_EQ(card.counters.matrix_instructions, 1);
}

TEST(Matrix, EachElementIsWhereTheCalculatorSays) {
  for (const Case& test : kCases) expect_product(test.card, test);
}

// What v4 holds after `body`, in the first lane.
uint32_t value_of(const std::string& target, const std::string& body) {
  Card card(target);
  card.assemble(body + R"(
    s_load_dwordx2 s[2:3], s[0:1], 0
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt 0
    global_store_dword v0, v4, s[2:3])");
  const std::span out = card.upload(Words(64));
  EXPECT_TRUE(card.runs("k", {card.wave_size(), card.wave_size()}, {out.data()}));
  return out[0];
}

TEST(Matrix, OnlyGfx90aFlushesHalves) {
  const std::string body = R"(
    v_mov_b32 v2, 1
    v_mov_b32 v3, 0
    v_mfma_f32_16x16x16f16 v[4:7], v[2:3], v[2:3], 0)";
  EXPECT_EQ(value_of("gfx90a", body), 0);
  EXPECT_EQ(value_of("gfx942", body), std::bit_cast<uint32_t>(4 * 0x1p-48F));
}

TEST(Matrix, Xf32KeepsTenBitsOfEachInputsFraction) {
  EXPECT_EQ(value_of("gfx942", R"(
    v_mov_b32 v2, 0x3f803fff
    v_mov_b32 v3, 0
    v_mfma_f32_16x16x8_xf32 v[4:7], v[2:3], v[2:3], 0)"),
            std::bit_cast<uint32_t>(4 * (1 + 0x1p-10F) * (1 + 0x1p-10F)));
}

TEST(Matrix, BytesAreUnsignedUnlessMarked) {
  EXPECT_EQ(value_of("gfx1201", R"(
    v_mov_b32 v2, -1
    v_mov_b32 v3, -1
    v_wmma_i32_16x16x16_iu8 v[4:11], v[2:3], v[2:3], 3 neg_lo:[0,1,0])"),
            3 - 16 * 255);
}

TEST(Matrix, Float8IsOcpsOnGfx12) {
  const std::string large = "v_mov_b32 v2, 448.0\n v_mov_b32 v3, -1.0e9\n v_mov_b32 v4, 0\n";
  EXPECT_EQ(value_of("gfx1201", large + "v_cvt_pk_fp8_f32 v4.l, v2, v3"), 0xff7e);
  EXPECT_EQ(value_of("gfx1201", large + "v_cvt_pk_bf8_f32 v4.h, v2, v3"), 0xfc5f0000);
  const std::string bytes = "v_mov_b32 v2, 0x7e000038\n v_mov_b32 v3, 0x3c0000c0\n";
  EXPECT_EQ(value_of("gfx1201", bytes + "v_cvt_f32_fp8 v4, v2 byte_sel:3"), f32_bits(448));
  EXPECT_EQ(value_of("gfx1201", bytes + "v_dot4_f32_fp8_bf8 v4, v2, v3, 1.0"),
            f32_bits(448 - 2 + 1));
}

// What stops one wave that runs `body`.
std::string fault_of(const std::string& target, const std::string& body) {
  Card card(target);
  card.assemble(body);
  const auto fault = card.run(card.prepare("k", {card.wave_size(), card.wave_size()}, {}));
  return fault ? fault->message : "";
}

TEST(Matrix, MisuseStopsTheKernel) {
  const std::string wmma = "v_wmma_f32_16x16x16_f16 v[24:31], v[8:15], v[16:23], 0\n";
  const std::string mfma = "v_mfma_f32_16x16x4_f32 a[0:3], v2, v3, 0";
  const auto expect = [](const std::string& message, const char* part) {
    EXPECT_NE(message.find(part), std::string::npos) << message;
  };
  EXPECT_EQ(fault_of("gfx1100", wmma), "");
  expect(fault_of("gfx1100", "v_writelane_b32 v23, 0, 21\n" + wmma),
         "lanes 5 and 21 of v23 differ");
  expect(fault_of("gfx1100", "s_mov_b32 exec_lo, 15\n" + wmma), "EXEC is 0xf");
  expect(fault_of("gfx1100", "ds_swizzle_b32 v15, v0\n" + wmma), "v15 is used before");
  expect(fault_of("gfx942", "s_mov_b32 exec_hi, 0\n" + mfma), "EXEC is 0xffffffff");
  expect(fault_of("gfx942", mfma + " blgp:1"), "does not know blgp");
}

}  // namespace
}  // namespace kermes::sim::isa
