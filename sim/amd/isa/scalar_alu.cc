// The scalar ALU, on integers. A bool parameter is SCC, and a source that the text lacks is the
// destination.
#include <algorithm>
#include <unordered_map>

#include "isa/instruction.h"
#include "isa/operation.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

struct ScalarOp {
  U64 (*apply)(U64 a, U64 b, U32& scc);
  Format result;
  std::array<Format, 2> sources;
  bool saves_exec = false;  // the second source and the result are EXEC, whose old value is kept
};

template <typename F, typename Result, typename A, typename B = bool, typename... Scc>
ScalarOp describe() {
  const auto apply = [](U64 a, U64 b, U32& scc) -> U64 {
    const auto call = [&] {
      if constexpr (std::is_invocable_v<F, A>) {
        return F{}(a);
      } else if constexpr (std::is_same_v<B, bool>) {
        return F{}(a, scc);
      } else {
        return F{}(a, b, static_cast<Scc>(scc)...);
      }
    };
    if constexpr (std::is_same_v<Result, bool>) {
      return scc = call();
    } else if constexpr (kHasFlag<Result>) {
      const Result result = call();
      scc = result.flag;
      return result.value;
    } else {
      return call();
    }
  };
  return {apply, kFormatOf<Result>, {kFormatOf<A>, kFormatOf<B>}};
}

template <typename F, typename Result, typename... Sources>
ScalarOp describe(Result (F::*)(Sources...) const) {
  return describe<F, Result, Sources...>();
}

class ScalarOps {
 public:
  ScalarOps();

  const ScalarOp* find(const std::string& name) const {
    const auto found = ops_.find(name);
    return found == ops_.end() ? nullptr : &found->second;
  }

 private:
  // Defines s_<name><suffix_> for each of the space-separated names.
  template <typename F>
  void add(std::string_view names, F) {
    insert(names, describe(&F::operator()));
  }

  template <typename F>
  void add_logic(std::string_view names, F) {
    ScalarOp op = describe(&F::operator());
    insert(names, op);
    op.saves_exec = true;
    for (std::string_view name : split(names, " ")) insert(std::string(name) + "_saveexec", op);
  }

  void insert(std::string_view names, const ScalarOp& op) {
    for (std::string_view name : split(names, " ")) ops_["s_" + std::string(name) + suffix_] = op;
  }

  template <typename T>
  void add_bitwise(const char* suffix);
  template <typename T, typename Immediate>
  void add_ordered(const char* suffix);
  void add_arithmetic();

  std::unordered_map<std::string, ScalarOp> ops_;
  std::string suffix_;
};

template <typename T>
Flagged<T> nonzero(T value) {
  return {value, value != 0};
}

Flagged<U32> with_carry(U64 wide) { return {static_cast<U32>(wide), wide >> 32 != 0}; }

Flagged<I32> with_overflow(I64 wide) {
  return {static_cast<I32>(wide), wide != static_cast<I32>(wide)};
}

template <typename T>
void ScalarOps::add_bitwise(const char* suffix) {
  static constexpr U32 kBits = 8 * sizeof(T);
  suffix_ = suffix;
  add("mov", [](T a) { return a; });
  add("cselect cmov", [](T a, T b, bool scc) { return scc ? a : b; });
  add("not", [](T a) { return nonzero(~a); });
  add_logic("and", [](T a, T b) { return nonzero(a & b); });
  add_logic("or", [](T a, T b) { return nonzero(a | b); });
  add_logic("xor", [](T a, T b) { return nonzero(a ^ b); });
  add_logic("nand", [](T a, T b) { return nonzero(~(a & b)); });
  add_logic("nor", [](T a, T b) { return nonzero(~(a | b)); });
  add_logic("xnor", [](T a, T b) { return nonzero(~(a ^ b)); });
  add_logic("andn2 and_not1", [](T a, T b) { return nonzero(a & ~b); });
  add_logic("orn2 or_not1", [](T a, T b) { return nonzero(a | ~b); });
  add_logic("andn1 and_not0", [](T a, T b) { return nonzero(~a & b); });
  add_logic("orn1 or_not0", [](T a, T b) { return nonzero(~a | b); });
  add("lshl", [](T a, U32 b) { return nonzero(a << b % kBits); });
  add("lshr", [](T a, U32 b) { return nonzero(a >> b % kBits); });
  add("bfm", [](U32 a, U32 b) { return ((T{1} << a % kBits) - 1) << b % kBits; });
  add("brev", [](T a) { return reverse_bits(a); });
  add("bcnt0_i32", [](T a) { return nonzero(std::popcount(~a)); });
  add("bcnt1_i32", [](T a) { return nonzero(std::popcount(a)); });
  add("ff0_i32", [](T a) { return trailing_zeros(~a); });
  add("ff1_i32 ctz_i32", [](T a) { return trailing_zeros(a); });
  add("flbit_i32", [](T a) { return leading_zeros(a); });
  add("bitset0", [](U32 bit, T old) { return old & ~(T{1} << bit % kBits); });
  add("bitset1", [](U32 bit, T old) { return old | T{1} << bit % kBits; });
  add("bitcmp0", [](T a, U32 bit) { return (a >> bit % kBits & 1) == 0; });
  add("bitcmp1", [](T a, U32 bit) { return (a >> bit % kBits & 1) == 1; });
}

