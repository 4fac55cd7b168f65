// Follows an element of a tensor back through transposes, reshapes and broadcasts. The loops that
// visit it are cut into axes until its place in every tensor on the way is a plain sum of strides.
#pragma once

#include <map>

#include "ir/builder.h"
#include "ir/index.h"

namespace kermes::passes {

// Each element of `value` in turn, as the axes advance.
struct Element {
  ir::Value value;
  ir::Index offset;

  const ir::Op& op() const { return *value.op; }
  bool is(ir::Opcode opcode) const { return value.is(opcode); }
  bool operator==(const Element&) const = default;
};

// Loops and axes are known by their numbers. A list of either has the outermost first.
class LoopAxes {
 public:
  int64_t add_loop(int64_t size);
  ir::Dims of_loops(const ir::Dims& loops) const;

  ir::Dims sizes(const ir::Dims& axes) const { return ir::pick(sizes_, axes); }
  int64_t extent(const ir::Dims& axes) const { return ir::product(sizes(axes)); }
  ir::Index offset(const ir::Dims& axes) const;
  // Those of `axes` that move `index`.
  ir::Dims moving(const ir::Index& index, ir::Dims axes) const;
  // In the order that they lie in memory.
  ir::Dims by_stride(const ir::Index& offset, ir::Dims axes) const;

  // These two stop short, with none or at a view, where a dimension begins within an axis.
  std::optional<ir::Indices> indices(const ir::Index& offset, const ir::Dims& dims);
  Element source(Element x);
  // Cuts such an axis, if one was met that can be cut. Elements found so far are then void.
  bool refine();

  // A view of `x` with one dimension for each list of axes. They include all that move it.
  ir::Value arrange(ir::Builder& b, const Element& x, const std::vector<ir::Dims>& dims) const;
  // The reverse: `x` has the elements of `target`, with its axes in the order `own`.
  ir::Value restore(ir::Builder& b, ir::Value x, const ir::Dims& own, const Element& target) const;

  // Carries offsets from another search's axes to these.
  struct Translation {
    std::optional<Element> operator()(const Element& x) const;
    std::map<int64_t, ir::Index> places;  // For each of its axes that is known.
  };
  // From two views of one tensor. It stops short as `indices` does.
  std::optional<Translation> translation(const Element& own, const LoopAxes& others,
                                         const Element& theirs);

 private:
  ir::Index variable(int64_t axis) const;

  ir::Dims sizes_;               // By axis. None is 1.
  std::vector<ir::Dims> loops_;  // The axes of each.
  struct Cut {
    int64_t axis, inner_size;
  };
  std::optional<Cut> wanted_;
};

}  // namespace kermes::passes
