// Each kind of fault, beside the nearest kernel that is correct.
#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

// v1 is four times the work-item's number, and s[2:3] is a buffer of 128 words.
constexpr char kPrologue[] = R"(
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  s_waitcnt lgkmcnt(0)
)";

class Faults : public CardTest {
 protected:
  // Runs 128 work-items, with 512 bytes of LDS and 16 of scratch.
  Dispatch prepare(const std::string& body) {
    card_.assemble(kPrologue + body, 512, 16);
    return card_.prepare("k", {128, 128}, {buffer_.data()});
  }

  void expect_fine(const std::string& body) {
    const std::optional<Fault> fault = card_.run(prepare(body));
    EXPECT_FALSE(fault) << fault->message;
  }

  Fault expect_fault(const Dispatch& dispatch, FaultKind kind, const std::string& words) {
    const Fault fault = card_.run(dispatch).value();
    EXPECT_EQ(fault.kind, kind) << fault.message;
    EXPECT_NE(fault.message.find(words), std::string::npos) << fault.message;
    return fault;
  }

  Fault expect_fault(const std::string& body, FaultKind kind, const std::string& words) {
    return expect_fault(prepare(body), kind, words);
  }

  std::span<uint32_t> buffer_ = card_.upload(std::vector<uint32_t>(128));
};

KERMES_TEST_ON(Faults, "gfx1100", "gfx942");

TEST_P(Faults, StorePastTheEnd) {
  expect_fine("global_store_dword v1, v0, s[2:3]");
  const Fault fault = expect_fault("global_store_dword v1, v0, s[2:3] offset:4", FaultKind::Memory,
                                   "v1, v0, s[2:3] offset:4` at 0x");
  EXPECT_EQ(fault.address, reinterpret_cast<uint64_t>(buffer_.data() + 128));
  EXPECT_NE(fault.message.find("(entry + 0x10)"), std::string::npos) << fault.message;
}

TEST_P(Faults, LoadBeforeTheStartOrAcrossTheEnd) {
  expect_fault("global_load_dword v2, v1, s[2:3] offset:-4", FaultKind::Memory, "lane 0 reads");
  expect_fault("global_load_dwordx2 v[2:3], v1, s[2:3]", FaultKind::Memory, "at offset 508");
  expect_fault("s_load_dwordx2 s[4:5], s[2:3], 508", FaultKind::Memory, "reads 8 bytes");
}

TEST_P(Faults, InactiveLanesTouchNothing) {
  expect_fine("s_mov_b64 exec, 0\n global_store_dword v9, v0, s[2:3]\n ds_write_b32 v9, v0");
}

TEST_P(Faults, OutsideSharedMemory) {
  expect_fine("ds_write_b32 v1, v0");
  EXPECT_EQ(expect_fault("ds_read_b32 v2, v1 offset:4", FaultKind::Lds, "512 bytes").address, 512);
}

TEST_P(Faults, OutsideScratch) {
  const std::string store = "v_mov_b32 v2, 12\n scratch_store_dword v2, v0, off";
  expect_fine(store);
  expect_fault(store + " offset:1", FaultKind::Scratch, "16 bytes of scratch");
  Dispatch unbacked = prepare(store);
  unbacked.scratch_base = 0;
  expect_fault(unbacked, FaultKind::Scratch, "0 bytes of scratch");
}

TEST_P(Faults, VectorLoadsCompleteInOrder) {
  const std::string loads = R"(
    global_load_dword v2, v1, s[2:3]
    global_load_dword v3, v1, s[2:3]
    s_waitcnt vmcnt(1) lgkmcnt(0)
  )";
  expect_fine(loads + "v_mov_b32 v4, v2");
  expect_fine(loads + "global_load_dword v3, v1, s[2:3]");
  expect_fault(loads + "v_mov_b32 v4, v3", FaultKind::MissingWait,
               "v3 is used before the s_waitcnt vmcnt");
  expect_fault(loads + "v_mov_b32 v3, 0", FaultKind::MissingWait, "v3");
  expect_fault(loads + "ds_read_b32 v3, v1", FaultKind::MissingWait, "v3");
}

TEST_P(Faults, StoresCountInVmcntOnlyBeforeGfx10) {
  const std::string body = R"(
    global_load_dword v2, v1, s[2:3]
    global_store_dword v1, v0, s[2:3]
    s_waitcnt vmcnt(1)
    v_mov_b32 v3, v2)";
  if (card_.is_rdna()) {
    expect_fault(body, FaultKind::MissingWait, "v2");
  } else {
    expect_fine(body);
  }
}

TEST_P(Faults, ScalarLoadsCompleteInAnyOrder) {
  const std::string loads = R"(
    ds_read_b32 v2, v1
    s_load_dword s4, s[2:3], 0
    s_load_dword s5, s[2:3], 4
    ds_read_b32 v3, v1
    s_waitcnt lgkmcnt(1)
  )";
  expect_fine(loads + "v_mov_b32 v4, v2");
  expect_fault(loads + "s_mov_b32 s6, s4", FaultKind::MissingWait,
               "s4 is used before the s_waitcnt lgkmcnt");
  expect_fault(loads + "v_mov_b32 v4, v3", FaultKind::MissingWait, "v3");
}