template <typename T, typename Immediate>
void ScalarOps::add_ordered(const char* suffix) {
  suffix_ = suffix;
  add("min", [](T a, T b) { return Flagged<T>{std::min(a, b), a < b}; });
  add("max", [](T a, T b) { return Flagged<T>{std::max(a, b), a >= b}; });
  add("cmp_eq", [](T a, T b) { return a == b; });
  add("cmp_lg", [](T a, T b) { return a != b; });
  add("cmp_lt", [](T a, T b) { return a < b; });
  add("cmp_le", [](T a, T b) { return a <= b; });
  add("cmp_gt", [](T a, T b) { return a > b; });
  add("cmp_ge", [](T a, T b) { return a >= b; });
  add("cmpk_eq", [](T a, Immediate b) { return a == b; });
  add("cmpk_lg", [](T a, Immediate b) { return a != b; });
  add("cmpk_lt", [](T a, Immediate b) { return a < b; });
  add("cmpk_le", [](T a, Immediate b) { return a <= b; });
  add("cmpk_gt", [](T a, Immediate b) { return a > b; });
  add("cmpk_ge", [](T a, Immediate b) { return a >= b; });
}

void ScalarOps::add_arithmetic() {
  suffix_ = "";
  add("add_u32 add_co_u32", [](U32 a, U32 b) { return add_with_carry(a, b, false); });
  add("addc_u32 add_co_ci_u32", [](U32 a, U32 b, bool scc) { return add_with_carry(a, b, scc); });
  add("sub_u32 sub_co_u32", [](U32 a, U32 b) { return subtract_with_borrow(a, b, false); });
  add("subb_u32 sub_co_ci_u32",
      [](U32 a, U32 b, bool scc) { return subtract_with_borrow(a, b, scc); });
  add("add_i32 add_co_i32", [](I32 a, I32 b) { return with_overflow(I64{a} + b); });
  add("sub_i32 sub_co_i32", [](I32 a, I32 b) { return with_overflow(I64{a} - b); });
  add("add_nc_u64", [](U64 a, U64 b) { return a + b; });
  add("sub_nc_u64", [](U64 a, U64 b) { return a - b; });
  add("mul_u64", [](U64 a, U64 b) { return a * b; });
  add("mul_i32", [](U32 a, U32 b) { return a * b; });
  add("mul_hi_u32", [](U32 a, U32 b) -> U32 { return U64{a} * b >> 32; });
  add("mul_hi_i32", [](I32 a, I32 b) -> I32 { return I64{a} * b >> 32; });
  add("abs_i32", [](I32 a) { return nonzero<U32>(std::abs(I64{a})); });
  add("absdiff_i32", [](U32 a, U32 b) { return nonzero(I32(a - b) < 0 ? b - a : a - b); });
  add("lshl1_add_u32", [](U32 a, U32 b) { return with_carry((U64{a} << 1) + b); });
  add("lshl2_add_u32", [](U32 a, U32 b) { return with_carry((U64{a} << 2) + b); });
  add("lshl3_add_u32", [](U32 a, U32 b) { return with_carry((U64{a} << 3) + b); });
  add("lshl4_add_u32", [](U32 a, U32 b) { return with_carry((U64{a} << 4) + b); });
  add("movk_i32 sext_i32_i16", [](I16 a) -> I32 { return a; });
  add("sext_i32_i8", [](I32 a) { return bit_field(a, 0, 8); });
  add("cmovk_i32", [](I16 a, I32 old, bool scc) { return scc ? a : old; });
  add("addk_i32 addk_co_i32", [](I16 a, I32 old) { return with_overflow(I64{old} + a); });
  add("mulk_i32", [](I16 a, U32 old) { return old * a; });
  add("ashr_i32", [](I32 a, U32 b) { return nonzero(a >> b % 32); });
  add("ashr_i64", [](I64 a, U32 b) { return nonzero(a >> b % 64); });
  add("bfe_u32", [](U32 a, U32 b) { return nonzero(bit_field(a, b, b >> 16 & 127)); });
  add("bfe_i32", [](I32 a, U32 b) { return nonzero(bit_field(a, b, b >> 16 & 127)); });
  add("bfe_u64", [](U64 a, U32 b) { return nonzero(bit_field(a, b, b >> 16 & 127)); });
  add("bfe_i64", [](I64 a, U32 b) { return nonzero(bit_field(a, b, b >> 16 & 127)); });
  add("clz_i32_u32", [](U32 a) { return leading_zeros(a); });
  add("clz_i32_u64", [](U64 a) { return leading_zeros(a); });
  add("cls_i32 flbit_i32", [](I32 a) { return leading_sign_bits(a); });
  add("cls_i32_i64 flbit_i32_i64", [](I64 a) { return leading_sign_bits(a); });
  add("cmp_eq_u64", [](U64 a, U64 b) { return a == b; });
  add("cmp_lg_u64", [](U64 a, U64 b) { return a != b; });
  add("pack_ll_b32_b16", [](U32 a, U32 b) { return (a & 0xffff) | b << 16; });
  add("pack_lh_b32_b16", [](U32 a, U32 b) { return (a & 0xffff) | (b & 0xffff0000); });
  add("pack_hl_b32_b16", [](U32 a, U32 b) { return a >> 16 | b << 16; });
  add("pack_hh_b32_b16", [](U32 a, U32 b) { return a >> 16 | (b & 0xffff0000); });
}

