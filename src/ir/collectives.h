// Work that spans devices. Only Exchange reaches the runtime, and it only moves bytes: every
// collective is exchanges with ordinary ops between them, which fuse with their neighbours. So any
// type and any combiner works on any device, and all members get the same bits.
//
// Five more ops last only from import to partitioning:
//   Rank        The device's own, as an I32.
//   Shard       Its operand, sharded as its attribute says.
//   ShardGroup  Says that its operand is sharded as the others of the group are.
//   Local       The device's block of an array. Along all the axes that its Sharding names, what
//               follows is written for one device.
//   Global      The array that such blocks make up.
#pragma once

#include "ir/axes.h"
#include "ir/builder.h"

namespace kermes::ir {

Value device_rank(Builder& b);
Value shard(Builder& b, Value x, Sharding sharding);
Value to_local(Builder& b, Value x, Sharding manual);
Value to_global(Builder& b, Value x, Sharding manual);
const Sharding& sharding_of(const Op& op);
const Routing& routing_of(const Op& op);

// `pairs` are {from, to}. A device that is sent nothing gets anything at all.
Value permute(Builder& b, Value x, Groups pairs);

// Each member receives the least that the collective allows, but for small arrays, where a round
// saved is worth more. docs/distributed.md has the counts.
class Collective {
 public:
  // `machines` says where each rank is, so that less may cross between them. It may be empty.
  Collective(Builder& b, Groups groups, const Dims& machines = {});

  int64_t members() const { return std::ssize(groups_[0]); }

  // A dimension that is split must be a multiple of the members.
  Value all_gather(Value x, int64_t dim) const;
  Value reduce_scatter(Value x, int64_t dim, const Region& combiner) const;
  Value all_reduce(Value x, const Region& combiner) const;
  Value all_to_all(Value x, int64_t split_dim, int64_t concat_dim) const;
  Value broadcast(Value x) const;  // The first member's.

 private:
  Value gather_rows(Value x, const char* name) const;
  Value reduce_rows(Value rows, const Region& combiner, const char* name) const;
  bool is_worth_two_rounds(Value x) const;

  Builder& b_;
  Groups groups_;
  // The same groups in two stages, if each is several machines' worth of neighbours.
  Groups within_machines_, across_machines_;
};

}  // namespace kermes::ir
