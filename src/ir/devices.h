// The attributes of programs for several devices. Each device runs the same program, and has a
// rank: replica * partitions + partition.
#pragma once

#include "ir/type.h"

namespace kermes::ir {

// A device's coordinate along an axis is rank / stride % size. So axes need no mesh to name them,
// and those of different meshes can be compared. A size is prime: a longer axis is a list of these.
struct Axis {
  int64_t stride = 1, size = 1;
  bool operator==(const Axis&) const = default;
};

using Axes = std::vector<Axis>;  // Major to minor.

// Which part of an array each device holds. Along any other axis, devices hold the same.
struct Sharding {
  std::vector<Axes> dims;  // The axes that cut each dimension into equal blocks.
  Axes unreduced;          // The array is the sum of what the devices along these hold.
  Dims open;               // The dimensions that partitioning may cut further,
  Axes replicated;         // but not along these.
  Dims order;              // Unless empty, device order[i] holds what rank i would.
  bool operator==(const Sharding&) const = default;
};

// Who sends what to whom in an Exchange, within each group of n ranks.
struct Routing {
  enum class Pattern {
    Gather,    // [...] to [n, ...]: row j is the operand of member j.
    AllToAll,  // [n, ...] to the same: row j of member i is row i of member j.
    Scatter,   // [n, ...] to [...]: member i gets row i of the first member.
    Permute,   // Groups are {from, to}. A device that is sent nothing gets anything at all.
  };
  Pattern pattern = Pattern::Gather;
  std::vector<Dims> groups;
  std::string collective;  // What it is a part of, as XLA names it: "all-reduce".
  bool operator==(const Routing&) const = default;
};

std::string to_string(const Sharding& sharding);
std::string to_string(const Routing& routing);

}  // namespace kermes::ir
