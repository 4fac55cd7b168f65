// How a dispatch is laid out, ordered and counted.
#include <algorithm>
#include <numeric>
#include <set>

#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

using Words = std::vector<uint32_t>;

class Launches : public CardTest {};
KERMES_TEST_ON_FAMILIES(Launches, "gfx906", "gfx942", "gfx1100", "gfx1100_wave64", "gfx1201");

TEST_P(Launches, EveryWorkItemOfARaggedGridRunsOnce) {
  card_.compile(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %gx = call i32 @llvm.amdgcn.workgroup.id.x()
      %gy = call i32 @llvm.amdgcn.workgroup.id.y()
      %gz = call i32 @llvm.amdgcn.workgroup.id.z()
      %lx = call i32 @llvm.amdgcn.workitem.id.x()
      %ly = call i32 @llvm.amdgcn.workitem.id.y()
      %lz = call i32 @llvm.amdgcn.workitem.id.z()
      %ox = mul i32 %gx, 7
      %oy = mul i32 %gy, 5
      %oz = mul i32 %gz, 3
      %x = add i32 %ox, %lx
      %y = add i32 %oy, %ly
      %z = add i32 %oz, %lz
      %p = getelementptr [11 x [20 x i32]], ptr addrspace(1) %out, i32 %z, i32 %y, i32 %x
      atomicrmw add ptr addrspace(1) %p, i32 1 monotonic
      ret void
    })");
  const std::span out = card_.upload(Words(20 * 11 * 4));
  Dispatch dispatch = card_.prepare("k", {}, {out.data()});
  dispatch.grid = {20, 11, 4};
  dispatch.workgroup = {7, 5, 3};
  for (dispatch.seed = 0; dispatch.seed < 5; ++dispatch.seed) ASSERT_FALSE(card_.run(dispatch));
  EXPECT_EQ(std::ranges::count(out, 5), out.size());
}

TEST_P(Launches, TheSeedDecidesTheOrder) {
  card_.compile(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) %next, ptr addrspace(1) %out) {
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %item = call i32 @llvm.amdgcn.workitem.id.x()
      %ticket = atomicrmw add ptr addrspace(1) %next, i32 1 monotonic
      %p = getelementptr [256 x i32], ptr addrspace(1) %out, i32 %group, i32 %item
      store i32 %ticket, ptr addrspace(1) %p
      ret void
    })");
  const auto tickets = [&](uint64_t seed) {
    const std::span out = card_.upload(Words(8 * 256));
    Dispatch dispatch =
        card_.prepare("k", {8 * 256, 256}, {card_.upload(Words(1)).data(), out.data()});
    dispatch.seed = seed;
    EXPECT_FALSE(card_.run(dispatch));
    return Words(out.begin(), out.end());
  };
  EXPECT_EQ(tickets(1), tickets(1));
  std::set<uint32_t> group_places, wave_places;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    const uint32_t first = tickets(seed)[0];
    group_places.insert(first / 256);
    wave_places.insert(first % 256);
  }
  EXPECT_GT(group_places.size(), 2);
  EXPECT_GT(wave_places.size(), 2);
}

// The shape of ROCr's own copy kernels: flat accesses that wait on vmcnt alone, under a mask.
TEST_P(Launches, FlatCopy) {
  const std::string vcc = card_.wave_size() == 32 ? "vcc_lo" : "vcc";
  card_.assemble(
      fill_in(R"(
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_load_dwordx2 s[8:9], s[0:1], 16
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v3, s5
    v_add_co_u32 v2, $vcc, v0, s4
    $addc v3, $vcc, v3, 0, $vcc
    v_mov_b32 v5, s7
    v_add_co_u32 v4, $vcc, v0, s6
    $addc v5, $vcc, v5, 0, $vcc
    v_cmp_lt_u64 $vcc, v[2:3], s[8:9]
    s_cbranch_vccz done
    s_and_b64 exec, exec, vcc
    flat_load_ubyte v1, v[2:3]
    s_waitcnt vmcnt(0)
    flat_store_byte v[4:5], v1
    done:)",
              {{"vcc", vcc}, {"addc", card_.is_rdna() ? "v_add_co_ci_u32" : "v_addc_co_u32"}}));
  std::vector<uint8_t> bytes(77);
  std::iota(bytes.begin(), bytes.end(), 100);
  const std::span from = card_.upload(bytes);
  const std::span to = card_.upload(std::vector<uint8_t>(77));
  ASSERT_TRUE(card_.runs("k", {256, 256}, {from.data(), to.data(), from.data() + 77}));
  EXPECT_TRUE(std::ranges::equal(to, bytes));
}

