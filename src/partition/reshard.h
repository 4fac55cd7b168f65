// From one layout of an array to another.
#pragma once

#include "partition/member.h"

namespace kermes::partition {

// A device's part of an array.
struct Block {
  ir::Value value;
  ir::Sharding layout;
};

bool is_same_layout(const ir::Sharding& a, const ir::Sharding& b);

ir::Value reshard(const Member& member, Block block, const ir::Sharding& to);

}  // namespace kermes::partition
