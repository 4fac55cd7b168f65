// The arrays that a grid writes. In the tensor IR each write makes a new value, and here all of
// those are one array, so only the newest may be used.
#pragma once

#include "schedule/gpu/block/scope.h"

namespace kermes::schedule::gpu::block {

class Arrays {
 public:
  Arrays(Workgroup& group, Arguments arrays);

  // The array that a value is, if any.
  std::optional<int> find(ir::Value value) const;
  // The same for a result of a region that is yet to be written, given the region's operands.
  std::optional<int> find(ir::Value result, const ir::Values& operands) const;
  void require_newest(ir::Value value, int array) const;

  void renew(Scope& scope, ir::Value value, int array);
  void alias(ir::Value value, ir::Value original);
  void forget(ir::Value value) { values_.erase(value); }  // Two ops may have one region.

  void write(Scope& scope, const ir::Op& update_or_scatter);

  std::vector<int> versions;  // By array.
  int open_loops = 0;

 private:
  struct Version {
    int array, number;
  };

  void store(Scope& scope, const ir::Op& op, const Share& share, const kernel::ArrayRef& target);

  Workgroup& group_;
  Arguments arrays_;
  std::unordered_map<ir::Value, Version> values_;
  std::set<int> written_;
  int newest_ = 0;
};

}  // namespace kermes::schedule::gpu::block
