// One device's view of a region that all of them run.
#pragma once

#include "ir/collectives.h"
#include "ir/term.h"

namespace kermes::partition {

// What changes no sum. For floats that is -0, since adding +0 would turn a -0 into +0.
inline ir::Scalar additive_identity(ir::ElementType type) { return ir::Scalar::of(type, -0.0); }

struct LocalDevice {
  // The device's coordinate along `axes`, times `block`.
  ir::Term offset(const ir::Axes& axes, int64_t block) const;
  // `x` where `holds`, broadcast by `mapping`, says so, and elsewhere the additive identity.
  ir::Value or_zero(ir::Value holds, const ir::Dims& mapping, ir::Value x) const;
  ir::Collective along(const ir::Axes& axes) const {
    return {b, ir::groups_along(axes, devices), machines};
  }

  ir::Builder& b;
  ir::Value rank;
  int64_t devices;
  const ir::Dims& machines;
};

}  // namespace kermes::partition
