// Instructions that move values between lanes, and the modifiers of operands.
#include <functional>

#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

class Lanes : public CardTest {
 protected:
  // Runs `body` on one wave with the lane's number in v0, 100 more in v1, and 7 in v2. Then v2
  // must hold what `expected` gives for the lane.
  void expect(const std::string& body, const std::function<uint32_t(uint32_t)>& expected) {
    SCOPED_TRACE(body);
    card_.assemble(R"(
      s_load_dwordx2 s[2:3], s[0:1], 0
      v_mad_u32_u24 v1, 10, 10, v0
      v_mov_b32 v2, 7
    )" + body + R"(
      s_mov_b64 exec, -1
      s_waitcnt lgkmcnt(0)
      v_lshlrev_b32 v0, 2, v0
      global_store_dword v0, v2, s[2:3])");
    const uint32_t lanes = card_.wave_size();
    const std::span out = card_.upload(std::vector<uint32_t>(lanes));
    ASSERT_TRUE(card_.runs("k", {lanes, lanes}, {out.data()}));
    for (uint32_t lane = 0; lane < lanes; ++lane)
      ASSERT_EQ(out[lane], expected(lane)) << "lane " << lane;
  }

  void expect(const std::string& body, uint32_t expected) {
    expect(body, [=](uint32_t) { return expected; });
  }
};

KERMES_TEST_ON(Lanes, "gfx1100", "gfx1100_wave64", "gfx942");

constexpr char kEvenLanes[] = "s_mov_b32 exec_lo, 0x55555555\n s_mov_b32 exec_hi, exec_lo\n";

TEST_P(Lanes, Dpp) {
  const std::string move = "v_mov_b32 v2, v1 ";
  expect(move + "quad_perm:[1,0,3,2]", [](int i) { return 100 + (i ^ 1); });
  expect(move + "row_shr:3", [](int i) { return i % 16 < 3 ? 7 : 97 + i; });
  expect(move + "row_shl:2 bound_ctrl:1", [](int i) { return i % 16 > 13 ? 0 : 102 + i; });
  expect(move + "row_ror:1", [](int i) { return i % 16 == 0 ? 115 + i : 99 + i; });
  expect(move + "row_mirror row_mask:2 bank_mask:1",
         [](int i) { return i / 4 == 4 ? 147 - i : 7; });
  expect(move + "row_half_mirror", [](int i) { return 100 + i / 8 * 8 + 7 - i % 8; });
  expect(kEvenLanes + move + "quad_perm:[2,0,1,0]", [](int i) { return i % 4 == 0 ? 102 + i : 7; });
  expect("v_mov_b32 v2, v1\n v_max_u32 v2, v2, v2 row_shl:1",
         [](int i) { return 100 + i + (i % 16 < 15); });
  if (card_.is_rdna()) {
    expect(move + "row_xmask:5", [](int i) { return 100 + (i ^ 5); });
    expect(move + "row_share:5", [](int i) { return 105 + i / 16 * 16; });
    expect(move + "dpp8:[7,6,5,4,3,2,1,0]", [](int i) { return 100 + (i ^ 7); });
    expect(kEvenLanes + move + "row_xmask:1 fi:1", [](int i) { return i % 2 ? 7 : 101 + i; });
  } else {
    expect(move + "row_bcast:15 row_mask:0xa", [](int i) { return i & 16 ? 99 + i / 16 * 16 : 7; });
    expect(move + "row_bcast:31 row_mask:0xc", [](int i) { return i < 32 ? 7 : 131; });
    expect(move + "wave_shr:1", [](int i) { return i == 0 ? 7 : 99 + i; });
    expect(move + "wave_rol:1", [](int i) { return 100 + (i + 1) % 64; });
  }
}