TEST_P(Launches, ForgottenCodeIsDecodedAnew) {
  card_.assemble(R"(
    v_mov_b32 v1, 0x1111
    s_load_dwordx2 s[2:3], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    global_store_dword v0, v1, s[2:3])");
  const std::span out = card_.upload(Words(1));
  const Dispatch dispatch = card_.prepare("k", {1, 1}, {out.data()});
  ASSERT_FALSE(card_.run(dispatch));
  EXPECT_EQ(out[0], 0x1111);
  const uint64_t literal =
      dispatch.descriptor + reinterpret_cast<int64_t*>(dispatch.descriptor)[2] + 4;
  *reinterpret_cast<uint32_t*>(literal) = 0x2222;
  card_.interpreter->forget_code(literal, 4);
  ASSERT_FALSE(card_.run(dispatch));
  EXPECT_EQ(out[0], 0x2222);
}

TEST_P(Launches, InspectReadsTheDescriptor) {
  card_.assemble("", 0, 48);
  const KernelInfo info = card_.interpreter->inspect(card_.prepare("k", {}, {}).descriptor).value();
  EXPECT_EQ(info.wave_size, card_.wave_size());
  EXPECT_EQ(info.scratch_bytes, 48);
  EXPECT_EQ(info.vgprs, 64);
  EXPECT_FALSE(card_.interpreter->inspect(0));
  EXPECT_EQ(Interpreter::create("gfx1", card_), nullptr);
}

class Counts : public CardTest {};
KERMES_TEST_ON(Counts, "gfx1100", "gfx942");

TEST_P(Counts, GlobalTraffic) {
  card_.assemble(R"(
    s_load_dwordx2 s[2:3], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_and_b32 v2, 3, v0
    v_lshlrev_b32 v2, 7, v2
    s_waitcnt lgkmcnt(0)
    global_load_dword v3, v1, s[2:3]
    global_store_short v2, v0, s[2:3])");
  ASSERT_TRUE(card_.runs("k", {32, 32}, {card_.upload(Words(128)).data()}));
  EXPECT_EQ(card_.counters.instructions, 8);
  EXPECT_EQ(card_.counters.bytes_read, 8 + 32 * 4);
  EXPECT_EQ(card_.counters.bytes_written, 32 * 2);
  EXPECT_EQ(card_.counters.cache_lines, 1 + 4);
}

TEST_P(Counts, BankConflicts) {
  const auto conflicts = [&](const std::string& read, int stride) {
    card_.counters = {};
    card_.assemble("v_mul_u32_u24 v1, " + std::to_string(stride) + ", v0\n" + read + ", v1", 8192);
    EXPECT_TRUE(card_.runs("k", {32, 32}, {}));
    return card_.counters.lds_bank_conflicts;
  };
  EXPECT_EQ(conflicts("ds_read_b32 v2", 0), 0);
  EXPECT_EQ(conflicts("ds_read_b32 v2", 4), 0);
  EXPECT_EQ(conflicts("ds_read_b32 v2", 8), 1);
  EXPECT_EQ(conflicts("ds_read_b32 v2", 128), 31);
  EXPECT_EQ(conflicts("ds_read_b32 v2", 132), 0);
  EXPECT_EQ(conflicts("ds_read_b128 v[4:7]", 16), 0);
  EXPECT_EQ(conflicts("ds_read_b128 v[4:7]", 128), 4 * 7);
}

TEST_P(Counts, FreshStateIsPoisoned) {
  card_.assemble(R"(
    s_load_dwordx2 s[2:3], s[0:1], 0
    v_mov_b32 v5, s20
    ds_read_b32 v6, v0
    scratch_load_dword v7, v0, off
    s_waitcnt vmcnt(0) lgkmcnt(0)
    global_store_dwordx4 v0, v[4:7], s[2:3]
    v_mov_b32 v4, 0
    s_mov_b32 s20, 0
    ds_write_b32 v0, v0
    scratch_store_dword v0, v0, off)",
                 4, 4);
  const std::span out = card_.upload(std::vector<float>(4));
  ASSERT_TRUE(card_.runs("k", {2, 1}, {out.data()}));
  for (const float value : out) EXPECT_NE(value, value);
}

}  // namespace
}  // namespace kermes::sim::isa
