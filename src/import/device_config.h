// The devices that a program is compiled for.
#pragma once

#include "ir/type.h"

namespace kermes::import {

struct DeviceConfig {
  int64_t replicas = 1, partitions = 1;
  // Whether a parameter or a result that has no sharding may be given one. One entry stands for
  // all, and none for false.
  ir::Dims free_parameters, free_results;
  ir::Dims machines;  // The process of each rank. Empty if all are in this one.

  int64_t devices() const { return replicas * partitions; }
};

}  // namespace kermes::import