TEST_P(Lanes, Permutes) {
  const int reach = card_.is_rdna() ? 32 : 64;
  const auto rotated = [=](int by) {
    return [=](int i) { return 100 + i / reach * reach + (i + by + reach) % reach; };
  };
  const std::string address = "v_lshlrev_b32 v3, 2, v0\n";
  expect(address + "ds_bpermute_b32 v2, v3, v1 offset:12", rotated(3));
  expect(address + "ds_permute_b32 v2, v3, v1 offset:12", rotated(-3));
  expect(address + kEvenLanes + "ds_bpermute_b32 v2, v3, v1 offset:4",
         [](int i) { return i % 2 * 7; });
  expect("ds_swizzle_b32 v2, v1 offset:swizzle(SWAP,16)", [](int i) { return 100 + (i ^ 16); });
  expect("ds_swizzle_b32 v2, v1 offset:swizzle(BROADCAST,8,3)",
         [](int i) { return 103 + i / 8 * 8; });
  expect("ds_swizzle_b32 v2, v1 offset:swizzle(QUAD_PERM,3,2,1,0)",
         [](int i) { return 100 + (i ^ 3); });
  if (!card_.is_rdna()) return;
  const std::string reversed = "s_mov_b32 s4, 0x89abcdef\n s_mov_b32 s5, 0x01234567\n";
  expect(reversed + "v_permlane16_b32 v2, v1, s4, s5", [](int i) { return 100 + (i ^ 15); });
  expect(reversed + "v_permlanex16_b32 v2, v1, s4, s5", [](int i) { return 100 + (i ^ 31); });
  expect("v_permlane64_b32 v2, v1",
         [&](int i) { return card_.wave_size() == 32 ? 7 : 100 + (i ^ 32); });
}

TEST_P(Lanes, SingleLanes) {
  expect("v_readlane_b32 s4, v1, 29\n v_mov_b32 v2, s4", 129);
  expect("s_mov_b64 exec, 24\n v_readfirstlane_b32 s4, v1\n s_mov_b64 exec, -1\n v_mov_b32 v2, s4",
         103);
  expect("s_mov_b64 exec, 0\n v_writelane_b32 v2, 9, 20", [](int i) { return i == 20 ? 9 : 7; });
  expect("v_mbcnt_lo_u32_b32 v2, -1, 0\n v_mbcnt_hi_u32_b32 v2, -1, v2", [](int i) { return i; });
}

TEST_P(Lanes, OutputModifiersAndDenormalMode) {
  expect("v_add_f32 v2, 1.0, 1.0 mul:4", 0x41000000);
  expect("v_add_f32 v2, 1.0, 0.5 clamp div:2", 0x3f400000);
  expect("v_mul_f32 v2, -|2.0|, 2.0 clamp", 0);
  expect("v_add_f32 v2, v2, v2", 14);
  expect("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0\n v_add_f32 v2, v2, v2", 0);
}

