#include "runtime/executor/replay.h"

#include <gtest/gtest.h>

#include "ir/builder.h"

namespace kermes::runtime {
namespace {

using Kind = plan::Buffer::Kind;
using After = std::vector<std::vector<int>>;

// Fusion 0 reads its first argument and writes its second. Fusion 1 overwrites its only one.
After dependencies(const std::vector<plan::Buffer>& buffers, const plan::Steps& steps,
                   int times = 1) {
  ir::Builder b;
  ir::RegionPtr body = b.finish({b.parameter({ir::ElementType::F32, {}})});
  Replay replay({{.body = body, .reused = {std::nullopt}}, {.body = body, .reused = {0}}});
  plan::Plan plan{.buffers = buffers, .temporary_bytes = 1024};
  After after;
  for (const Command& command : replay.commands(plan, std::vector<KernelPtr>(2), steps, times)) {
    after.push_back(command.after);
  }
  return after;
}

plan::Step step(plan::BufferId from, plan::BufferId to) { return {plan::Launch{0, {from, to}}}; }
plan::Step in_place(plan::BufferId id) { return {plan::Launch{1, {id}}}; }

std::vector<plan::Buffer> apart() { return {4, {.kind = Kind::Result, .bytes = 256}}; }

TEST(Replay, ReadersWaitForTheWriterAndNotForEachOther) {
  EXPECT_EQ(dependencies(apart(), {step(0, 1), step(1, 2), {plan::Copy{.from = 1, .to = 3}}}),
            (After{{}, {0}, {0}}));
}

TEST(Replay, AWriterWaitsForEveryReaderAndForNothingImplied) {
  EXPECT_EQ(dependencies(apart(), {in_place(0), step(0, 1), step(0, 2), in_place(0)}),
            (After{{}, {0}, {0}, {1, 2}}));
}

TEST(Replay, TemporariesThatShareBytesAreOrdered) {
  std::vector<plan::Buffer> buffers = {{.bytes = 512, .offset = 0},
                                       {.bytes = 256, .offset = 256},
                                       {.bytes = 256, .offset = 512},
                                       {.bytes = 1024, .offset = 0}};
  EXPECT_EQ(dependencies(buffers, {in_place(0), in_place(1), in_place(2), in_place(3)}),
            (After{{}, {0}, {}, {1, 2}}));
}

TEST(Replay, EachTripOfALoopFollowsTheLast) {
  EXPECT_EQ(dependencies(apart(), {in_place(0), in_place(1)}, 2), (After{{}, {}, {0}, {1}}));
}

}  // namespace
}  // namespace kermes::runtime
