// The values of one region, as the threads of a workgroup see them.
//
// A product, a reduction, a carry and a read of a written array are held in registers from where
// they are made. All other values are computed when they are asked for, in the layout that is
// wanted.
#pragma once

#include "schedule/elements.h"
#include "schedule/gpu/block/workgroup.h"

namespace kermes::schedule::gpu::block {

class Scope {
 public:
  struct Facts {
    // The layout that costs nothing, if there is one: that of what it is made from.
    std::optional<Layout> home;
    // Of the ops that compute it from what is held or loaded: the longest chain, and how many there
    // are if none is shared, as none is when a view reads at several places.
    int depth = 0, cost = 1;
    Steps order;                // Its steps, from the one that is contiguous in memory.
    bool is_invariant = false;  // The innermost loop does not change it.
  };

  Scope(Workgroup& group, const ir::Region& region);

  // Each value is given by one of these before it is asked for.
  void define(const ir::Op& op);
  void supply(ir::Value value, Elements::Source source);
  void hold(ir::Value value, const Share& share);
  // In the `free_layout` of `like`, which is the value itself unless that is given.
  void hold_freely(ir::Value value, const Share& share, ir::Value like = {});
  void forward(ir::Value parameter, Scope& outer, ir::Value operand, bool is_in_loop);

  const Facts& facts(ir::Value value) const { return entries_.at(value); }
  Layout free_layout(ir::Value value) const;
  Layout natural_layout(ir::Value value) const;
  Share at(ir::Value value, const Layout& wanted);
  kernel::Value scalar(ir::Value value) { return at(value, natural_layout(value)).vectors[0]; }

  Elements elements;

 private:
  struct Entry : Facts {
    std::vector<Share> shares;
    bool is_held = false, is_supplied = false, is_hoisted = false;
    Scope* outer = nullptr;
    ir::Value operand;  // In `outer`.
    ir::Value like;
  };

  void keep(ir::Value value, const Share& share);
  Share make(ir::Value value, const Layout& wanted);
  Share compute(const ir::Op& op, const Layout& wanted);
  Share load(ir::Value value, const Layout& wanted);

  Workgroup& group_;
  kernel::Builder& b_;
  std::unordered_map<ir::Value, Entry> entries_;
};

// How many of a thread's registers a share takes.
int registers(const Layout& layout, ir::ElementType element);
void require_room(const Workgroup& group, const Layout& layout, ir::ElementType element);

}  // namespace kermes::schedule::gpu::block
