#include "passes/expand_composites.h"

#include "expand/linalg/lapack.h"
#include "expand/linalg/routines.h"
#include "expand/sort.h"
#include "expand/windows.h"
#include "ir/rewrite.h"
#include "ir/uses.h"
#include "support/error.h"

namespace kermes::passes {

using namespace ir;

namespace {

// One op may become thousands. This is far above any real program's need.
constexpr int64_t kMaxExpandedOps = int64_t{1} << 23;

bool is_composite(const Op& op) { return kind(op.opcode) == OpKind::Composite; }

std::string at(const Op& op) { return op.location ? " at " + *op.location : ""; }

Values expanded(Builder& b, const Op& op, const Options& options) {
  switch (op.opcode) {
    case Opcode::Convolution:
      return {expand::convolution_as_dots(b, op.operands[0], op.operands[1],
                                          *op.get<ConvolutionPtr>(), op.type().element)};
    case Opcode::Sort: {
      auto [dim, kept] = op.get<Sorting>();
      return expand::sort(b, op.operands, dim, *op.regions[0], kept, options.sort_block_bytes);
    }
    case Opcode::LinearAlgebra:
      if (expand::linalg::suits_lapack(op) && options.has_lapack && options.has_lapack())
        return expand::linalg::call_lapack(b, op);
      return expand::linalg::run_routine(b, op, options.launches_are_costly);
    case Opcode::CustomCall:
      unimplemented("custom_call: the target ", op.get<Callee>().target, " is not supported",
                    at(op),
                    ". Kermes calls only handlers for the CPU, through jax.ffi: register one, or "
                    "use the library's plain JAX implementation");
    default:
      internal_error(cat(op.opcode, " has no expansion"));
  }
}

RegionPtr expand_within(const Region& region, const Options& options) {
  Values annotations;  // These guide partitioning even if nothing uses them.
  for (const auto& op : region.ops) {
    if (op->opcode == Opcode::Shard || op->opcode == Opcode::ShardGroup)
      annotations.push_back(op->result());
  }
  auto rule = [&](Builder& b, Op op) {
    if (kind(op.opcode) == OpKind::Control) {
      for (RegionPtr& inner : op.regions) inner = expand_within(*inner, options);
    }
    if (!is_composite(op)) return keep(b, std::move(op));
    Values results = expanded(b, op, options);
    KERMES_CHECK(types_of(results) == op.types);
    if (results[0].op->id > kMaxExpandedOps)
      invalid_argument(op.opcode, ": the program is too large once its ops are expanded", at(op));
    return results;
  };
  Builder b;
  Values parameters = b.parameters(types_of(region.parameters));
  return b.finish(inline_region(b, region, parameters, rule, annotations));
}

}  // namespace

Program expand_composites(Program program, const Options& options) {
  if (!any_op(*program.main, is_composite)) return program;
  program.main = expand_within(*program.main, options);
  if (options.observe) options.observe("expand_composites", program);
  return program;
}

}  // namespace kermes::passes
