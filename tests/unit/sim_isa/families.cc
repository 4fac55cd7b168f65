// What only some families have: RDNA4's waits, barriers and scalar unit, scratch as a buffer,
// preloaded arguments, and halves of registers.
#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

class Family : public CardTest {
 protected:
  // Runs 128 work-items, with 512 bytes of LDS and 16 of scratch. v1 is four times the work-item's
  // number, and s[2:3] is `buffer_`. Returns the fault's message, or nothing.
  std::string fault_of(const std::string& body) {
    card_.assemble(R"(
      s_load_dwordx2 s[2:3], s[0:1], 0
      v_lshlrev_b32 v1, 2, v0
      s_waitcnt lgkmcnt(0)
    )" + body,
                   512, 16);
    const std::optional<Fault> fault = card_.run(card_.prepare("k", {128, 128}, {buffer_.data()}));
    return fault ? fault->message : "";
  }

  void expect_fault(const std::string& body, const std::string& words) {
    const std::string message = fault_of(body);
    EXPECT_NE(message.find(words), std::string::npos) << body << " gives: " << message;
  }

  // What `body` leaves in s4.
  uint32_t scalar(const std::string& body) {
    EXPECT_EQ(fault_of(body + "\n v_mov_b32 v2, s4\n global_store_dword v1, v2, s[2:3]"), "");
    return buffer_[0];
  }

  std::span<uint32_t> buffer_ = card_.upload(std::vector<uint32_t>(129, 0x8192a3b4));
};

class Rdna4 : public Family {};
KERMES_TEST_ON(Rdna4, "gfx1201");

TEST_P(Rdna4, EachCounterCompletesItsOwnLoads) {
  const std::string loads = R"(
    global_load_b32 v2, v1, s[2:3]
    global_load_b32 v3, v1, s[2:3]
    ds_load_b32 v4, v1
    s_load_b32 s4, s[2:3], 0
    s_load_b32 s5, s[2:3], 4
  )";
  const auto use = [&](const std::string& wait, const std::string& name) {
    return loads + wait + "\n v_mov_b32 v5, " + name;
  };
  EXPECT_EQ(fault_of(use("s_wait_loadcnt 1", "v2")), "");
  EXPECT_EQ(fault_of(use("s_wait_loadcnt_dscnt 0x101", "v2")), "");
  EXPECT_EQ(fault_of(use("s_wait_storecnt_dscnt 0x100", "v4")), "");
  EXPECT_EQ(fault_of(use("s_wait_kmcnt 0", "s4")), "");
  EXPECT_EQ(fault_of(use("global_inv\n s_wait_loadcnt 1", "v3")), "");
  expect_fault(use("s_wait_loadcnt 1", "v3"), "v3 is used before the s_wait_loadcnt");
  expect_fault(use("s_wait_storecnt_dscnt 0", "v2"), "v2 is used");
  expect_fault(use("s_wait_loadcnt_dscnt 1", "v4"), "v4 is used before the s_wait_dscnt");
  expect_fault(use("s_wait_kmcnt 0", "v4"), "v4 is used");
  expect_fault(use("s_wait_dscnt 0", "s4"), "s4 is used before the s_wait_kmcnt");
  expect_fault(use("s_wait_kmcnt 1", "s4"), "s4 is used");
}

TEST_P(Rdna4, ABarrierIsASignalAndThenAWait) {
  const std::string write = "v_xor_b32 v2, 256, v1\n ds_store_b32 v1, v0\n s_wait_dscnt 0\n";
  const std::string signal = "s_barrier_signal -1\n", wait = "s_barrier_wait -1\n";
  const std::string read = "ds_load_b32 v3, v2\n";
  EXPECT_EQ(fault_of(write + signal + "v_mov_b32 v4, 0\n" + wait + read), "");
  expect_fault(write + read, "a race");
  expect_fault(write + signal + read + wait, "between a barrier's signal and its wait");
  expect_fault(wait, "has not signalled");
  expect_fault(signal + signal, "twice");
}

TEST_P(Rdna4, NarrowScalarLoads) {
  const auto load = [&](const std::string& type, const std::string& offset) {
    return scalar("s_load_" + type + " s4, s[2:3], " + offset + "\n s_wait_kmcnt 0");
  };
  EXPECT_EQ(load("u8", "513"), 0xa3);
  EXPECT_EQ(load("i8", "515"), 0xffffff81);
  EXPECT_EQ(load("u16", "514"), 0x8192);
  EXPECT_EQ(load("i16", "512"), 0xffffa3b4);
}

