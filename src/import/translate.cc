#include "import/translate.h"

#include "import/bounded/results.h"
#include "import/bounded/rules.h"
#include "import/limits.h"
#include "import/meshes.h"
#include "import/quantization.h"
#include "import/rules/rules.h"
#include "import/seed.h"
#include "support/error.h"

namespace kermes::import {
namespace {

Rule find_rule(std::string_view name) {
  static const auto* const rules = [] {
    auto* all = new std::unordered_map<std::string_view, Rule>;
    for (Rules subject : {check_rules(),     arithmetic_rules(), bit_rules(),      movement_rules(),
                          indexing_rules(),  reduction_rules(),  fft_rules(),      sort_rules(),
                          random_rules(),    control_rules(),    region_rules(),   linalg_rules(),
                          product_rules(),   batch_norm_rules(), dynamic_rules(),  chlo_rules(),
                          chlo_scan_rules(), collective_rules(), sharding_rules(), transfer_rules(),
                          grid_rules()}) {
      all->insert(subject.begin(), subject.end());
    }
    return all;
  }();
  auto found = rules->find(name);
  return found == rules->end() ? nullptr : found->second;
}

void bind_values(Bindings& bindings, const std::vector<tree::Value>& names,
                 const ir::Values& values) {
  for (auto next = values.begin(); tree::Value name : names) {
    bindings[name.id].assign(next, next + name.type->leaves);
    next += name.type->leaves;
  }
}

void require_supported(const std::vector<tree::Value>& values, std::string_view user,
                       const ir::Location& location) {
  for (tree::Value value : values) {
    if (value.type->unsupported.empty()) continue;
    unimplemented(user, ": the type ", value.type->unsupported, " is not supported", at(location));
  }
}

// Without recursion, as tuples may nest to any depth.
void append_leaves(const tree::Type& type, std::vector<ir::Type>& leaves) {
  for (std::vector pending{&type}; !pending.empty();) {
    const tree::Type& next = *pending.back();
    pending.pop_back();
    if (!next.tuple) {
      leaves.push_back(next.tensor);
    } else if (next.leaves > 0) {
      pending.insert(pending.end(), next.tuple->rbegin(), next.tuple->rend());
    }
  }
}

ir::Values translate_op(Site& site) {
  Rule rule = nullptr;
  if (site.op.name == "custom_call") rule = find_rule(cat('@', site.text("call_target_name")));
  if (!rule) rule = find_rule(site.op.name);
  if (!rule) site.unsupported("this op");
  ir::Values results = bounded::any_has_sizes(site.operands) ? bounded::apply_sized(rule, site)
                                                             : apply_quantized(rule, site);
  site.require_results(results);
  return results;
}

// Parameters and constants have no source line of their own, so an error about the type of one
// names its first user.
std::vector<ir::Type> parameter_types(const tree::Block& main) {
  for (const tree::Op& op : main.ops) {
    if (op.name == "constant") continue;
    require_supported(op.results, op.name, op.location);
    require_supported(op.operands, op.name, op.location);
  }
  return flat_types(main.parameters, "main", nullptr);
}

std::vector<ir::Donation> donations_of(const tree::Op& main, const ir::Values& arguments,
                                       const ir::Values& results) {
  const auto* attributes = tree::find<tree::Array>(main.attributes, "arg_attrs");
  const std::vector<tree::Value>& parameters = main.regions[0].parameters;
  std::vector<ir::Donation> donations;
  if (!attributes || attributes->size() != parameters.size()) return donations;
  for (int i = 0, flat = 0; i < std::ssize(parameters); flat += parameters[i++].type->leaves) {
    const auto* marks = std::get_if<tree::Dictionary>(&(*attributes)[i]->value);
    if (!marks || parameters[i].type->tuple) continue;
    if (const auto* result = tree::find<int64_t>(*marks, "tf.aliasing_output")) {
      bool fits = *result >= 0 && *result < std::ssize(results) &&
                  results[*result].type().bytes() == arguments[flat].type().bytes();
      if (!fits) {
        invalid_argument("main: parameter ", i, " is donated to result ", *result,
                         ", which must exist and be of its size");
      }
      donations.push_back({flat, *result});
    } else if (const auto* donor = tree::find<int64_t>(*marks, "jax.buffer_donor");
               donor && *donor) {
      donations.push_back({flat});
    }
  }
  return donations;
}

}  // namespace

ir::Values apply_rule(std::string_view name, Site& site) { return find_rule(name)(site); }

std::string at(const ir::Location& location) { return location ? " at " + *location : ""; }

std::vector<ir::Type> flat_types(const std::vector<tree::Value>& values, std::string_view user,
                                 const ir::Location& location) {
  require_supported(values, user, location);
  std::vector<ir::Type> types;
  for (tree::Value value : values) {
    append_leaves(*value.type, types);
    if (std::ssize(types) > kMaxSize) invalid_argument(user, ": too many values", at(location));
  }
  return types;
}

ir::Values translate_block(Translation& translation, ir::Builder& b, const tree::Block& block,
                           const ir::Values& arguments, Bindings bindings) {
  // Where an op has no location, as in the functions of jax.numpy, its caller's stands in.
  ir::Location outer = b.location;
  if (++translation.depth > kMaxNesting) {
    invalid_argument("calls recurse, or nest more than ", kMaxNesting, " deep", at(outer));
  }
  std::vector<ir::Type> expected = flat_types(block.parameters, "call", outer);
  if (ir::types_of(arguments) != expected) {
    invalid_argument("call: (", join(ir::types_of(arguments)), ") was passed for (", join(expected),
                     ')', at(outer));
  }
  bind_values(bindings, block.parameters, arguments);
  for (const tree::Op& op : block.ops) {
    b.location = op.location ? op.location : outer;
    Site site(translation, bindings, b, op);
    translation.size += 1 + site.operands.size() + site.result_types.size();
    site.require(translation.size <= kMaxSize, "the program is too large once calls are inlined");
    if (op.name == "return" || op.name == "sdy.return") {
      --translation.depth;
      b.location = outer;
      return std::move(site.operands);
    }
    ir::Values results = translate_op(site);
    // One op may expand to thousands.
    site.require(results.empty() || results[0].op->id <= kMaxSize,
                 "the program is too large once its ops are expanded");
    bind_values(bindings, op.results, results);
  }
  invalid_argument("a function or region does not return", at(outer));
}

ir::Program translate(const tree::Module& module, const DeviceConfig& device_config,
                      std::vector<Check>* checks) {
  ir::Builder b;
  Meshes meshes(module.root, device_config);
  Translation translation{
      .device_config = device_config, .meshes = meshes, .checks = checks, .main = &b};
  for (const tree::Op& op : module.root.regions[0].ops) {
    const auto* name = tree::find<std::string_view>(op.attributes, "sym_name");
    if (op.name == "func" && name && op.regions.size() == 1) translation.functions[*name] = &op;
  }
  const auto& functions = translation.functions;
  auto entry = functions.size() == 1 ? functions.begin() : functions.find("main");
  if (entry == functions.end()) invalid_argument("the program has no main function");
  const tree::Op& main = *entry->second;

  ir::Values parameters = b.parameters(parameter_types(main.regions[0]));
  const auto* name = tree::find<std::string_view>(module.root.attributes, "sym_name");
  ir::Program program{.name = std::string(name ? *name : "main"),
                      .seeded = needs_seed(module.root)};
  if (program.seeded) translation.seed = b.parameter({ir::ElementType::U64});
  ir::Values results = translate_block(translation, b, main.regions[0], parameters, {});
  program.donations = donations_of(main, parameters, results);
  program.main =
      b.finish(bounded::returned(b, ir::joined(results, translation.checked), program.sizes));
  if (device_config.devices() > 1) read_signature_shardings(main, meshes, device_config, program);
  return program;
}

}  // namespace kermes::import
