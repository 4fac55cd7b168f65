// Sends to the host and receives from it. In a program on whole arrays, one partition does these
// for all.
#include "import/meshes.h"
#include "import/rules/rules.h"
#include "ir/collectives.h"

namespace kermes::import {
namespace {

using ir::Builder;
using ir::Value;
using ir::Values;

int64_t host_channel(Site& site) {
  if (!site.integer("is_host_transfer")) site.unsupported("a transfer between devices");
  return site.integer("channel_id");
}

bool is_for_all(const Site& site) {
  return site.device_config().partitions > 1 && !site.is_manual();
}

// The partition that the op's sharding names, or else the first.
int64_t owner(const Site& site) {
  const auto* shardings = tree::find<tree::Array>(site.op.attributes, "sdy.sharding");
  if (!shardings || shardings->empty()) return 0;
  const auto* first = std::get_if<tree::Dictionary>(&shardings->front()->value);
  if (!first) return 0;
  Mesh mesh = site.meshes().of(*first);
  return mesh.has_axes() || mesh.device_ids().empty() ? 0 : mesh.device_ids()[0];
}

ir::Sharding whole_on_each(const Site& site, int64_t rank) {
  return {.dims = std::vector<ir::Axes>(rank),
          .replicated = {{1, site.device_config().partitions}}};
}

// The other partitions give zeros.
Values on_owner(Site& site, ir::Op transfer) {
  Builder own, others;
  own.location = site.b.location;
  Values operands = transfer.operands, zeros;
  others.parameters(ir::types_of(operands));
  for (const ir::Type& type : transfer.types) {
    zeros.push_back(others.constant({type.element}, type.dims));
  }
  transfer.operands = own.parameters(ir::types_of(operands));
  ir::RegionPtr branch = own.finish(own.add(std::move(transfer)).results());
  ir::Term rank(site.b, ir::device_rank(site.b));
  ir::Term partition = rank.apply(ir::Opcode::Rem, rank.like(site.device_config().partitions));
  return site.b.case_of(partition - owner(site), operands, {branch, others.finish(zeros)});
}

Values send(Site& site) {
  if (site.operands.size() != 2) site.unsupported("sending other than one array");
  Value array = site.operand(0);
  ir::Op op{ir::Opcode::Send, {array}, {}, ir::Channel{host_channel(site)}};
  if (is_for_all(site)) {
    op.operands = {ir::to_local(site.b, array, whole_on_each(site, array.rank()))};
    on_owner(site, std::move(op));
  } else {
    site.b.add(std::move(op));
  }
  return apply_rule("create_token", site);
}

Values receive(Site& site) {
  if (site.result_types.size() != 2) site.unsupported("receiving other than one array");
  ir::Op op{ir::Opcode::Recv, {}, {site.result_type()}, ir::Channel{host_channel(site)}};
  Value token = apply_rule("create_token", site)[0];
  if (!is_for_all(site)) return {site.b.add(std::move(op)).result(), token};

  const DeviceConfig& device_config = site.device_config();
  ir::Groups groups = ir::groups_along({{1, device_config.partitions}}, device_config.devices());
  for (ir::Dims& group : groups) std::swap(group[0], group[owner(site)]);
  Value array = ir::Collective(site.b, groups).broadcast(on_owner(site, std::move(op))[0]);
  return {ir::to_global(site.b, array, whole_on_each(site, array.rank())), token};
}

constexpr NamedRule kRules[] = {{"recv", receive}, {"send", send}};

}  // namespace

Rules transfer_rules() { return kRules; }

}  // namespace kermes::import