ScalarOps::ScalarOps() {
  add_bitwise<U32>("_b32");
  add_bitwise<U64>("_b64");
  add_ordered<U32, U16>("_u32");
  add_ordered<I32, I16>("_i32");
  add_arithmetic();
}

void write(Wave& wave, uint32_t index, bool wide, U64 value) {
  wave.sgpr[index] = value;
  if (wide) wave.sgpr[index + 1] = value >> 32;
}

// s_movrels and s_movreld, whose source or destination is counted on by M0.
InstructionPtr decode_relative_move(const Assembly& assembly) {
  const bool relative_source = assembly.has_word("movrels");
  const bool wide = assembly.has_word("b64");
  const ScalarSource source(assembly.operand(1), wide ? Format::U64 : Format::I32);
  const uint32_t from = assembly.operand(1).index;
  const uint32_t to = assembly.operand(0).index;
  return make_instruction(assembly, [=](Wave& wave) {
    // Out of range, a read gives s0 and a write is lost.
    const U64 moved = U64{relative_source ? from : to} + wave.sgpr[kM0];
    if (relative_source) {
      write(wave, to, wide, wave.pair(moved < kVcc ? moved : 0));
    } else {
      write(wave, moved < kVcc ? moved : kNull, wide, source.read(wave));
    }
  });
}

}  // namespace

InstructionPtr decode_scalar_alu(const Assembly& assembly) {
  if (assembly.name.starts_with("s_movrel") && !assembly.has_word("movrelsd")) {
    return decode_relative_move(assembly);
  }
  static const ScalarOps& ops = *new ScalarOps;
  const ScalarOp* op = ops.find(assembly.name);
  if (op == nullptr) return nullptr;
  if (!assembly.modifiers.empty()) unsupported(assembly.modifiers[0].name);

  const size_t first = op->result == Format::None ? 0 : 1;
  const uint32_t result = first == 0 ? kNull : assembly.operand(0).index;
  const bool wide = is_64_bit(op->result);
  const ScalarSource a(assembly.operand(first), op->sources[0]);
  if (op->saves_exec) {
    return make_instruction(assembly, [=, apply = op->apply](Wave& wave) {
      const U64 exec = wave.pair(kExec);
      write(wave, kExec, wide, apply(a.read(wave), exec, wave.sgpr[kScc]));
      write(wave, result, wide, exec);
    });
  }
  const ScalarSource b(assembly.operand(first + 1 < assembly.operands.size() ? first + 1 : 0),
                       op->sources[1]);
  return make_instruction(assembly, [=, apply = op->apply](Wave& wave) {
    write(wave, result, wide, apply(a.read(wave), b.read(wave), wave.sgpr[kScc]));
  });
}

}  // namespace kermes::sim::isa