TEST_P(Lanes, PartsOfRegisters) {
  const std::string setup = "v_mov_b32 v2, 0x11223344\n v_mov_b32 v3, 0x8899aabb\n";
  expect(setup + "v_pk_add_u16 v2, v2, v3 op_sel:[1,0] op_sel_hi:[0,1]", 0xbbddbbdd);
  expect(setup + "v_swap_b32 v3, v2\n v_xor_b32 v2, v2, v3", 0x99bb99ff);
  if (card_.is_rdna()) {
    expect(setup + "v_add_nc_u16 v2.h, v2.l, v3.h", 0xbbdd3344);
    expect(setup + "v_swap_b16 v2.l, v2.h", 0x33441122);
    return;
  }
  const std::string move = setup + "v_mov_b32_sdwa v2, ";
  expect(move + "sext(v3) src0_sel:BYTE_2", 0xffffff99);
  expect(move + "v3 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1", 0x11229944);
  expect(move + "v3 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0xffffbb00);
  expect(setup + "v_add_u16 v2, v2, v3", 0x0000ddff);
  expect(setup + "v_mad_u16 v2, v2, 1, v3 op_sel:[0,0,1,1]", 0xbbdd3344);
  expect(setup + "v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]\n v_sub_u32 v2, v2, v3",
         0x77777777);
  expect("v_accvgpr_write_b32 a2, v1\n v_accvgpr_mov_b32 a1, a2\n v_accvgpr_read_b32 v2, a1",
         [](int i) { return 100 + i; });
}

TEST_P(Lanes, DotProducts) {
  const std::string bytes = "v_mov_b32 v3, 0xff020304\n v_mov_b32 v4, 0x80010101\n";
  expect(bytes + "v_dot4_u32_u8 v2, v3, v4, v2", 7 + 9 + 255 * 128);
  expect(bytes + (card_.is_rdna() ? "v_dot4_i32_iu8 v2, v3, v4, v2 neg_lo:[1,1,0]"
                                  : "v_dot4c_i32_i8 v2, v3, v4"),
         7 + 9 + 128);
  // 1 * 1 - 2 * 2 + 0.5
  expect("v_mov_b32 v3, 0x40003c00\n v_dot2_f32_f16 v2, v3, v3, 0.5 neg_hi:[1,0,0]", 0xc0200000);
  expect(bytes + "v_dot8_u32_u4 v2, v3, v4, v2", 7 + 9 + 15 * 8);
  expect(bytes + "v_dot4_u32_u8 v2, v3, v4, -2 clamp", 0xffffffff);
  if (!card_.is_rdna()) return;
  expect(bytes + "v_dot8_i32_iu4 v2, v3, v4, v2 neg_lo:[0,1,0]", 7 + 9 - 15 * 8);
  expect("v_mov_b32 v3, 0x40003f80\n v_dot2_f32_bf16 v2, v3, v3, 0.5 neg_hi:[1,0,0]", 0xc0200000);
  expect("v_mov_b32 v3, 0x40003c00\n v_dot2_f16_f16 v2.h, v3, v3, v3.h", 0x47000007);
}

class MatrixValues : public Lanes {};
KERMES_TEST_ON(MatrixValues, "gfx942");

TEST_P(MatrixValues, AConstantFillsC) {
  expect("v_mov_b32 v3, 2.0\n v_mfma_f32_16x16x4_f32 v[4:7], v3, v3, 0.5\n v_mov_b32 v2, v7",
         0x41840000);
}

TEST_P(MatrixValues, Float8Conversions) {
  const auto narrow = [&](const std::string& type, const std::string& low, const std::string& high,
                          uint32_t expected) {
    expect("v_mov_b32 v3, " + low + "\n v_mov_b32 v4, " + high + "\n v_cvt_pk_" + type +
               "_f32 v2, v3, -v4 op_sel:[0,0,1]",
           expected << 16 | 7);
  };
  narrow("fp8", "1.0625", "1.1875", 0xc240);               // ties go to the even neighbour
  narrow("fp8", "240.0", "248.0", 0x807f);                 // the largest, and a NaN beyond it
  narrow("fp8", "0.0009765625", "0.00048828125", 0x0001);  // the least, and no -0
  narrow("bf8", "57344.0", "1.0", 0xc07f);
  expect("v_mov_b32 v3, 0x7f0000\n v_cvt_f32_fp8 v2, v3 src0_sel:BYTE_2", 0x43700000);
  expect(
      "v_mov_b32 v3, 0xc0400000\n v_cvt_pk_f32_bf8 v[4:5], v3 src0_sel:WORD_1\n v_mov_b32 v2, v5",
      0xbf800000);
}

class DualIssue : public Lanes {};
KERMES_TEST_ON(DualIssue, "gfx1100");

TEST_P(DualIssue, BothHalvesReadBeforeEitherWrites) {
  expect("v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1", [](int i) { return 100 + i; });
  expect("v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v1, v2\n v_mov_b32 v2, v1", 7);
  expect(
      "v_mov_b32 v2, 1.0\n v_mov_b32 v5, 2.0\n v_dual_mov_b32 v3, v0 :: v_dual_fmac_f32 v2, v5, v5",
      0x40a00000);
}

}  // namespace
}  // namespace kermes::sim::isa
