// Bank conflicts in shared memory, against the counts and the groups of lanes that AMD reports.
#include "isa/banks.h"

#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

Access strided(Intent intent, uint32_t bytes, uint32_t stride) {
  Access access(intent, bytes, 64, 0);
  for (uint32_t lane = 0; lane < 64; ++lane) access.address[lane] = lane * stride;
  access.lanes = ~uint64_t{0};
  return access;
}

// The lanes that conflict with `lane` if they want other words of its banks.
uint64_t served_with(uint32_t lane, Intent intent, uint32_t bytes, Banks banks) {
  Access access = strided(intent, bytes, 256);
  uint64_t group = uint64_t{1} << lane;
  for (uint32_t other = 0; other < 64; ++other) {
    access.lanes = uint64_t{1} << lane | uint64_t{1} << other;
    group |= uint64_t{count_conflicts(access, banks)} << other;
  }
  return group;
}

// The profiler's counts on an MI300X, for strides that double from the size of the access.
TEST(Banks, StridedReadsConflictAsMeasured) {
  const std::pair<uint32_t, std::vector<uint32_t>> measured[] = {
      {4, {0, 2, 6, 14, 30, 62, 62}}, {8, {0, 4, 12, 28, 60, 60}}, {16, {0, 8, 24, 56, 56}}};
  for (const auto& [bytes, counts] : measured) {
    for (size_t i = 0; i < counts.size(); ++i) {
      EXPECT_EQ(count_conflicts(strided(Intent::Read, bytes, bytes << i), Banks::Interleaved),
                counts[i]);
    }
  }
}

TEST(Banks, GroupsOfLanes) {
  EXPECT_EQ(served_with(0, Intent::Read, 4, Banks::Interleaved), 0xffffffff);
  EXPECT_EQ(served_with(16, Intent::Read, 8, Banks::Interleaved), 0xffff0000);
  EXPECT_EQ(served_with(0, Intent::Read, 16, Banks::Interleaved), 0x00f0000f);
  EXPECT_EQ(served_with(44, Intent::Read, 16, Banks::Interleaved), 0x0f00f000'00000000);
  EXPECT_EQ(served_with(8, Intent::Write, 16, Banks::Interleaved), 0xff00);
  EXPECT_EQ(served_with(8, Intent::Read, 16, Banks::Consecutive), 0xff00);
  EXPECT_EQ(served_with(0, Intent::Read, 4, Banks::Wide), ~uint64_t{0});
  EXPECT_EQ(served_with(0, Intent::Read, 8, Banks::Wide), 0xffffffff);
  EXPECT_EQ(served_with(4, Intent::Read, 16, Banks::Wide), 0xf00f0ff0);
}

TEST(Banks, LanesShareAWord) {
  EXPECT_EQ(count_conflicts(strided(Intent::Read, 16, 0), Banks::Interleaved), 0);
  EXPECT_EQ(count_conflicts(strided(Intent::Write, 2, 2), Banks::Interleaved), 0);
}

TEST(Banks, EachHalfOfAPairOfAccessesIsServedAlone) {
  Card card("gfx942");
  card.assemble("v_lshlrev_b32 v1, 3, v0\n ds_read2_b32 v[2:3], v1 offset1:32", 1024);
  ASSERT_TRUE(card.runs("k", {}, {}));
  EXPECT_EQ(card.counters.lds_bank_conflicts, 2 * 2);
}

TEST(Banks, ReadsAndWritesOfOnePatternCountApart) {
  Card card("gfx1100");
  // Each eight adjacent lanes cover the banks, but lanes 20 to 23 meet lanes 0 to 3.
  card.assemble(R"(
    v_bfe_u32 v1, v0, 4, 1
    v_lshlrev_b32 v1, 2, v1
    v_xor_b32 v1, v1, v0
    v_lshlrev_b32 v1, 4, v1
    ds_store_b128 v1, v[4:7]
    ds_load_b128 v[4:7], v1)",
                512);
  ASSERT_TRUE(card.runs("k", {32, 32}, {}));
  EXPECT_EQ(card.counters.lds_bank_conflicts, 4);
}

}  // namespace
}  // namespace kermes::sim::isa
