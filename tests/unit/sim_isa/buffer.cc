// Buffer instructions on global memory, and above all their bounds.
#include <numeric>

#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

using Words = std::vector<uint32_t>;

constexpr uint32_t kRaw = 0x31027000;  // The fourth word that IREE and Triton give on RDNA.
constexpr uint32_t kUntouched = 0xaaaabbbb;

struct Resource {
  uint32_t records;
  uint32_t stride = 0;  // with the two bits above it
  uint32_t flags = kRaw;
};

class Buffers : public CardTest {
 protected:
  Buffers() { std::iota(data_.begin(), data_.end(), 100); }

  // Runs a lane for each of `inputs`, which it finds in v1. s[8:11] describes `data_`.
  std::optional<Fault> run(const Resource& resource, const Words& inputs, const std::string& body) {
    const uint32_t lanes = inputs.size();
    results_ = card_.upload(Words(4 * lanes));
    card_.assemble(fill_in(R"(
      s_load_dwordx4 s[4:7], s[0:1], 0
      s_load_dwordx2 s[8:9], s[0:1], 16
      v_lshlrev_b32 v1, 2, v0
      v_lshlrev_b32 v8, 4, v0
      s_waitcnt lgkmcnt(0)
      global_load_dword v1, v1, s[4:5]
      s_or_b32 s9, s9, $stride << 16
      s_mov_b32 s10, $records
      s_mov_b32 s11, $flags
      s_mov_b32 s12, 0
      .irp r, 4, 5, 6, 7
        v_mov_b32 v\r, $untouched
      .endr
      s_waitcnt vmcnt(0)
      $body
      s_waitcnt vmcnt(0)
      global_store_dwordx4 v8, v[4:7], s[6:7])",
                           {{"stride", std::to_string(resource.stride)},
                            {"records", std::to_string(resource.records)},
                            {"flags", std::to_string(resource.flags)},
                            {"untouched", std::to_string(kUntouched)},
                            {"body", body}}));
    return card_.run(card_.prepare("k", {lanes, lanes},
                                   {card_.upload(inputs).data(), results_.data(), data_.data()}));
  }

  // What each lane has in its first `count` registers from v4 on.
  Words results(const Resource& resource, const Words& inputs, const std::string& body,
                size_t count = 1) {
    const std::optional<Fault> fault = run(resource, inputs, body);
    EXPECT_FALSE(fault) << fault->message;
    Words words;
    for (size_t i = 0; i < results_.size(); ++i) {
      if (i % 4 < count) words.push_back(results_[i]);
    }
    return words;
  }

  Words data() const { return {data_.begin(), data_.end()}; }

  std::string returning() const {
    return card_.generation() == 12 ? " th:TH_ATOMIC_RETURN" : card_.is_rdna() ? " glc" : " sc0";
  }

  std::span<uint32_t> data_ = card_.upload(Words(8));
  std::span<uint32_t> results_;
};

KERMES_TEST_ON(Buffers, "gfx942", "gfx1030", "gfx1100", "gfx1201");

constexpr char kLoad[] = "buffer_load_dword v4, v1, s[8:11], s12 offen";

