// Collectives, and the ops that tell a device which it is.
#include "ir/collectives.h"

#include <algorithm>
#include <map>
#include <span>

#include "import/bounded/sizes.h"
#include "import/meshes.h"
#include "import/rules/rules.h"

namespace kermes::import {
namespace {

using ir::Collective;
using ir::Dims;
using ir::ElementType;
using ir::Groups;
using ir::Term;
using ir::Value;
using ir::Values;

// What the ids in an op's groups count, as StableHLO's process groups have it.
enum class Ids {
  Replicas,       // The same groups in each partition.
  Partitions,     // The same groups in each replica.
  WholeReplicas,  // With all their partitions.
  Ranks,
};

// A custom call has them in its configuration.
const tree::Dictionary& attributes_of(const Site& site) {
  for (std::string_view name : {"mhlo.backend_config", "backend_config"}) {
    if (const auto* config = tree::find<tree::Dictionary>(site.op.attributes, name);
        config && tree::find<tree::Tensor>(*config, "replica_groups")) {
      return *config;
    }
  }
  return site.op.attributes;
}

bool is_set(const Site& site, std::string_view name) {
  const auto* value = tree::find<int64_t>(attributes_of(site), name);
  return value && *value > 0;
}

Ids ids_of(const Site& site) {
  if (!is_set(site, "channel_id")) return Ids::Replicas;
  if (!tree::find<int64_t>(site.op.attributes, "use_global_device_ids")) return Ids::Partitions;
  return is_set(site, "use_global_device_ids") ? Ids::Ranks : Ids::WholeReplicas;
}

int64_t id_count(const DeviceConfig& device_config, Ids ids) {
  if (ids == Ids::Ranks) return device_config.devices();
  return ids == Ids::Partitions ? device_config.partitions : device_config.replicas;
}

Groups listed_groups(const Site& site, std::string_view name, int64_t limit) {
  const auto* table = tree::find<tree::Tensor>(attributes_of(site), name);
  if (!table || table->type.size() == 0) return {};
  site.require(is_integer(table->type.element) && table->type.rank() > 0, "its groups are no list");
  Groups groups;
  for (int64_t i = 0; i < table->type.size(); ++i) {
    int64_t id = (*table)[i].as_integer();
    // TensorFlow sends each member of a group a program of one replica. Alone, it would be wrong.
    if (site.device_config().devices() == 1 && id != 0)
      site.unsupported("a group of several devices");
    bool is_first = i % table->type.dims.back() == 0;
    bool is_padding = id == -1 && !is_first && site.op.name == "all_reduce";
    site.require((id >= 0 || is_padding) && id < limit && i < 2 * limit * limit,
                 "its groups name a device that it does not have");
    if (is_first) groups.emplace_back();
    if (!is_padding) groups.back().push_back(id);
  }
  return groups;
}

Groups as_ranks(const Groups& groups, Ids ids, const DeviceConfig& device_config) {
  if (ids == Ids::Ranks) return groups;
  bool counts_partitions = ids == Ids::Partitions;
  Groups ranks;
  for (const Dims& group : groups) {
    for (int64_t other = 0; other < device_config.devices() / id_count(device_config, ids);
         ++other) {
      if (other == 0 || ids != Ids::WholeReplicas) ranks.emplace_back();
      for (int64_t id : group) {
        ranks.back().push_back(counts_partitions ? other * device_config.partitions + id
                                                 : id * device_config.partitions + other);
      }
    }
  }
  return ranks;
}

// Whether each device is at `place` in some group, or anywhere in one. None may be so twice.
std::vector<bool> members_of(const Site& site, const Groups& groups,
                             std::optional<size_t> place = std::nullopt) {
  std::vector<bool> is_member(site.device_config().devices());
  for (const Dims& group : groups) {
    for (int64_t rank : place ? Dims{group[*place]} : group) {
      site.require(!is_member[rank], "its groups name a device twice");
      is_member[rank] = true;
    }
  }
  return is_member;
}

Groups groups_of(const Site& site) {
  const DeviceConfig& device_config = site.device_config();
  Ids ids = ids_of(site);
  int64_t count = id_count(device_config, ids);
  Groups groups = listed_groups(site, "replica_groups", count);
  const auto* along = tree::find<tree::Dictionary>(site.op.attributes, "replica_groups");
  if (along && device_config.devices() > 1) {
    Mesh mesh = site.meshes().of(*along);
    const auto* axes = tree::find<tree::Array>(*along, "axes");
    site.require(axes && count == device_config.partitions,
                 "its groups must be axes of the partitions");
    groups = ir::groups_along(mesh.axes(*axes), count);
    for (Dims& group : groups) {
      if (mesh.has_axes() && !mesh.device_ids().empty()) group = ir::pick(mesh.device_ids(), group);
    }
  } else if (groups.empty() && device_config.devices() > 1) {
    site.attribute<tree::Tensor>("replica_groups");  // Only an empty list means all.
  }
  return as_ranks(groups.empty() ? Groups{ir::sequence(0, count)} : groups, ids, device_config);
}

// `x` on the devices that are chosen, and on the rest `otherwise`, or zeros.
Value on_chosen(Site& site, const std::vector<bool>& is_chosen, Value x, Value otherwise = {}) {
  if (std::ranges::count(is_chosen, false) == 0) return x;
  ir::Builder& b = site.b;
  Value table = b.literal({ElementType::Bool, {std::ssize(is_chosen)}},
                          std::make_shared<const std::string>(is_chosen.begin(), is_chosen.end()));
  if (is_chosen.size() > 1) table = b.dynamic_slice(table, {ir::device_rank(b)}, {1});
  return b.apply(ir::Opcode::Select, {b.broadcast(b.reshape(table, {}), x.dims()), x,
                                      otherwise ? otherwise : b.constant({x.element()}, x.dims())});
}

// Applies a collective, in which every device takes part, to each operand. Groups of different
// sizes, which only an all-reduce may have, take turns.
Values among_all(Site& site, const auto& apply) {
  Groups groups = groups_of(site);
  site.require(std::ranges::count(members_of(site, groups), false) == 0,
               "its groups must name every device");
  if (site.device_config().devices() == 1) return site.operands;
  if (bounded::any_has_sizes(site.operands)) site.unsupported("a run-time size");
  std::map<size_t, Groups> by_size;
  for (Dims& group : groups) by_size[group.size()].push_back(std::move(group));
  Values results;
  for (Value x : site.promoted_operands(0)) {
    Value& result = results.emplace_back();
    for (const auto& [size, alike] : by_size) {
      Value own = apply(Collective(site.b, alike, site.device_config().machines), x);
      result = on_chosen(site, members_of(site, alike), own, result);
    }
  }
  return results;
}

ir::RegionPtr combiner(const Site& site, Value x) {
  if (site.op.name == "cross-replica-sum") return ir::binary_region(ir::Opcode::Add, x.element());
  ir::RegionPtr region = site.scalar_region(0);
  std::vector<ir::Type> one{{x.element()}};
  site.require(ir::types_of(region->parameters) == ir::joined(one, one) &&
                   ir::types_of(region->results) == one,
               "its combiner must map two scalars of the result's type to one");
  return region;
}

int64_t split_dimension(const Site& site, std::string_view name, Value x, const Collective& among) {
  int64_t dim = site.dimension(name, x.rank());
  site.require(x.dims()[dim] % among.members() == 0, "a group must divide the split dimension");
  return dim;
}

Values all_gather(Site& site) {
  return among_all(site, [&](const Collective& among, Value x) {
    return among.all_gather(x, site.dimension("all_gather_dim", x.rank()));
  });
}

Values all_reduce(Site& site) {
  return among_all(site, [&](const Collective& among, Value x) {
    return among.all_reduce(x, *combiner(site, x));
  });
}

Values reduce_scatter(Site& site) {
  return among_all(site, [&](const Collective& among, Value x) {
    int64_t dim = split_dimension(site, "scatter_dimension", x, among);
    return among.reduce_scatter(x, dim, *combiner(site, x));
  });
}

Values all_to_all(Site& site) {
  return among_all(site, [&](const Collective& among, Value x) {
    return among.all_to_all(x, split_dimension(site, "split_dimension", x, among),
                            site.dimension("concat_dimension", x.rank()));
  });
}

// For each row of the output, the row that it takes among all the members' operands, or -1. The
// lists have equally many slices from each member.
Value source_rows(ir::Builder& b, Value starts, Value targets, Value sizes, int64_t members,
                  int64_t operand_rows, int64_t output_rows) {
  ir::Type table{ElementType::I64, {output_rows, starts.dims()[0]}};
  auto by_slice = [&](Value x) {
    return Term(b, b.broadcast(b.convert(x, table.element), table.dims, {1}));
  };
  Term within = Term(b, b.iota(table, 0)) - by_slice(targets);
  Term member = Term(b, b.iota(table, 1)) / (table.dims[1] / members);
  Term source = member * operand_rows + by_slice(starts) + within;
  return b.reduce(((within >= 0) & (within < by_slice(sizes))).select(source, source.like(-1)),
                  ir::Opcode::Max, {1});
}

// An exchange has a fixed size, so each member gets every operand whole, and picks its rows.
Values ragged_all_to_all(Site& site) {
  site.require(site.operands.size() == 6, "it takes six operands");
  Value operand = site.operand(0), output = site.operand(1);
  site.require(operand.rank() > 0 && operand.element() == output.element() &&
                   std::ranges::equal(std::span(operand.dims()).subspan(1),
                                      std::span(output.dims()).subspan(output.rank() > 0)) &&
                   output.rank() > 0,
               "its operand and its output must have rows of one type");
  Groups groups = groups_of(site);
  int64_t members = std::ssize(groups[0]);
  site.require(std::ranges::count(members_of(site, groups), false) == 0 &&
                   std::ranges::count(groups, groups[0].size(), &Dims::size) == std::ssize(groups),
               "its groups must be of one size, and name every device");
  for (Value list : site.operand_range(2, 6)) {
    site.require(list.rank() == 1 && is_integer(list.element()) &&
                     list.dims() == site.operand(2).dims() && list.dims()[0] % members == 0 &&
                     list.dims()[0] > 0,
                 "its offsets and sizes must be equal lists of integers, which a group divides");
  }
  if (bounded::any_has_sizes(site.operands)) site.unsupported("a run-time size");
  if (operand.type().size() == 0) return {output};

  ir::Builder& b = site.b;
  Collective among(b, groups, site.device_config().machines);
  int64_t rows = output.dims()[0];
  Term source(b, source_rows(b, among.all_to_all(site.operand(2), 0, 0),
                             among.all_to_all(site.operand(4), 0, 0), site.operand(5), members,
                             operand.dims()[0], rows));
  Dims row = ir::sequence(1, output.rank());
  Value received = b.gather(among.all_gather(operand, 0), b.reshape(source, {rows, 1}),
                            {row, row, {0}}, output.dims());
  return {b.apply(ir::Opcode::Select,
                  {b.broadcast(source >= 0, output.dims(), {0}), received, output})};
}

Values reduce_to_root(Site& site) {
  return among_all(site, [&](const Collective&, Value) -> Value {
    site.unsupported("a reduction to one of several devices");
  });
}

// In this and the next, a device that is sent nothing gets zeros.
Values broadcast(Site& site) {
  Groups groups = groups_of(site);
  std::vector<bool> is_member = members_of(site, groups);
  if (site.device_config().devices() == 1) return site.operands;
  if (is_set(site, "has_dynamic_root")) site.unsupported("a root that is chosen at run time");
  Collective collective(site.b, std::move(groups), site.device_config().machines);
  Values results;
  for (Value x : site.operands) {
    results.push_back(on_chosen(site, is_member, collective.broadcast(x)));
  }
  return results;
}

Values permute(Site& site) {
  Ids ids = ids_of(site);
  Groups pairs = listed_groups(site, "source_target_pairs", id_count(site.device_config(), ids));
  site.require(pairs.empty() || pairs[0].size() == 2, "it takes pairs of devices");
  pairs = as_ranks(pairs, ids, site.device_config());
  members_of(site, pairs, 0);
  std::vector<bool> is_target = members_of(site, pairs, 1);
  return {on_chosen(site, is_target, ir::permute(site.b, site.operand(0), std::move(pairs)))};
}

template <ir::Opcode kByPartitions>
Values device_id(Site& site) {
  if (site.device_config().devices() == 1) return {site.b.constant({ElementType::U32})};
  Term rank = Term(site.b, ir::device_rank(site.b)).convert(ElementType::U32);
  return {rank.apply(kByPartitions, rank.like(site.device_config().partitions))};
}

constexpr NamedRule kRules[] = {
    {"all_gather", all_gather},
    {"all_reduce", all_reduce},
    {"all_to_all", all_to_all},
    {"collective_broadcast", broadcast},
    {"collective_permute", permute},
    {"collective_reduce", reduce_to_root},
    {"cross-replica-sum", all_reduce},
    {"partition_id", device_id<ir::Opcode::Rem>},
    {"reduce_scatter", reduce_scatter},
    {"replica_id", device_id<ir::Opcode::Div>},
    {"@ragged_all_to_all", ragged_all_to_all},
};

}  // namespace

Rules collective_rules() { return kRules; }

}  // namespace kermes::import
