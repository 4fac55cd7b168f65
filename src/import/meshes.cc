#include "import/meshes.h"

#include <algorithm>

#include "support/error.h"

namespace kermes::import {
namespace {

void require(bool holds, std::string_view rule) {
  if (!holds) invalid_argument("sharding: ", rule);
}

template <typename T>
const T& entry(const tree::Dictionary& dictionary, std::string_view name) {
  const T* value = tree::find<T>(dictionary, name);
  if (!value) invalid_argument("sharding: ", name, " is missing or of the wrong kind");
  return *value;
}

const tree::Dictionary& fields_of(const tree::Attribute& attribute) {
  const auto* fields = std::get_if<tree::Dictionary>(&attribute.value);
  require(fields != nullptr, "it is in a form that is not known");
  return *fields;
}

bool is_free(const ir::Dims& flags, size_t i) {
  return flags.size() == 1 ? flags[0] : i < flags.size() && flags[i];
}

std::vector<ir::Sharding> shardings_of(const ir::Values& values, const tree::Array* marks,
                                       const ir::Dims& free, const Meshes& meshes) {
  std::vector<ir::Sharding> shardings;
  for (ir::Value value : values) {
    size_t i = shardings.size();
    ir::Sharding& sharding = shardings.emplace_back(ir::replicated(value.rank()));
    if (is_free(free, i)) sharding.open = ir::sequence(0, value.rank());
    if (!marks || i >= marks->size()) continue;
    for (auto [name, mark] : fields_of(*(*marks)[i])) {
      if (name == "sdy.sharding") sharding = meshes.sharding(*mark, value.type());
      if (name == "mhlo.sharding") {
        unimplemented("main: GSPMD's shardings are not supported. Send Shardy's: in JAX, leave ",
                      "jax_use_shardy_partitioner on");
      }
    }
    if (!divides(sharding, value.dims())) {
      unimplemented("main: the sharding ", sharding, " does not cut ", value.type(), " evenly");
    }
  }
  return shardings;
}

}  // namespace

Mesh::Mesh(const tree::Dictionary& description, int64_t partitions) {
  int64_t stride = partitions;
  for (const tree::Attribute* axis : entry<tree::Array>(description, "axes")) {
    int64_t size = entry<int64_t>(fields_of(*axis), "size");
    require(size > 0 && stride % size == 0, "a mesh must have a device for each partition");
    axes_[entry<std::string_view>(fields_of(*axis), "name")] = {stride /= size, size};
  }
  require(stride == 1 || !has_axes(), "a mesh must have a device for each partition");
  const auto* ids = tree::find<tree::Tensor>(description, "device_ids");
  if (!ids || ids->type.size() == 0) return;
  require(is_integer(ids->type.element), "a mesh's ids must be integers");
  require(ids->type.size() == (has_axes() ? partitions : 1), "a mesh has too few or too many ids");
  std::vector<bool> is_taken(partitions);
  for (int64_t i = 0; i < ids->type.size(); ++i) {
    int64_t id = device_ids_.emplace_back((*ids)[i].as_integer());
    require(id >= 0 && id < partitions && !is_taken[id], "a mesh's ids must exist and differ");
    is_taken[id] = true;
  }
  if (has_axes() && std::ranges::is_sorted(device_ids_)) device_ids_.clear();
}

ir::Axes Mesh::axes(const tree::Array& references) const {
  ir::Axes all;
  for (const tree::Attribute* reference : references) {
    const auto* name = std::get_if<std::string_view>(&reference->value);
    auto found = axes_.find(name ? *name : entry<std::string_view>(fields_of(*reference), "name"));
    require(found != axes_.end(), "an axis is not in its mesh");
    auto [stride, size] = found->second;
    const auto* part = name ? nullptr : tree::find<tree::Dictionary>(fields_of(*reference), "part");
    if (part) {
      int64_t before = entry<int64_t>(*part, "before"), own = entry<int64_t>(*part, "size");
      require(before > 0 && own > 0 && size % before == 0 && size / before % own == 0,
              "a sub-axis must divide its axis");
      stride *= size / before / own;
      size = own;
    }
    for (ir::Axis axis : ir::prime_axes(stride, size)) {
      require(is_independent(axis, all), "an axis is used twice");
      all.push_back(axis);
    }
  }
  return all;
}

std::vector<ir::Axes> Mesh::all_axes() const {
  std::vector<ir::Axes> all;
  for (const auto& [name, axis] : axes_) {
    if (axis.size > 1) all.push_back(ir::prime_axes(axis.stride, axis.size));
  }
  return all;
}

Meshes::Meshes(const tree::Op& module, const DeviceConfig& device_config)
    : device_config_(device_config) {
  for (const tree::Op& op : module.regions[0].ops) {
    const auto* name = tree::find<std::string_view>(op.attributes, "sym_name");
    const auto* mesh = tree::find<tree::Dictionary>(op.attributes, "mesh");
    if (op.name == "sdy.mesh" && name && mesh) in_order_.push_back(named_[*name] = mesh);
  }
}

Mesh Meshes::of(const tree::Dictionary& owner) const {
  const auto* name = tree::find<std::string_view>(owner, "mesh");
  require(!name || named_.contains(*name), "its mesh is not defined");
  return {name ? *named_.at(*name) : entry<tree::Dictionary>(owner, "mesh"),
          device_config_.partitions};
}

std::vector<ir::Axes> Meshes::axes_of_first() const {
  for (const tree::Dictionary* description : in_order_) {
    if (Mesh mesh(*description, device_config_.partitions); mesh.has_axes()) return mesh.all_axes();
  }
  return {};
}

ir::Sharding Meshes::sharding(const tree::Attribute& attribute, const ir::Type& type) const {
  const tree::Dictionary& fields = fields_of(attribute);
  Mesh mesh = of(fields);
  const auto& dims = entry<tree::Array>(fields, "dims");
  ir::Sharding sharding = ir::replicated(type.rank());
  // A token's has no dimensions.
  require(dims.empty() || std::ssize(dims) == type.rank(), "it must have the array's rank");
  for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
    sharding.dims[dim] = mesh.axes(entry<tree::Array>(fields_of(*dims[dim]), "axes"));
    if (!entry<int64_t>(fields_of(*dims[dim]), "is_closed")) sharding.open.push_back(dim);
  }
  sharding.replicated = mesh.axes(entry<tree::Array>(fields, "replicated"));
  sharding.unreduced = mesh.axes(entry<tree::Array>(fields, "unreduced"));
  if (entry<int64_t>(fields, "combiner") != 0) {
    unimplemented("sharding: an array may be left unreduced only in a sum");
  }
  ir::Axes used = sharding.replicated;
  for (ir::Axis axis : axes_of(sharding)) {
    require(is_independent(axis, manual_axes), "an axis is manual already");
    require(is_independent(axis, used), "an axis is used twice");
    used.push_back(axis);
  }
  if (mesh.has_axes() && !axes_of(sharding).empty()) sharding.order = mesh.device_ids();
  if (!sharding.order.empty()) sharding.open.clear();
  return sharding;
}

