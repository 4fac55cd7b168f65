// The vector ALU's operations on integers and bits.
#include <algorithm>
#include <limits>

#include "isa/vector_ops.h"

namespace kermes::sim::isa {
namespace {

constexpr std::string_view kPredicates = "f lt eq le gt ne ge t";

template <typename T>
T saturate(I64 value) {
  return std::clamp<I64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

template <typename Byte>
U16 shift_and_pack(I32 low, I32 high, U32 shift) {
  return uint8_t(saturate<Byte>(low >> shift % 32)) | saturate<Byte>(high >> shift % 32) << 8;
}

U32 u24(U32 value) { return value & 0xffffff; }
I64 i24(I32 value) { return bit_field(value, 0, 24); }

U32 low_bits(U32 count) { return (1U << count % 32) - 1; }

// For each bit, the entry of the truth table that those of a, b and c select.
U32 look_up(U32 table, U32 a, U32 b, U32 c) {
  U32 result = 0;
#pragma GCC unroll 8
  for (U32 i = 0; i < 8; ++i) {
    result |= -(table >> i & 1) & (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  }
  return result;
}

U32 permute_bytes(U32 high, U32 low, U32 selectors) {
  U32 result = 0;
#pragma GCC unroll 4
  for (U32 shift = 0; shift < 32; shift += 8) {
    const U32 selector = selectors >> shift & 0xff;
    const U32 byte = (selector & 4 ? high : low) >> 8 * (selector & 3);
    const U32 sign = -((selector & 2 ? high : low) >> (15 + 16 * (selector & 1)) & 1);
    const U32 fixed = selector == 12 ? 0 : 0xff;
    result |= ((selector < 8 ? byte : selector < 12 ? sign : fixed) & 0xff) << shift;
  }
  return result;
}

template <typename T>
void add_ordered(VectorOps& ops, std::string_view type) {
  using std::max, std::min;
  ops.set_type(type);
  ops.add_compares<T>(kPredicates);
  ops.add("min_*", [](T a, T b) { return min(a, b); });
  ops.add("max_*", [](T a, T b) { return max(a, b); });
  ops.add("min3_*", [](T a, T b, T c) { return min(min(a, b), c); });
  ops.add("max3_*", [](T a, T b, T c) { return max(max(a, b), c); });
  ops.add("med3_*", [](T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); });
  ops.add("minmax_*", [](T a, T b, T c) { return max(min(a, b), c); });
  ops.add("maxmin_*", [](T a, T b, T c) { return min(max(a, b), c); });
  ops.add("add_*+clamp add_nc_*+clamp", [](T a, T b) { return saturate<T>(I64{a} + b); });
  ops.add("sub_*+clamp sub_nc_*+clamp", [](T a, T b) { return saturate<T>(I64{a} - b); });
  ops.add("subrev_*+clamp subrev_nc_*+clamp", [](T a, T b) { return saturate<T>(I64{b} - a); });
}

// What 16 and 32 bits have in common. `*` is the width.
template <typename T>
void add_wrapping(VectorOps& ops, std::string_view width) {
  using Signed = std::make_signed_t<T>;
  static constexpr U32 kBits = 8 * sizeof(T);
  ops.set_type(width);
  ops.add("mov_b*", [](T a) { return a; });
  ops.add("cndmask_b*", [](T a, T b, bool second) { return blend(second, b, a); });
  ops.add("not_b*", [](T a) -> T { return ~a; });
  ops.add("and_b*", [](T a, T b) -> T { return a & b; });
  ops.add("or_b*", [](T a, T b) -> T { return a | b; });
  ops.add("xor_b*", [](T a, T b) -> T { return a ^ b; });
  ops.add("bitop3_b*",
          [](T a, T b, T c, Variant table) -> T { return look_up(table.value, a, b, c); });
  ops.add("add_u* add_nc_u* add_i* add_nc_i*", [](T a, T b) -> T { return a + b; });
  ops.add("sub_u* sub_nc_u* sub_i* sub_nc_i*", [](T a, T b) -> T { return a - b; });
  ops.add("subrev_u* subrev_nc_u*", [](T a, T b) -> T { return b - a; });
  ops.add("mul_lo_u*", [](T a, T b) -> T { return U32{a} * b; });
  ops.add("lshlrev_b*", [](T n, T a) -> T { return U32{a} << n % kBits; });
  ops.add("lshrrev_b*", [](T n, T a) -> T { return a >> n % kBits; });
  ops.add("ashrrev_i*", [](T n, Signed a) -> T { return a >> n % kBits; });
}

void add_carries(VectorOps& ops) {
  ops.add("add_co_u32", [](U32 a, U32 b) { return add_with_carry(a, b, false); });
  ops.add("sub_co_u32", [](U32 a, U32 b) { return subtract_with_borrow(a, b, false); });
  ops.add("subrev_co_u32", [](U32 a, U32 b) { return subtract_with_borrow(b, a, false); });
  ops.add("addc_co_u32 add_co_ci_u32",
          [](U32 a, U32 b, bool c) { return add_with_carry(a, b, c); });
  ops.add("subb_co_u32 sub_co_ci_u32",
          [](U32 a, U32 b, bool c) { return subtract_with_borrow(a, b, c); });
  ops.add("subbrev_co_u32 subrev_co_ci_u32",
          [](U32 a, U32 b, bool c) { return subtract_with_borrow(b, a, c); });
}

void add_products(VectorOps& ops) {
  ops.add("mul_hi_u32", [](U32 a, U32 b) -> U32 { return U64{a} * b >> 32; });
  ops.add("mul_hi_i32", [](I32 a, I32 b) -> I32 { return I64{a} * b >> 32; });
  ops.add("mul_u32_u24", [](U32 a, U32 b) { return u24(a) * u24(b); });
  ops.add("mul_i32_i24", [](I32 a, I32 b) -> U32 { return i24(a) * i24(b); });
  ops.add("mul_hi_u32_u24", [](U32 a, U32 b) -> U32 { return U64{u24(a)} * u24(b) >> 32; });
  ops.add("mul_hi_i32_i24", [](I32 a, I32 b) -> U32 { return i24(a) * i24(b) >> 32; });
  ops.add("mad_u32_u24", [](U32 a, U32 b, U32 c) { return u24(a) * u24(b) + c; });
  ops.add("mad_i32_i24", [](I32 a, I32 b, U32 c) -> U32 { return i24(a) * i24(b) + c; });
  ops.add("mad_u16 mad_i16 mad_legacy_u16 mad_legacy_i16",
          [](U16 a, U16 b, U16 c) -> U16 { return U32{a} * b + c; });
  ops.add("mad_u32_u16", [](U16 a, U16 b, U32 c) { return U32{a} * b + c; });
  ops.add("mad_i32_i16", [](I16 a, I16 b, U32 c) { return a * b + c; });
  ops.add("mad_u64_u32 mad_co_u64_u32", [](U32 a, U32 b, U64 c) {
    const U64 sum = U64{a} * b + c;
    return Flagged<U64>{sum, sum < c};
  });
  // The flag is bit 64 of the exact sum.
  ops.add("mad_i64_i32 mad_co_i64_i32", [](I32 a, I32 b, I64 c) {
    const I64 product = I64{a} * b;
    const I64 sum = U64(product) + U64(c);
    return Flagged<I64>{sum, ((product & c) | ((product | c) & ~sum)) < 0};
  });
}

void add_bit_ops(VectorOps& ops) {
  ops.add("accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32 movrels_b32 movreld_b32",
          [](U32 a) { return a; });
  ops.add("xnor_b32", [](U32 a, U32 b) { return ~(a ^ b); });
  ops.add("add3_u32", [](U32 a, U32 b, U32 c) { return a + b + c; });
  ops.add("or3_b32", [](U32 a, U32 b, U32 c) { return a | b | c; });
  ops.add("xor3_b32", [](U32 a, U32 b, U32 c) { return a ^ b ^ c; });
  ops.add("and_or_b32", [](U32 a, U32 b, U32 c) { return (a & b) | c; });
  ops.add("xad_u32", [](U32 a, U32 b, U32 c) { return (a ^ b) + c; });
  ops.add("sad_u32", [](U32 a, U32 b, U32 c) { return (a > b ? a - b : b - a) + c; });
  ops.add("lshl_add_u32", [](U32 a, U32 n, U32 c) { return (a << n % 32) + c; });
  ops.add("lshl_or_b32", [](U32 a, U32 n, U32 c) { return a << n % 32 | c; });
  ops.add("add_lshl_u32", [](U32 a, U32 b, U32 n) { return (a + b) << n % 32; });
  ops.add("bfe_u32", [](U32 a, U32 at, U32 width) { return bit_field(a, at, width % 32); });
  ops.add("bfe_i32", [](I32 a, U32 at, U32 width) { return bit_field(a, at, width % 32); });
  ops.add("bfi_b32", [](U32 mask, U32 a, U32 b) { return (mask & a) | (~mask & b); });
  ops.add("bfm_b32", [](U32 width, U32 at) { return low_bits(width) << at % 32; });
  ops.add("bfrev_b32", [](U32 a) { return reverse_bits(a); });
  // Their last source is 16 bits wide on gfx11, and only its low bits count anywhere.
  ops.add("alignbit_b32",
          [](U32 a, U32 b, U16 n) { return a << 1 << (31 - n % 32) | b >> n % 32; });
  ops.add("alignbyte_b32",
          [](U32 a, U32 b, U16 n) { return a << 1 << (31 - n % 4 * 8) | b >> n % 4 * 8; });
  ops.add("perm_b32", [](U32 a, U32 b, U32 selectors) { return permute_bytes(a, b, selectors); });
  ops.add("bcnt_u32_b32", [](U32 a, U32 b) { return std::popcount(a) + b; });
  ops.add("ffbh_u32 clz_i32_u32", [](U32 a) { return leading_zeros(a); });
  ops.add("ffbl_b32 ctz_i32_b32", [](U32 a) { return trailing_zeros(a); });
  ops.add("ffbh_i32 cls_i32", [](I32 a) { return leading_sign_bits(a); });
  ops.add("mbcnt_lo_u32_b32", [](U32 a, U32 b, LaneNumber lane) {
    return std::popcount(lane.value < 32 ? a & low_bits(lane.value) : a) + b;
  });
  ops.add("mbcnt_hi_u32_b32", [](U32 a, U32 b, LaneNumber lane) {
    return std::popcount(lane.value < 32 ? 0 : a & low_bits(lane.value)) + b;
  });
}

void add_64_bit(VectorOps& ops) {
  ops.add("mov_b64", [](U64 a) { return a; });
  ops.add("lshlrev_b64", [](U32 n, U64 a) { return a << n % 64; });
  ops.add("lshrrev_b64", [](U32 n, U64 a) { return a >> n % 64; });
  ops.add("ashrrev_i64", [](U32 n, I64 a) { return a >> n % 64; });
  ops.add("lshl_add_u64", [](U64 a, U32 n, U64 c) { return (a << n % 8) + c; });
  ops.set_type("u64");
  ops.add_compares<U64>(kPredicates);
  ops.set_type("i64");
  ops.add_compares<I64>(kPredicates);
}

void add_resizing(VectorOps& ops) {
  ops.add("cvt_u32_u16", [](U16 a) -> U32 { return a; });
  ops.add("cvt_i32_i16", [](I16 a) -> I32 { return a; });
  ops.add("cvt_pk_u16_u32",
          [](U32 a, U32 b) { return saturate<U16>(a) | U32{saturate<U16>(b)} << 16; });
  ops.add("cvt_pk_i16_i32",
          [](I32 a, I32 b) { return U16(saturate<I16>(a)) | U32(saturate<I16>(b)) << 16; });
  ops.add("ashr_pk_u8_i32", [](I32 a, I32 b, U32 n) { return shift_and_pack<uint8_t>(a, b, n); });
  ops.add("ashr_pk_i8_i32", [](I32 a, I32 b, U32 n) { return shift_and_pack<int8_t>(a, b, n); });
  ops.add("sat_pk_u8_i16",
          [](I32 a) -> U16 { return saturate<uint8_t>(I16(a)) | saturate<uint8_t>(a >> 16) << 8; });
}

}  // namespace

void add_integer_ops(VectorOps& ops) {
  add_ordered<U16>(ops, "u16");
  add_ordered<I16>(ops, "i16");
  add_ordered<U32>(ops, "u32");
  add_ordered<I32>(ops, "i32");
  add_wrapping<U16>(ops, "16");
  add_wrapping<U32>(ops, "32");
  add_carries(ops);
  add_products(ops);
  add_bit_ops(ops);
  add_64_bit(ops);
  add_resizing(ops);
}

}  // namespace kermes::sim::isa
