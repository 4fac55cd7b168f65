#include "pjrt/loaded_executable.h"

#include "pjrt/api.h"
#include "pjrt/compiler_flags.h"
#include "runtime/executor/loader.h"

using namespace kermes;

struct PJRT_DeviceAssignmentSerialized {
  std::string bytes;
};

namespace {

std::shared_ptr<const pjrt::Recipe> for_client(pjrt::Recipe recipe, const PJRT_Client& client) {
  recipe.deterministic |= client.topology.options().deterministic;
  return std::make_shared<const pjrt::Recipe>(std::move(recipe));
}

}  // namespace

PJRT_LoadedExecutable::PJRT_LoadedExecutable(const PJRT_Client& client, pjrt::Recipe recipe,
                                             const compiler::MachineCode* known)
    : client_(client),
      recipe_(for_client(std::move(recipe), client)),
      options_(pjrt::read_compile_options(recipe_->options, std::ssize(client.devices))) {
  const PJRT_Device& first_local = *client.addressable_devices[0];
  if (options_.is_portable) options_.device_ids = {first_local.description.id};
  for (int64_t id : options_.device_ids) {
    PJRT_Device& device = client.device(id);
    int rank = std::ssize(options_.device_config.machines),
        partitions = options_.device_config.partitions;
    options_.device_config.machines.push_back(device.description.process);
    if (!device.runtime) continue;
    devices_.push_back(&device);
    logical_ids_.push_back({rank / partitions, rank % partitions});
  }
  Program first = compile(options_.device_ids, is_deterministic(), known);
  // A process that has no part in a program may still ask about it.
  const runtime::Device& stand_in = first_local.local();
  described_ =
      !devices_.empty()
          ? first->parts()[0]
          : std::make_shared<const runtime::Executable>(
                nullptr, runtime::LoadedProgram{compiler::compile(
                             stand_in.backend().target(), stand_in.options(), recipe_->program,
                             {options_.device_config, recipe_->deterministic})});
  placements_ = pjrt::Placements(*described_, *recipe_);
  for (const ir::Type& type : described_->result_types()) {
    result_types_.push_back(std::make_shared<const ir::Type>(type));
  }
}

bool PJRT_LoadedExecutable::is_deterministic() const {
  return recipe_->deterministic || client_.requires_determinism();
}

PJRT_LoadedExecutable::Program PJRT_LoadedExecutable::compile(const ir::Dims& ids,
                                                              bool deterministic,
                                                              const compiler::MachineCode* known) {
  runtime::DeviceGroup group;
  for (int64_t id : ids) {
    const PJRT_Device& device = client_.device(id);
    group.members.push_back({device.description.id, device.runtime.get()});
    if (!device.runtime) group.transport = client_.transport;
  }
  auto program = std::make_shared<const runtime::MultiDeviceExecutable>(
      std::move(group), recipe_->program, options_.device_config, deterministic, known);
  programs_.push_back({ids, deterministic, program});
  return program;
}

const std::string& PJRT_LoadedExecutable::fingerprint() {
  std::lock_guard lock(mutex_);
  if (fingerprint_.empty()) fingerprint_ = pjrt::fingerprint(*recipe_);
  return fingerprint_;
}

PJRT_Executable* PJRT_LoadedExecutable::describe() {
  std::lock_guard lock(mutex_);
  require_alive();
  return new PJRT_Executable(described_, recipe_, placements_, options_.device_config);
}

PJRT_LoadedExecutable::Program PJRT_LoadedExecutable::program(const PJRT_Device* device) {
  std::lock_guard lock(mutex_);
  require_alive();
  const bool is_elsewhere = device && !(devices_.size() == 1 && devices_[0] == device);
  if (is_elsewhere) require_portable(*device);
  const ir::Dims other = is_elsewhere ? ir::Dims{device->description.id} : ir::Dims{};
  const ir::Dims& ids = is_elsewhere ? other : options_.device_ids;
  const bool deterministic = is_deterministic();
  for (const Variant& variant : programs_) {
    if (variant.device_ids == ids && variant.deterministic == deterministic) return variant.program;
  }
  return compile(ids, deterministic);
}

void PJRT_LoadedExecutable::require_portable(const PJRT_Device& device) const {
  if (devices_.size() > 1) {
    unimplemented(described_->name(), ": it runs on ", devices_.size(), " devices together. ",
                  "Leave execute_device null, and pass arguments for all of them");
  }
  if (!options_.is_portable) {
    invalid_argument(described_->name(), ": compiled for ",
                     client_.device(options_.device_ids[0]).description.name,
                     ", so it cannot run on ", device.description.name);
  }
}

