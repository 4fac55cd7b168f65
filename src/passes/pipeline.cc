#include "passes/pipeline.h"

#include <algorithm>

#include "ir/argmax.h"
#include "ir/grid.h"
#include "ir/rewrite.h"
#include "ir/sums.h"
#include "ir/uses.h"
#include "passes/add_in_place.h"
#include "passes/apply_dot_algorithms.h"
#include "passes/attention/fuse_attention.h"
#include "passes/attention/unstack_scores.h"
#include "passes/expand_composites.h"
#include "passes/expand_powers.h"
#include "passes/expand_thin_dots.h"
#include "passes/finish_grids.h"
#include "passes/fold_transposes.h"
#include "passes/group_products.h"
#include "passes/hoist_invariants.h"
#include "passes/keep_loops_resident.h"
#include "passes/merge_duplicates.h"
#include "passes/merge_reductions.h"
#include "passes/order_by_position.h"
#include "passes/remove_empty.h"
#include "passes/scatter/block_scatters.h"
#include "passes/scatter/fold_scatters.h"
#include "passes/scatter/order_scatters.h"
#include "passes/simplify.h"
#include "passes/simplify_control.h"
#include "passes/sink_masks.h"
#include "passes/split_components.h"
#include "passes/split_long_sums.h"
#include "passes/types/expand_complex.h"
#include "passes/types/expand_narrow.h"
#include "passes/unroll_short_sums.h"
#include "passes/unroll_swaps.h"
#include "passes/widen_sums.h"

namespace kermes::passes {

using namespace ir;

namespace {

using Test = std::function<bool(const Op&)>;

Test is(Opcode opcode) {
  return [=](const Op& op) { return op.opcode == opcode; };
}

Test gives(bool (*test)(const Type&)) {
  return [=](const Op& op) { return std::ranges::any_of(op.types, test); };
}

bool is_control(const Op& op) { return kind(op.opcode) == OpKind::Control; }

bool has_dead_code(const Region& region) {
  std::vector<bool> needed = needed_by(region, region.results);
  return std::ranges::any_of(region.ops, [&](const auto& op) {
    auto within = [](const RegionPtr& inner) { return has_dead_code(*inner); };
    return needed[op->id] ? is_control(*op) && std::ranges::any_of(op->regions, within)
                          : op->opcode != Opcode::Parameter;
  });
}

}  // namespace

Program optimize(Program program, const Options& options) {
  auto run = [&](std::string_view name, auto pass, const auto&... arguments) {
    program.main = pass(*program.main, arguments...);
    if (options.observe) options.observe(name, program);
  };
  // Every pass copies the program, so most run only if it has an op for them.
  auto has = [&](const Test& test) { return any_op(*program.main, test); };
  const bool is_card = bool(options.product_seconds);

  program = expand_composites(std::move(program), options);
  if (has(gives([](const Type& type) { return is_complex(type.element); })))
    run("expand_complex", expand_complex);
  // Sums of 8-bit floats can be seen only until they become bytes.
  if (has([](const Op& op) { return loses_digits(op) && is_narrow(op.type().element); }))
    run("widen_sums", widen_sums);
  // After expand_complex, since a complex number may be converted to a narrow type.
  if (has(gives([](const Type& type) { return is_narrow(type.element); })))
    run("expand_narrow", expand_narrow, options.dot_types);
  if (has(gives([](const Type& type) { return type.size() == 0; })))
    run("remove_empty", remove_empty);
  // Before simplify, which can then fold the constants that have entered loops.
  if (has(is_control)) run("simplify_control", simplify_control);
  if (has(is(Opcode::While))) run("sink_masks", sink_masks);
  run("simplify", simplify);
  run("merge_duplicates", merge_duplicates);
  if (has(may_be_grouped)) {
    run("group_products", group_products);
    run("simplify", simplify);
    run("merge_duplicates", merge_duplicates);  // Products share their groups' tiles.
  }
  if (has(is(Opcode::While)) && has(updates_zeros)) run("add_in_place", add_in_place);
  if (has(transposes_a_dot)) run("fold_transposes", fold_transposes);
  if (has(is(Opcode::Scatter))) run("fold_scatters", fold_scatters);
  // After fold_transposes, so that its result is written in the order that is wanted.
  if (has(is(Opcode::Exp)) && has(is(Opcode::Dot))) {
    if (has(is(Opcode::While))) run("unstack_scores", unstack_scores);
    run("fuse_attention", fuse_attention, options);
  }
  if (has([](const Op& op) {
        return op.opcode == Opcode::Attention || op.opcode == Opcode::AttentionGradient;
      })) {
    run("simplify", simplify);
    run("merge_duplicates", merge_duplicates);  // Layers share a mask's bounds.
  }
  if (is_card && has(allows_less)) run("apply_dot_algorithms", apply_dot_algorithms, options);
  if (!is_card && has(is_simple_power)) run("expand_powers", expand_powers);
  // After fold_scatters, which finds the scatters that add only once to each element.
  if (has([](const Op& op) { return wider_accumulator(op).has_value(); }))
    run("widen_sums", widen_sums);
  // After widen_sums, which makes scatters of its own.
  if (options.orders_scatters && has(depends_on_order)) {
    run("order_scatters", order_scatters);
    run("simplify", simplify);
  }
  // After the passes that match a loop's body as the program wrote it.
  if (has(swaps_carries)) run("unroll_swaps", unroll_swaps);
  // On a card, what left a resident loop would be a launch of its own.
  if (!is_card && has(is(Opcode::While))) run("hoist_invariants", hoist_invariants);
  // Before expand_thin_dots, which rewrites every dot that has come to be in a Resident.
  if (has(is_control)) run("keep_loops_resident", keep_loops_resident, is_card);
  if (has(is(Opcode::Resident)) ||
      has([](const Op& op) { return op.opcode == Opcode::Dot && is_thin(op); }))
    run("expand_thin_dots", expand_thin_dots);
  // Before split_long_sums, which hides the positions behind a reshape.
  if (has(carries_positions)) run("order_by_position", order_by_position);
  if (has(sums_short_vectors)) run("split_components", split_components);
  if (has(is_column_sum)) run("merge_reductions", merge_reductions);
  // After simplify, which has made each initial value safe to apply more than once.
  if (has([&](const Op& op) { return is_long_sum(op, options); }))
    run("split_long_sums", split_long_sums, options);
  // Only the planner and the schedules know the ops that block_scatters and unroll_short_sums make.
  if (has(needs_blocks)) run("block_scatters", block_scatters);
  if (has(can_simplify)) run("simplify", simplify);
  if (has(is_short_sum)) run("unroll_short_sums", unroll_short_sums);
  // After every pass that makes ops of its own.
  if (has(is_grid)) run("finish_grids", finish_grids, options.orders_scatters);
  if (has_dead_code(*program.main)) run("remove_dead_code", rewrite_nested, keep);
  return program;
}

}  // namespace kermes::passes
