// The first half of fusion: which ops are roots, computed once each. Every other op is recomputed
// inside whatever reads it, and never touches memory.
#pragma once

#include <unordered_map>

#include "plan/plan.h"

namespace kermes::plan {

// From this size on, an array's memory is worth some work to save.
inline constexpr int64_t kLargeBytes = 4 << 20;

// The value whose memory `value` shares: a reshape costs nothing.
ir::Value storage_of(ir::Value value);

// How many of its first operands an op writes in place: its targets, or a loop's carries.
size_t overwritten_by(const ir::Op& op);

// What computing some values involves, down to the roots that they read.
struct Cone {
  // How element i of the reader uses a root: it reads only element i / repeat, or, where repeat
  // is kAnywhere, it may read any.
  static constexpr int64_t kAnywhere = 0;
  struct Read {
    ir::Value root;
    int64_t repeat;
  };
  std::vector<Read> reads;  // One for each root.
  std::vector<const ir::Op*> inlined;
};

class Roots {
 public:
  Roots(const ir::Region& region, const Options& options, const ir::Values& stored = {});

  bool contains(const ir::Op& op) const { return is_root_[op.id]; }
  // `repeat` says how the reader uses `values` themselves.
  Cone cone(const ir::Values& values, int64_t repeat) const;
  // The cone of the operands of an op that is not an anchor.
  Cone cone_of(const ir::Op& op) const;

 private:
  void extend(Cone& cone, std::unordered_map<ir::Value, int64_t>& seen, ir::Value value,
              int64_t repeat) const;

  std::vector<bool> is_root_;
};

}  // namespace kermes::plan
