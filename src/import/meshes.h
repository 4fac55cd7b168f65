// Shardy's meshes and shardings, from the tree's attributes to the IR's. Both readers give them as:
//   mesh      {axes: [{name, size}], device_ids: tensor}
//   axis      {name, part: {before, size}}, where a part is Shardy's sub-axis
//   sharding  {mesh: its name or itself, dims: [{axes, is_closed}], replicated, unreduced,
//              combiner}
#pragma once

#include <map>
#include <unordered_map>

#include "import/device_config.h"
#include "import/tree.h"
#include "ir/axes.h"

namespace kermes::import {

// All of these throw InvalidArgument for what is malformed.
class Mesh {
 public:
  Mesh(const tree::Dictionary& description, int64_t partitions);

  ir::Axes axes(const tree::Array& references) const;  // Of axes, or of names alone.
  std::vector<ir::Axes> all_axes() const;
  const ir::Dims& device_ids() const { return device_ids_; }
  bool has_axes() const { return !axes_.empty(); }

 private:
  std::map<std::string_view, ir::Axis> axes_;  // Of any size.
  ir::Dims device_ids_;
};

class Meshes {
 public:
  Meshes(const tree::Op& module, const DeviceConfig& device_config);

  Mesh of(const tree::Dictionary& owner) const;  // The one in its entry "mesh".
  std::vector<ir::Axes> axes_of_first() const;   // Of the first that has any.
  // It may cut a dimension that it does not divide.
  ir::Sharding sharding(const tree::Attribute& attribute, const ir::Type& type) const;

  // Those of the manual computations that are being read. No sharding inside may cut along one.
  mutable ir::Axes manual_axes;

 private:
  const DeviceConfig& device_config_;
  std::vector<const tree::Dictionary*> in_order_;
  std::unordered_map<std::string_view, const tree::Dictionary*> named_;
};

bool divides(const ir::Sharding& sharding, const ir::Dims& dims);

// Gives `program` the shardings of the parameters and results of `main`.
void read_signature_shardings(const tree::Op& main, const Meshes& meshes,
                              const DeviceConfig& device_config, ir::Program& program);

}  // namespace kermes::import