TEST_P(Buffers, LoadsAreCheckedWordByWord) {
  EXPECT_EQ(results({24}, {0, 12, 20, 24, 0x80000000},
                    "buffer_load_dwordx4 v[4:7], v1, s[8:11], s12 offen", 4),
            (Words{100, 101, 102, 103, 103, 104, 105, 0, 105, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(card_.counters.bytes_read, 24 + 5 * 4 + 8 * 4);  // Arguments, inputs and data.
}

TEST_P(Buffers, StoresAreCheckedWordByWord) {
  results(
      {24}, {0, 20, 28, 0x80000000},
      "v_mov_b32 v4, 1\n v_mov_b32 v5, 2\n buffer_store_dwordx2 v[4:5], v1, s[8:11], s12 offen");
  EXPECT_EQ(data(), (Words{1, 2, 102, 103, 104, 1, 106, 107}));
}

TEST_P(Buffers, ALoadMayOverwriteItsOffsets) {
  EXPECT_EQ(results({12}, {0, 8, 12},
                    "v_mov_b32 v4, v1\n buffer_load_dwordx2 v[4:5], v4, s[8:11], s12 offen", 2),
            (Words{100, 101, 102, 0, 0, 0}));
}

TEST_P(Buffers, AllThreeOffsetsCount) {
  EXPECT_EQ(results({24}, {-4U, 8, 12}, std::string("s_mov_b32 s12, 8\n") + kLoad + " offset:4"),
            (Words{102, 105, 0}));
  EXPECT_EQ(results({24}, {0}, std::string("s_mov_b32 s12, 28\n") + kLoad), Words{0});
  EXPECT_EQ(results({24}, {8}, "buffer_load_dword v4, off, s[8:11], s12 offset:4"), Words{101});
}

TEST_P(Buffers, HalfALoadKeepsTheOtherHalf) {
  EXPECT_EQ(results({6}, {4, 6}, "buffer_load_short_d16_hi v4, v1, s[8:11], s12 offen"),
            (Words{101 << 16 | 0xbbbb, 0xbbbb}));
}

TEST_P(Buffers, AtomicsAreInOrOutAsAWhole) {
  EXPECT_EQ(results({12}, {0, 8},
                    "v_mov_b32 v4, 1\n v_mov_b32 v5, 2\n"
                    "buffer_atomic_add_x2 v[4:5], v1, s[8:11], s12 offen" +
                        returning(),
                    2),
            (Words{100, 101, 0, 0}));
  EXPECT_EQ(data(), (Words{101, 103, 102, 103, 104, 105, 106, 107}));
}

TEST_P(Buffers, CompareAndSwapReturnsInItsFirstHalf) {
  EXPECT_EQ(results({32}, {0, 4},
                    "v_mov_b32 v4, 7\n v_mov_b32 v5, 101\n"
                    "buffer_atomic_cmpswap v[4:5], v1, s[8:11], s12 offen" +
                        returning(),
                    2),
            (Words{100, 101, 101, 101}));
  EXPECT_EQ(data(), (Words{100, 7, 102, 103, 104, 105, 106, 107}));
}

TEST_P(Buffers, IndicesCountRecords) {
  const std::string load =
      "v_mov_b32 v2, v1\n v_mov_b32 v3, 4\n buffer_load_dword v4, v[2:3], s[8:11], s12 idxen offen";
  const auto with_bounds = [&](uint32_t select, const std::string& offset) {
    return results({3, 8, (kRaw & ~(3 << 28)) | select << 28}, {0, 2, 3}, load + offset);
  };
  EXPECT_EQ(with_bounds(0, ""), (Words{101, 105, 0}));
  EXPECT_EQ(with_bounds(1, " offset:4"), (Words{102, 106, 0}));
  if (!card_.is_rdna()) return;
  EXPECT_EQ(with_bounds(0, " offset:4"), (Words{0, 0, 0}));
  EXPECT_EQ(with_bounds(2, ""), (Words{101, 105, 107}));
}

TEST_P(Buffers, TheBitAboveTheStrideSwizzlesOnlyFromGfx11On) {
  const Resource resource = {32, 1 << 14 | 64};
  if (card_.generation() < 11) {
    EXPECT_EQ(results(resource, {4, 32}, kLoad), (Words{101, 0}));
  } else {
    EXPECT_EQ(run(resource, {4}, kLoad).value().kind, FaultKind::IllegalInstruction);
  }
}

TEST_P(Buffers, TheOtherChecksStillHold) {
  EXPECT_EQ(run({64}, {32}, kLoad).value().kind, FaultKind::Memory);
  EXPECT_EQ(run({0}, {0}, std::string(kLoad) + "\n v_mov_b32 v5, v4").value().kind,
            FaultKind::MissingWait);
}

}  // namespace
}  // namespace kermes::sim::isa
