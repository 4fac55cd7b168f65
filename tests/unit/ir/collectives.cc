// The counts in docs/distributed.md.
#include "ir/collectives.h"

#include <gtest/gtest.h>

#include <functional>

namespace kermes::ir {
namespace {

constexpr int64_t kElements = 1 << 22, kBytes = 4 * kElements;

struct Traffic {
  int64_t received = 0, from_other_machines = 0, rounds = 0;
};

// What the last device receives when `apply` is given an array of `elements`.
Traffic traffic(int64_t machines, int64_t cards, int64_t elements,
                const std::function<Value(const Collective&, Value)>& apply) {
  const int64_t devices = machines * cards, own = devices - 1;
  Dims homes;
  for (int64_t rank = 0; rank < devices; ++rank) homes.push_back(rank / cards);
  Builder b;
  Value x = b.parameter({ElementType::F32, {elements}});
  RegionPtr region = b.finish({apply(Collective(b, {sequence(0, devices)}, homes), x)});

  Traffic total;
  for (const auto& op : region->ops) {
    if (op->opcode != Opcode::Exchange) continue;
    ++total.rounds;
    const auto& [pattern, groups, name] = routing_of(*op);
    bool has_one_source =
        pattern == Routing::Pattern::Scatter || pattern == Routing::Pattern::Permute;
    for (const Dims& group : groups) {
      if (!contains(group, own)) continue;
      Dims sources = has_one_source ? Dims{group[0]} : group;
      for (int64_t source : sources) {
        int64_t bytes = op->type().bytes() / std::ssize(sources);
        if (source != own) total.received += bytes;
        if (homes[source] != homes[own]) total.from_other_machines += bytes;
      }
    }
  }
  return total;
}

const Region& sum() {
  static const RegionPtr region = binary_region(Opcode::Add, ElementType::F32);
  return *region;
}

Value all_reduce(const Collective& among, Value x) { return among.all_reduce(x, sum()); }
Value all_gather(const Collective& among, Value x) { return among.all_gather(x, 0); }
Value scatter(const Collective& among, Value x) { return among.reduce_scatter(x, 0, sum()); }
Value all_to_all(const Collective& among, Value x) { return among.all_to_all(x, 0, 0); }
Value broadcast(const Collective& among, Value x) { return among.broadcast(x); }

TEST(Collectives, EachDeviceReceivesTheLeastThatItCan) {
  for (auto [machines, cards] : {std::pair{1, 2}, {1, 8}, {64, 8}}) {
    const int64_t n = int64_t{machines} * cards, others = kBytes / n * (n - 1);
    EXPECT_EQ(traffic(machines, cards, kElements, all_reduce).received, 2 * others);
    EXPECT_EQ(traffic(machines, cards, kElements / n, all_gather).received, others);
    EXPECT_EQ(traffic(machines, cards, kElements, scatter).received, others);
    EXPECT_EQ(traffic(machines, cards, kElements, all_to_all).received, others);
    EXPECT_EQ(traffic(machines, cards, kElements, broadcast).received, kBytes);
  }
}

TEST(Collectives, WhatAMachineNeedsCrossesToItOnce) {
  const int64_t share = kBytes / 8 / 64 * 63;
  EXPECT_EQ(traffic(64, 8, kElements, all_reduce).from_other_machines, 2 * share);
  EXPECT_EQ(traffic(64, 8, kElements / 512, all_gather).from_other_machines, share);
  EXPECT_EQ(traffic(64, 8, kElements, scatter).from_other_machines, share);
}

TEST(Collectives, ASmallSumTakesOneRound) {
  EXPECT_EQ(traffic(1, 8, 1024, all_reduce).rounds, 1);
  EXPECT_EQ(traffic(1, 8, 1025, all_reduce).rounds, 2);
}

}  // namespace
}  // namespace kermes::ir
