#include "passes/finish_grids.h"

#include "ir/grid.h"
#include "ir/rewrite.h"
#include "support/log.h"

namespace kermes::passes {

using namespace ir;

namespace {

std::optional<std::string> obstacle(const Op& op, bool is_deterministic) {
  if (op.opcode == Opcode::Literal) return "a table of constants";
  if (is_deterministic && accumulates(op) && is_float(op.type().element))
    return "atomics on floats in a deterministic program";
  if (!may_be_resident(op.opcode) && op.opcode != Opcode::ShortReduce)
    return cat("an op, ", op.opcode, ", that needs a kernel of its own");
  return std::nullopt;
}

Values made_atomic(Builder& b, Op op) {
  if (accumulates(op)) std::get<Indexing>(op.attribute).unique = false;
  return keep(b, std::move(op));
}

}  // namespace

RegionPtr finish_grids(const Region& region, bool is_deterministic) {
  return rewrite_nested(region, [&](Builder& b, Op op) {
    if (!is_grid(op)) return keep(b, std::move(op));
    std::optional<std::string> found;
    RegionPtr body = rewrite_nested(*op.regions[0], [&](Builder& inner, Op part) {
      if (!found) found = obstacle(part, is_deterministic);
      return made_atomic(inner, std::move(part));
    });
    if (!found) {
      op.regions[0] = body;
      return keep(b, std::move(op));
    }
    log(LogLevel::Warning, "the Pallas kernel", op.location ? " at " + *op.location : "",
        " runs one step after the other, which is slow, because it has ", *found);
    return grid_as_loop(b, op);
  });
}

}  // namespace kermes::passes
