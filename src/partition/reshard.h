// From one sharding of an array to another.
#pragma once

#include "partition/local_device.h"

namespace kermes::partition {

// A device's part of an array.
struct Block {
  ir::Value value;
  ir::Sharding sharding;
};

bool is_same_sharding(const ir::Sharding& a, const ir::Sharding& b);

ir::Value reshard(const LocalDevice& device, Block block, const ir::Sharding& to);

}  // namespace kermes::partition
