// Calls, tuples and tokens, and the hints that change no value.
#include "import/bounded/sizes.h"
#include "import/device_config.h"
#include "import/rules/rules.h"
#include "support/text.h"

namespace kermes::import {
namespace {

using ir::ElementType;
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

// How the TensorFlow adapter puts programs of its own into one that XLA builds.
Values embedded(Site& site) { return site.inline_text(site.text("backend_config")); }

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

Values pass_through(Site& site) { return site.operands; }

Values place(Site& site) {
  const auto* attributes =
      tree::find<tree::Dictionary>(site.op.attributes, "mhlo.frontend_attributes");
  const auto* kind =
      attributes ? tree::find<std::string_view>(*attributes, "_xla_buffer_placement") : nullptr;
  if (!kind || site.operands.empty()) return site.operands;
  using enum ir::Placement::Memory;
  return site.b.barrier(site.operands, {kind->ends_with("host") ? Host : Device});
}

Values custom_call(Site& site) {
  std::string_view target = site.text("call_target_name");
  if (target.starts_with("SPMD") && site.device_config().partitions > 1) {
    site.unsupported("GSPMD's form of manual partitioning");
  }
  if (target == "annotate_device_placement") return place(site);
  for (std::string_view hint : {"Sharding", "LayoutConstraint", "SPMDFullToShardShape",
                                "SPMDShardToFullShape", "SetBound", "xla.sdy.FuncResultSharding"}) {
    if (target == hint) return site.operands;
  }
  if (target == "dce_sink") return {};  // It asks for work that nothing can observe.
  if (target.starts_with("check.")) return check_call(site);
  const auto* config = tree::find<std::string_view>(site.op.attributes, "backend_config");
  ir::Callee callee{std::string(target), std::make_shared<const std::string>(config ? *config : ""),
                    site.integer("has_side_effect") != 0};
  return site.b.add({ir::Opcode::CustomCall, site.operands, site.result_types, callee}).results();
}

constexpr NamedRule kRules[] = {
    {"after_all", token},
    {"builtin.unrealized_conversion_cast", pass_through},
    {"call", call},
    {"composite", composite},
    {"create_token", token},
    {"custom_call", custom_call},
    {"get_tuple_element", get_tuple_element},
    {"optimization_barrier", optimization_barrier},
    {"tuple", pass_through},
    {"@kermes.inline", embedded},
};

}  // namespace

Rules control_rules() { return kRules; }

}  // namespace kermes::import
