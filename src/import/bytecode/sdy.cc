// How Shardy encodes meshes and shardings, and VHLO its copies of them. See import/meshes.h for
// what they become.
#include "import/bytecode/sdy.h"

#include "import/bytecode/tables.h"
#include "support/error.h"

namespace kermes::import::bytecode {
namespace {

enum SdyCode : uint64_t {
  kManualAxes = 0,
  kMeshAxis = 1,
  kMesh = 2,
  kSubAxis = 3,
  kAxis = 4,
  kDimension = 5,
  kSharding = 6,
  kShardings = 7,
  kUnreducedSharding = 15,
  kUnreducedShardings = 16,
  kShardingWithCombiner = 17,
};

enum VhloCode : uint64_t {
  kVhloSubAxis = 21,
  kVhloAxis = 22,
  kVhloGroups = 23,
  kVhloMeshAxis = 24,
  kVhloMesh = 25,
};

tree::Attribute fields(tree::Dictionary entries) { return {std::move(entries)}; }

}  // namespace

Schema sdy_schema(std::string_view name) {
  if (name == "sdy.mesh") return {name, {"mesh", "sym_name"}};
  if (name == "sdy.sharding_constraint" || name == "sdy.reshard") return {name, {"sharding"}};
  if (name == "sdy.sharding_group") return {name, {"group_id"}};
  if (name != "sdy.manual_computation") return {name};
  return {name, {"in_shardings", "manual_axes", "out_shardings"}};
}

const tree::Attribute* Tables::read_optional(Cursor& in) {
  auto [index, is_present] = in.flagged_varint();
  return is_present ? attribute(in, index) : keep({});
}

// Here and below, braces keep the reads in order.
tree::Attribute Tables::sub_axis(Cursor& in) {
  return fields({{"before", read_integer(in)}, {"size", read_integer(in)}});
}

// Shardy's encoding has no versions. What cannot be read is an error only where it is needed, so
// never on one device.
tree::Attribute Tables::sdy_attribute(Cursor in) try {
  auto list = [&] { return keep(array_attribute(in)); };
  switch (uint64_t code = in.varint()) {
    case kManualAxes:
    case kShardings:
    case kUnreducedShardings:
      return array_attribute(in);
    case kMeshAxis:
      return fields(
          {{"name", keep({in.entry(strings_, in.varint())})}, {"size", read_integer(in)}});
    case kMesh: {
      const tree::Attribute* axes = list();
      ir::Dims ids(in.count());
      for (int64_t& id : ids) id = in.signed_varint();
      return fields({{"axes", axes}, {"device_ids", keep({tree::tensor_of(ids)})}});
    }
    case kSubAxis:
      return sub_axis(in);
    case kAxis:
      return fields(
          {{"name", keep({in.entry(strings_, in.varint())})}, {"part", read_optional(in)}});
    case kDimension:
      return fields({{"axes", list()}, {"is_closed", keep({int64_t{in.byte()}})}});
    case kSharding:
    case kUnreducedSharding:
    case kShardingWithCombiner:
      return fields(
          {{"mesh", read_attribute(in)},
           {"dims", list()},
           {"replicated", list()},
           {"unreduced", code == kSharding ? keep({tree::Array{}}) : list()},
           {"combiner", code == kShardingWithCombiner ? read_integer(in) : keep({int64_t{0}})}});
    default:
      return {};
  }
} catch (const Error&) {
  return {};
}

tree::Attribute Tables::vhlo_mesh_attribute(uint64_t code, Cursor in) {
  switch (code) {
    case kVhloSubAxis:
      return sub_axis(in);
    case kVhloAxis:
      return fields(
          {{"name", read_attribute(in)}, {"part", in.varint() ? read_attribute(in) : keep({})}});
    case kVhloGroups:
      return fields({{"mesh", read_attribute(in)}, {"axes", read_attribute(in)}});
    case kVhloMeshAxis:
      return fields({{"name", read_attribute(in)}, {"size", read_integer(in)}});
    case kVhloMesh:
      return fields({{"axes", read_attribute(in)}, {"device_ids", read_optional(in)}});
    default:
      return {};
  }
}

}  // namespace kermes::import::bytecode
