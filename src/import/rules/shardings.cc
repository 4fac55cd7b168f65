// Shardy's ops, which mean nothing on one partition.
#include <algorithm>
#include <utility>

#include "import/bounded/sizes.h"
#include "import/meshes.h"
#include "import/rules/rules.h"
#include "ir/collectives.h"

namespace kermes::import {
namespace {

using ir::Axes;
using ir::Sharding;
using ir::Value;
using ir::Values;

bool is_partitioned(const Site& site) {
  if (site.device_config().partitions == 1) return false;
  if (bounded::any_has_sizes(site.operands)) site.unsupported("sharding a run-time size");
  return true;
}

// A sharding inside a program is only a preference, so axes that do not divide a dimension are
// dropped, as is the order of devices.
Value constrain(Site& site, Value x, Sharding sharding) {
  if (x.rank() == 0 && sharding.unreduced.empty()) return x;  // It may be in a combiner.
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    while (x.dims()[dim] % extent(sharding.dims[dim]) != 0) sharding.dims[dim].pop_back();
  }
  sharding.order.clear();
  return ir::shard(site.b, x, std::move(sharding));
}

Values constraint(Site& site) {
  if (!is_partitioned(site)) return site.operands;
  Value x = site.operand(0);
  tree::Attribute wanted{site.attribute<tree::Dictionary>("sharding")};
  return {constrain(site, x, site.meshes().sharding(wanted, x.type()))};
}

// Inside a manual computation, a group could pass a manual axis to a block from a whole array.
Values group(Site& site) {
  if (!is_partitioned(site) || site.is_manual()) return {};
  Value x = site.operand(0);
  site.b.add({ir::Opcode::ShardGroup, {x}, {x.type()}, ir::ShardGroupId{site.integer("group_id")}});
  return {};
}

Axes manual_axes(const Site& site, const Mesh& mesh) {
  return mesh.axes(site.attribute<tree::Array>("manual_axes"));
}

// A sharding at the edge of a manual computation, parted by the kind of its axes.
struct Edge {
  Edge(const Site& site, const tree::Attribute& attribute, const ir::Type& type)
      : automatic(site.meshes().sharding(attribute, type)), manual(ir::replicated(type.rank())) {
    Mesh mesh = site.meshes().of(std::get<tree::Dictionary>(attribute.value));
    if (mesh.has_axes() && !mesh.device_ids().empty()) site.unsupported("a mesh in another order");
    Axes all = manual_axes(site, mesh);
    auto is_manual = [&](ir::Axis axis) { return contains(all, axis); };
    auto take = [&](Axes& from) {
      auto rest = std::ranges::stable_partition(from, is_manual).begin();
      Axes taken(from.begin(), rest);
      from.erase(from.begin(), rest);
      return taken;
    };
    for (int64_t dim = 0; dim < type.rank(); ++dim) {
      site.require(std::ranges::is_partitioned(automatic.dims[dim], is_manual),
                   "manual axes must come before the others");
      manual.dims[dim] = take(automatic.dims[dim]);
    }
    manual.unreduced = take(automatic.unreduced);
    take(automatic.replicated);
    std::erase_if(all, [&](ir::Axis axis) { return contains(axes_of(manual), axis); });
    manual.replicated = all;
    site.require(divides(manual, type.dims), "manual axes must divide their dimension");
  }

  Value constrained(Site& site, Value local) const {
    return axes_of(automatic).empty() ? local : constrain(site, local, automatic);
  }

  Sharding automatic, manual;
};

Values manual_computation(Site& site) {
  if (!is_partitioned(site)) return site.inline_region();
  const auto& in = site.attribute<tree::Array>("in_shardings");
  const auto& out = site.attribute<tree::Array>("out_shardings");
  site.require(in.size() == site.operands.size() && out.size() == site.result_types.size(),
               "each operand and result needs a sharding");
  Values arguments;
  for (Value x : site.operands) {
    Edge edge(site, *in[arguments.size()], x.type());
    arguments.push_back(edge.constrained(site, ir::to_local(site.b, x, edge.manual)));
  }
  Axes inner = site.meshes().manual_axes;
  for (const tree::Attribute* sharding : ir::joined(in, out)) {
    const auto* fields = std::get_if<tree::Dictionary>(&sharding->value);
    site.require(fields != nullptr, "each operand and result needs a sharding");
    for (ir::Axis axis : manual_axes(site, site.meshes().of(*fields))) {
      if (!contains(inner, axis)) inner.push_back(axis);
    }
  }
  Axes outer = std::exchange(site.meshes().manual_axes, inner);
  Values results = site.inline_manual_region(arguments);
  site.meshes().manual_axes = outer;
  site.require(results.size() == out.size(), "its region must return each result");
  for (size_t i = 0; i < results.size(); ++i) {
    const ir::Type& type = site.result_types[i];
    Edge edge(site, *out[i], type);
    site.require(results[i].dims() == local_dims(type.dims, edge.manual),
                 "its region must return one device's blocks");
    results[i] = ir::to_global(site.b, edge.constrained(site, results[i]), edge.manual);
  }
  return results;
}

constexpr NamedRule kRules[] = {
    {"sdy.manual_computation", manual_computation},
    {"sdy.named_computation", [](Site& site) { return site.inline_region(); }},
    {"sdy.propagation_barrier", [](Site& site) { return site.operands; }},
    {"sdy.reshard", constraint},
    {"sdy.sharding_constraint", constraint},
    {"sdy.sharding_group", group},
};

}  // namespace

Rules sharding_rules() { return kRules; }

}  // namespace kermes::import