TEST_P(Rdna4, ScalarFloatsIgnoreExec) {
  const auto unmasked = [&](const std::string& body) {
    return scalar("s_mov_b32 exec_lo, 0\n" + body + "\n s_mov_b32 exec_lo, -1");
  };
  EXPECT_EQ(unmasked("s_mov_b32 s4, 1.0\n s_fmac_f32 s4, 2.0, 4.0"), 0x41100000);
  EXPECT_EQ(unmasked("s_mov_b32 s5, 0x40003c00\n s_cvt_hi_f32_f16 s4, s5"), 0x40000000);
  EXPECT_EQ(unmasked("s_mov_b32 s5, 4.0\n v_s_rcp_f32 s4, -s5"), 0xbe800000);
  EXPECT_EQ(unmasked("s_cmp_lt_f32 1.0, 2.0\n s_cselect_b32 s4, 5, 6"), 5);
}

TEST_P(Rdna4, TwoRulesForNans) {
  const std::string signalling = "s_mov_b32 s5, 0x7f800001\n";
  EXPECT_EQ(scalar(signalling + "s_min_num_f32 s4, s5, 1.0"), 0x3f800000);
  EXPECT_EQ(scalar(signalling + "s_maximum_f32 s4, 1.0, s5"), 0x7fc00001);
}

class ScratchBuffer : public Family {
 protected:
  // A kernel that has the scratch's resource, and does `access` at the lane's `offset`.
  std::optional<Fault> run(const std::string& access, int offset) {
    card_.compile(fill_in(R"(
      define amdgpu_kernel void @k() {
        %cell = alloca [3 x i32], addrspace(5)
        store volatile i32 0, ptr addrspace(5) %cell
        call void asm sideeffect "$access", "v"(i32 $offset)
        ret void
      })",
                          {{"access", access}, {"offset", std::to_string(offset)}}));
    Dispatch dispatch = card_.prepare("k", {128, 128}, {});
    dispatch.private_segment_bytes = 16;
    return card_.run(dispatch);
  }
};
KERMES_TEST_ON(ScratchBuffer, "gfx900", "gfx1030");

TEST_P(ScratchBuffer, TheScalarOffsetCountsTheWholeWave) {
  const auto store = [&](uint32_t wave_offset) {
    return "s_mov_b32 s20, " + std::to_string(wave_offset) +
           "\\0A buffer_store_dword $0, $0, s[0:3], s20 offen offset:4";
  };
  const uint32_t word = 4 * card_.wave_size();
  EXPECT_FALSE(run(store(word), 4));
  EXPECT_EQ(run(store(word), 8).value().address, 16);
  EXPECT_EQ(run(store(2 * word), 4).value().address, 16);
  EXPECT_EQ(run(store(4), 0).value().kind, FaultKind::Scratch);
}

class Preloading : public CardTest {};
KERMES_TEST_ON(Preloading, "gfx90a", "gfx942");

TEST_P(Preloading, ArgumentsArriveInSgprsAndTheFallbackIsSkipped) {
  card_.compile(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, i64 inreg %first, i64 %second) {
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %p = getelementptr i64, ptr addrspace(1) %out, i32 %group
      %sum = add i64 %first, %second
      store i64 %sum, ptr addrspace(1) %p
      ret void
    })");
  const std::span out = card_.upload(std::vector<uint64_t>(2));
  const auto number = [](uint64_t value) { return reinterpret_cast<const void*>(value); };
  const Dispatch dispatch = card_.prepare("k", {2, 1}, {out.data(), number(5UL << 32), number(7)});
  // Older versions of LLVM, such as HIP's, put a trap there.
  constexpr uint32_t kTrap = 0xbf920002;
  const int64_t entry = reinterpret_cast<int64_t*>(dispatch.descriptor)[2];
  *reinterpret_cast<uint32_t*>(dispatch.descriptor + entry) = kTrap;
  const std::optional<Fault> fault = card_.run(dispatch);
  ASSERT_FALSE(fault) << fault->message;
  EXPECT_EQ(out[0], (5UL << 32) + 7);
  EXPECT_EQ(out[1], out[0]);
}

class HalvesOfRegisters : public Family {};
KERMES_TEST_ON(HalvesOfRegisters, "gfx1100", "gfx1151", "gfx1201");

TEST_P(HalvesOfRegisters, ShortEncodingsReachTheHighHalf) {
  EXPECT_EQ(scalar(R"(
    v_mov_b32 v3, 0x40003c00
    v_cvt_f32_f16_e32 v4, v3.h
    v_add_f32 v4, v4, v4
    v_cvt_f16_f32_e32 v3.h, v4
    v_readfirstlane_b32 s4, v3)"),
            0x44003c00);
}

}  // namespace
}  // namespace kermes::sim::isa
