// Races in global memory within a kernel, each beside the nearest kernel that is correct.
#include "isa/races.h"

#include <algorithm>

#include "sim_isa/card.h"

namespace kermes::sim::isa {
namespace {

// Each workgroup has 128 work-items. %own is the work-item's word, %near that of one in another
// wave, and %far that of one in another workgroup. %cell is the same for all.
constexpr char kKernel[] = R"(
  @flag = internal addrspace(3) global i32 poison

  define internal void @barrier() alwaysinline {
    fence syncscope("workgroup") release
    call void @llvm.amdgcn.s.barrier()
    fence syncscope("workgroup") acquire
    ret void
  }

  define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(1) %out,
                               ptr addrspace(1) %cell) {
  entry:
    %group = call i32 @llvm.amdgcn.workgroup.id.x()
    %item = call i32 @llvm.amdgcn.workitem.id.x()
    %first = mul i32 %group, 128
    %i = add i32 %first, %item
    %i.near = xor i32 %i, 64
    %i.far = xor i32 %i, 128
    %own = getelementptr i32, ptr addrspace(1) %data, i32 %i
    %near = getelementptr i32, ptr addrspace(1) %data, i32 %i.near
    %far = getelementptr i32, ptr addrspace(1) %data, i32 %i.far
    %result = getelementptr i32, ptr addrspace(1) %out, i32 %i
    $body
    ret void
  })";

constexpr int kSeeds = 8;
constexpr char kBarrier[] = "call void @barrier()\n";

std::string write(const std::string& place, const std::string& value = "%i") {
  return "store i32 " + value + ", ptr addrspace(1) " + place + "\n";
}

std::string read(const std::string& place) {
  return "%x = load i32, ptr addrspace(1) " + place + "\n" + write("%result", "%x");
}

std::string update(const std::string& verb, const std::string& place) {
  return "atomicrmw " + verb + " ptr addrspace(1) " + place +
         ", i32 1 syncscope(\"agent\") monotonic\n";
}

// Counts the workgroups that have come by, and ends all but the last.
constexpr char kOnlyTheLast[] = R"(
    %leads = icmp eq i32 %item, 0
    br i1 %leads, label %count, label %counted
  count:
    %before = atomicrmw add ptr addrspace(1) %cell, i32 1 syncscope("agent") acq_rel
    store i32 %before, ptr addrspace(3) @flag
    br label %counted
  counted:
    call void @barrier()
    $between
    %others = load i32, ptr addrspace(3) @flag
    %is_last = icmp eq i32 %others, 3
    br i1 %is_last, label %last, label %early
  early:
    ret void
  last:
)";

class Races : public CardTest {
 protected:
  Races() { card_.keeps_history = true; }

  // A line for each seed that gives a fault.
  std::string fault_of(const std::string& body, bool any_writer = false) {
    card_.compile(fill_in(kKernel, {{"body", body}}));
    std::string messages;
    for (uint64_t seed = 0; seed < kSeeds; ++seed) {
      RaceCheck races(1, nullptr, any_writer);
      const auto buffer = [&] { return card_.upload(std::vector<uint32_t>(512)).data(); };
      Dispatch dispatch = card_.prepare("k", {512, 128}, {buffer(), buffer(), buffer()});
      dispatch.seed = seed;
      dispatch.races = &races;
      if (const std::optional<Fault> fault = card_.run(dispatch)) messages += fault->message + "\n";
    }
    return messages;
  }

  void expect_race(const std::string& body, const std::string& words, bool any_writer = false) {
    const std::string message = fault_of(body, any_writer);
    EXPECT_EQ(std::ranges::count(message, '\n'), kSeeds) << body << " gives: " << message;
    EXPECT_NE(message.find("(a race)"), std::string::npos) << body << " gives: " << message;
    EXPECT_NE(message.find(words), std::string::npos) << body << " gives: " << message;
  }
};

KERMES_TEST_ON_FAMILIES(Races, "gfx942", "gfx1100", "gfx1201");

TEST_P(Races, ABarrierOrdersWavesButNotWorkgroups) {
  EXPECT_EQ(fault_of(write("%own") + kBarrier + read("%near") + kBarrier + write("%own", "7")), "");
  expect_race(write("%own") + read("%near"), "with no barrier between");
  expect_race(write("%own") + kBarrier + read("%near") + write("%own", "7"), "another wave");
  expect_race(write("%own") + kBarrier + read("%far"), "another workgroup");
}

TEST_P(Races, AWorkgroupsOwnReadDoesNotHideAnothers) {
  expect_race(read("%cell") + kBarrier + R"(
      %is_one = icmp eq i32 %i, 0
      br i1 %is_one, label %one, label %rest
    rest:
      ret void
    one:)" + write("%cell", "7"),
              "another workgroup");
}

TEST_P(Races, WritesRaceIfTheyDiffer) {
  EXPECT_EQ(fault_of(write("%cell", "7")), "");
  expect_race(write("%cell", "%group"), "which another workgroup wrote");
  EXPECT_EQ(fault_of(write("%cell", "%group"), /*any_writer=*/true), "");
  expect_race(write("%own") + read("%far"), "another workgroup", /*any_writer=*/true);
}

TEST_P(Races, WorkgroupsMayShareAWordByteByByte) {
  const std::string byte = R"(
    %p = getelementptr [4 x i8], ptr addrspace(1) %data, i32 %item, i32 %group
    %value = trunc i32 %group to i8
    store i8 %value, ptr addrspace(1) %p
  )";
  EXPECT_EQ(fault_of(byte), "");
  expect_race(byte + kBarrier + "%word = getelementptr i32, ptr addrspace(1) %data, i32 %item\n" +
                  read("%word"),
              "another workgroup");
}

TEST_P(Races, AtomicsRaceOnlyWithPlainAccesses) {
  EXPECT_EQ(fault_of(update("add", "%own") + update("add", "%far")), "");
  EXPECT_EQ(fault_of(update("nand", "%cell")), "");  // A load, and a loop of compare-and-swap.
  EXPECT_EQ(fault_of(update("add", "%own") +
                     "%x = load atomic i32, ptr addrspace(1) %far syncscope(\"agent\") monotonic, "
                     "align 4\n" +
                     write("%result", "%x")),
            "");
  const std::string one_reads = R"(
      %is_one = icmp eq i32 %group, 0
      br i1 %is_one, label %one, label %rest
    rest:)" + update("add", "%cell") +
                                "ret void\n one:" + read("%cell");
  expect_race(one_reads, "which another workgroup updated");
  expect_race(update("add", "%own") + read("%far"), "which another workgroup read");
  expect_race(write("%own") + update("add", "%far"), "another workgroup");
}

TEST_P(Races, AnAtomicPassesOnWhatCameBeforeIt) {
  const auto last = [](const std::string& between) {
    return fill_in(kOnlyTheLast, {{"between", between}}) + R"(
      %i.all = shl i32 %item, 2
      %all = getelementptr i32, ptr addrspace(1) %data, i32 %i.all
    )" + read("%all");
  };
  EXPECT_EQ(fault_of(write("%own") + kBarrier + last("")), "");
  expect_race(last(write("%own")), "which another workgroup wrote");
}

}  // namespace
}  // namespace kermes::sim::isa