PJRT_Buffer* PJRT_LoadedExecutable::deliver(size_t i, const PJRT_Device& device,
                                            runtime::Execution& run) const {
  runtime::Buffer contents = std::move(run.results[i]);
  kermes::pjrt::Memory& memory = device.memory(placements_.results[i].memory);
  if (memory.is_off_device()) contents = memory.store().copy(contents);
  auto type = run.types.empty() ? result_types_[i] : std::make_shared<const ir::Type>(run.types[i]);
  return new PJRT_Buffer(memory, std::move(type), std::move(contents),
                         placements_.results[i].layout);
}

void PJRT_LoadedExecutable::release() {
  std::lock_guard lock(mutex_);
  programs_.clear();
  described_.reset();
}

bool PJRT_LoadedExecutable::is_deleted() {
  std::lock_guard lock(mutex_);
  return programs_.empty();
}

void PJRT_LoadedExecutable::require_alive() const {
  if (programs_.empty()) invalid_argument("The executable has been deleted");
}

namespace kermes::pjrt {
namespace {

// With other compile options, unless those are empty.
PJRT_LoadedExecutable* load(const PJRT_Client& client, Recipe recipe,
                            const compiler::MachineCode* code, std::string_view options) {
  if (!options.empty()) {
    check_compiler_flags(options);
    recipe.options = options;
  }
  recipe.deterministic |= asks_for_determinism(recipe.options);
  return new PJRT_LoadedExecutable(client, std::move(recipe), code);
}

void load(PJRT_Executable_DeserializeAndLoad_Args& args) {
  using Args = PJRT_Executable_DeserializeAndLoad_Args;
  auto [recipe, code] = deserialize(
      text(args.serialized_executable, args.serialized_executable_size, "serialized_executable"));
  std::string_view options;
  if (has(args, &Args::overridden_serialized_compile_options_size)) {
    options = text(args.overridden_serialized_compile_options,
                   args.overridden_serialized_compile_options_size,
                   "overridden_serialized_compile_options");
  }
  args.loaded_executable = load(*args.client, std::move(recipe), code ? &*code : nullptr, options);
}

void report_device_assignment(PJRT_LoadedExecutable_GetDeviceAssignment_Args& args) {
  auto* assignment = new PJRT_DeviceAssignmentSerialized{args.executable->device_assignment()};
  lend(assignment->bytes, args.serialized_bytes, args.serialized_bytes_size);
  args.serialized_device_assignment = assignment;
  args.serialized_device_assignment_deleter = [](auto* assignment) { delete assignment; };
}

}  // namespace

void define_loaded_executable_calls(PJRT_Api& api) {
  define(api.PJRT_Client_Compile, [](auto& args) {
    args.executable = new PJRT_LoadedExecutable(
        *args.client, read_recipe(args.program, args.compile_options, args.compile_options_size));
  });
  define(api.PJRT_Executable_DeserializeAndLoad, [](auto& args) { load(args); });
  define(api.PJRT_Client_Load, [](auto& args) {
    const PJRT_Executable& executable = required(args.executable, "executable");
    args.loaded_executable =
        load(*args.client, *executable.recipe, &executable.program->code(),
             text(args.compile_options, args.compile_options_size, "compile_options"));
  });
  define(api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds, [](auto& args) {
    lend(args.executable->logical_ids(), args.addressable_device_logical_ids,
         args.num_addressable_device_logical_ids);
  });
  define(api.PJRT_LoadedExecutable_Execute, [](auto& args) { execute(args); });
  define(api.PJRT_LoadedExecutable_Destroy, [](auto& args) { delete args.executable; });
  define(api.PJRT_LoadedExecutable_Delete, [](auto& args) { args.executable->release(); });
  define(api.PJRT_LoadedExecutable_IsDeleted,
         [](auto& args) { args.is_deleted = args.executable->is_deleted(); });
  define(api.PJRT_LoadedExecutable_GetExecutable,
         [](auto& args) { args.executable = args.loaded_executable->describe(); });
  define(api.PJRT_LoadedExecutable_Fingerprint, [](auto& args) {
    lend(args.executable->fingerprint(), args.executable_fingerprint,
         args.executable_fingerprint_size);
  });
  define(api.PJRT_LoadedExecutable_AddressableDevices, [](auto& args) {
    lend(args.executable->devices(), args.addressable_devices, args.num_addressable_devices);
  });
  define(api.PJRT_LoadedExecutable_GetDeviceAssignment,
         [](auto& args) { report_device_assignment(args); });
}

}  // namespace kermes::pjrt
