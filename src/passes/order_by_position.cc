#include "passes/order_by_position.h"

#include "ir/argmax.h"
#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;

RegionPtr order_by_position(const Region& region) {
  return rewrite_nested(region, [](Builder& b, Op op) {
    if (carries_positions(op)) {
      op.regions[0] = in_order_of_position(*op.regions[0]);
    }
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
