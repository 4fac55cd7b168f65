// One device's view of a region that all of them run.
#pragma once

#include "ir/collectives.h"
#include "ir/term.h"

namespace kermes::partition {

struct Member {
  // The device's coordinate along `axes`, times `block`.
  ir::Term offset(const ir::Axes& axes, int64_t block) const;
  // `x` where the scalar or array `holds` says so, and elsewhere what changes no sum.
  ir::Value or_nothing(ir::Value holds, const ir::Dims& mapping, ir::Value x) const;
  ir::Collective along(const ir::Axes& axes) const {
    return {b, ir::groups_along(axes, devices), machines};
  }

  ir::Builder& b;
  ir::Value rank;
  int64_t devices;
  const ir::Dims& machines;
};

}  // namespace kermes::partition