bool divides(const ir::Sharding& sharding, const ir::Dims& dims) {
  return std::ranges::equal(dims, sharding.dims, [](int64_t size, const ir::Axes& axes) {
    return size % extent(axes) == 0;
  });
}

void read_signature_shardings(const tree::Op& main, const Meshes& meshes,
                              const DeviceConfig& device_config, ir::Program& program) {
  if (!program.sizes.empty()) unimplemented("main: run-time sizes need a program for one device");
  // A replica's arrays are its own.
  auto marks = [&](std::string_view name) {
    return device_config.partitions > 1 ? tree::find<tree::Array>(main.attributes, name) : nullptr;
  };
  const tree::Block& body = main.regions[0];
  for (tree::Value value : ir::joined(body.parameters, body.ops.back().operands)) {
    if (value.type->tuple && device_config.partitions > 1) {
      unimplemented("main: a tuple cannot be passed to or from several partitions");
    }
  }
  program.devices = device_config.devices();
  if (device_config.partitions > 1) program.mesh = meshes.axes_of_first();
  program.parameter_shardings = shardings_of(program.main->parameters, marks("arg_attrs"),
                                             device_config.free_parameters, meshes);
  program.result_shardings =
      shardings_of(program.main->results, marks("res_attrs"), device_config.free_results, meshes);
}

}  // namespace kermes::import