TEST_P(Faults, ShufflesNeedAWait) {
  expect_fault("ds_bpermute_b32 v2, v1, v0\n v_mov_b32 v3, v2", FaultKind::MissingWait, "v2");
}

TEST_P(Faults, RacesInSharedMemory) {
  const std::string own_wave = "v_xor_b32 v2, 4, v1\n";
  const std::string other_wave = "v_xor_b32 v2, 256, v1\n";
  const std::string write = "ds_write_b32 v1, v0\n s_waitcnt lgkmcnt(0)\n";
  const std::string read = "ds_read_b32 v3, v2\n s_waitcnt lgkmcnt(0)\n";
  const std::string barrier = "s_barrier\n";
  expect_fine(own_wave + write + read);
  expect_fine(other_wave + write + barrier + read + barrier + write);
  expect_fault(other_wave + write + read, FaultKind::Race, "no barrier between");
  expect_fault(other_wave + write + barrier + read + write, FaultKind::Race, "no barrier between");
  expect_fault("v_mov_b32 v1, 0\n" + write, FaultKind::Race, "another wave wrote");
}

TEST_P(Faults, WavesMayShareAWordByteByByte) {
  expect_fine(R"(
    v_lshrrev_b32 v2, 6, v0
    v_and_b32 v3, 63, v0
    v_lshl_or_b32 v2, v3, 1, v2
    ds_write_b8 v2, v0)");
}

TEST_P(Faults, AtomicsRaceOnlyWithPlainAccesses) {
  const std::string add = "v_mov_b32 v2, 0\n ds_add_u32 v2, v0\n";
  expect_fine(add + "s_barrier\n ds_read_b32 v3, v2");
  for (uint64_t seed = 0; seed < 4; ++seed) {
    Dispatch dispatch = prepare("v_xor_b32 v2, 256, v1\n ds_add_u32 v1, v0\n ds_read_b32 v3, v2");
    dispatch.seed = seed;
    expect_fault(dispatch, FaultKind::Race, "no barrier between");
  }
}

TEST_P(Faults, AWatcherSeesJustTheBytesTouched) {
  struct OneStaleWord : Watcher {
    std::optional<std::string> read(uint64_t address, uint64_t bytes) override {
      return stale - address < bytes ? std::optional("reads a stale word") : std::nullopt;
    }
    void write(uint64_t, uint64_t bytes) override { written += bytes; }
    uint64_t stale = 0;
    uint64_t written = 0;
  } watcher;
  card_.watcher = &watcher;
  buffer_ = card_.upload(std::vector<uint32_t>(128));
  watcher.stale = reinterpret_cast<uint64_t>(&buffer_[5]);
  expect_fault("global_load_dword v2, v1, s[2:3]", FaultKind::Unfenced, "stale word");
  expect_fault("s_load_dwordx2 s[4:5], s[2:3], 16", FaultKind::Unfenced, "stale word");
  expect_fine("v_and_b32 v1, -8, v1\n global_load_dword v2, v1, s[2:3]");
  expect_fine("global_store_dword v1, v0, s[2:3]\n global_store_byte v1, v0, s[2:3]");
  EXPECT_EQ(watcher.written, 128 * 5);
}

TEST_P(Faults, UnknownInstructions) {
  expect_fault("s_sethalt 1", FaultKind::IllegalInstruction, "`s_sethalt 1`");
  expect_fault(".long 0xffffffff, 0xffffffff", FaultKind::IllegalInstruction, ".long 0xffffffff");
  expect_fault("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3", FaultKind::IllegalInstruction,
               "rounding");
  expect_fine("s_endpgm\n .long 0xffffffff");
}

TEST_P(Faults, WildJump) {
  expect_fault("s_mov_b64 s[4:5], 64\n s_setpc_b64 s[4:5]", FaultKind::Memory, "jumps to 0x40");
}

TEST_P(Faults, Trap) { expect_fault("s_trap 2", FaultKind::Trap, "`s_trap 2`"); }

TEST_P(Faults, Cancellation) {
  // The kernel sets the flag itself, and then spins.
  Dispatch dispatch =
      prepare("v_mov_b32 v2, 1\n global_store_byte v1, v2, s[2:3]\n again: s_branch again");
  dispatch.cancel = new (buffer_.data()) std::atomic<bool>(false);
  expect_fault(dispatch, FaultKind::Cancelled, "cancelled");
}

TEST_P(Faults, BadDispatches) {
  const Dispatch good = prepare("");
  Dispatch bad = good;
  bad.workgroup = {64, 32, 1};
  expect_fault(bad, FaultKind::BadDispatch, "64 x 32 x 1");
  bad = good;
  bad.group_segment_bytes = 65537;
  expect_fault(bad, FaultKind::BadDispatch, "65537");
  bad = good;
  bad.descriptor = 0;
  expect_fault(bad, FaultKind::BadDispatch, "descriptor");
}

}  // namespace
}  // namespace kermes::sim::isa
