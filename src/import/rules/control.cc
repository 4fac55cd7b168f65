// Calls, tuples and tokens, and the ops that mean nothing on one device.
#include "import/bounded/sizes.h"
#include "import/rules/rules.h"
#include "support/text.h"

namespace kermes::import {
namespace {

using ir::ElementType;
using ir::Value;
using ir::Values;

Values call(Site& site) { return site.inline_call(site.text("callee")); }

Values composite(Site& site) {
  std::string_view name = site.text("name");
  if (!bounded::any_has_sizes(site.operands)) {
    if (name == "chlo.erf") return {site.b.apply(ir::Opcode::Erf, site.operands)};
    if (name == "chlo.top_k") return apply_rule(name, site);
  }
  return site.inline_call(site.text("decomposition"));
}

Values optimization_barrier(Site& site) {
  return site.operands.empty() ? Values{} : site.b.barrier(site.operands);
}

Values get_tuple_element(Site& site) {
  site.require(site.op.operands.size() == 1 && site.op.operands[0].type->tuple, "it takes a tuple");
  const std::vector<const tree::Type*>& members = *site.op.operands[0].type->tuple;
  int64_t index = site.dimension("index", members.size()), first = 0;
  for (int64_t i = 0; i < index; ++i) first += members[i]->leaves;
  return site.operand_range(first, first + members[index]->leaves);
}

// The IR keeps effects in the order that they are written in, so a token has nothing to order.
Values token(Site& site) { return {site.b.constant({ElementType::Bool}, {0})}; }

int64_t host_channel(Site& site) {
  if (!site.integer("is_host_transfer")) site.unsupported("a transfer between devices");
  return site.integer("channel_id");
}

Values send(Site& site) {
  if (site.operands.size() != 2) site.unsupported("sending other than one array");
  site.b.add({ir::Opcode::Send, {site.operand(0)}, {}, host_channel(site)});
  return token(site);
}

Values receive(Site& site) {
  if (site.result_types.size() != 2) site.unsupported("receiving other than one array");
  Value array =
      site.b.add({ir::Opcode::Recv, {}, {site.result_type()}, host_channel(site)}).result();
  return {array, token(site)[0]};
}

Values pass_through(Site& site) { return site.operands; }
Values ignore(Site&) { return {}; }
Values inline_region(Site& site) { return site.inline_region(); }
Values device_id(Site& site) { return {site.b.constant({ElementType::U32})}; }

// Groups may also be named by the axes of a mesh, which on one device have one device each.
Values collective(Site& site) {
  const auto* groups = tree::find<tree::Tensor>(site.op.attributes, "replica_groups");
  int64_t members = groups ? groups->type.size() : 0;
  // TensorFlow sends each member of a group a program of one replica. Alone, it would be wrong.
  if (members > 1 || (members == 1 && (*groups)[0].bits != 0)) {
    site.unsupported("a group of several devices");
  }
  return site.operands;
}

// A device that is sent nothing gets zeros.
Values collective_permute(Site& site) {
  ir::Dims pairs = site.dims("source_target_pairs");
  if (pairs.empty()) return {site.b.constant_like(site.operand(0), 0)};
  if (pairs != ir::Dims{0, 0}) site.unsupported("a group of several devices");
  return site.operands;
}

Values custom_call(Site& site) {
  std::string_view target = site.text("call_target_name");
  for (std::string_view hint :
       {"Sharding", "LayoutConstraint", "annotate_device_placement", "SPMDFullToShardShape",
        "SPMDShardToFullShape", "SetBound", "xla.sdy.FuncResultSharding"}) {
    if (target == hint) return site.operands;
  }
  if (target == "dce_sink") return {};  // It asks for work that nothing can observe.
  if (target.starts_with("check.")) return check_call(site);
  site.unsupported(cat("the target ", target));
}

constexpr NamedRule kRules[] = {
    {"after_all", token},
    {"all_gather", collective},
    {"all_reduce", collective},
    {"all_to_all", collective},
    {"builtin.unrealized_conversion_cast", pass_through},
    {"call", call},
    {"collective_broadcast", collective},
    {"collective_permute", collective_permute},
    {"collective_reduce", collective},
    {"composite", composite},
    {"create_token", token},
    {"cross-replica-sum", collective},
    {"custom_call", custom_call},
    {"get_tuple_element", get_tuple_element},
    {"optimization_barrier", optimization_barrier},
    {"partition_id", device_id},
    {"recv", receive},
    {"reduce_scatter", collective},
    {"replica_id", device_id},
    {"sdy.manual_computation", inline_region},
    {"sdy.named_computation", inline_region},
    {"sdy.propagation_barrier", pass_through},
    {"sdy.reshard", pass_through},
    {"sdy.sharding_constraint", pass_through},
    {"sdy.sharding_group", ignore},
    {"send", send},
    {"tuple", pass_through},
};

}  // namespace

Rules control_rules() { return kRules; }

}  // namespace kermes::import
