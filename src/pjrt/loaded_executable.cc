// Compiling a program for a client's devices, and running it.

#include <algorithm>
#include <mutex>

#include "pjrt/api.h"
#include "pjrt/buffer.h"
#include "pjrt/callbacks.h"
#include "pjrt/client.h"
#include "pjrt/compile_options.h"
#include "pjrt/event.h"
#include "pjrt/executable.h"

using namespace kermes;

struct PJRT_DeviceAssignmentSerialized {
  std::string bytes;
};

struct PJRT_LoadedExecutable {
 public:
  using Program = std::shared_ptr<const runtime::Executable>;

  PJRT_LoadedExecutable(const PJRT_Client& client, pjrt::Recipe recipe,
                        const runtime::MachineCode* known = nullptr)
      : client_(client),
        recipe_(std::make_shared<const pjrt::Recipe>(std::move(recipe))),
        options_(pjrt::read_compile_options(recipe_->options)),
        device_(options_.device_id ? &client.own(client.device(*options_.device_id))
                                   : client.addressable_devices[0]) {
    programs_.push_back(
        std::make_shared<const runtime::Executable>(device_->runtime, recipe_->program, known));
    result_memories_ = pjrt::place_results(*programs_[0], *recipe_);
    for (const ir::Type& type : programs_[0]->result_types()) {
      result_types_.push_back(std::make_shared<const ir::Type>(type));
    }
  }

  const PJRT_Client& client() const { return client_; }
  PJRT_Device* const& device() const { return device_; }
  const std::string& device_assignment() const { return options_.device_assignment; }

  const std::string& fingerprint() {
    std::lock_guard lock(mutex_);
    if (fingerprint_.empty()) fingerprint_ = pjrt::fingerprint(*recipe_);
    return fingerprint_;
  }

  PJRT_Executable* describe() {
    return new PJRT_Executable(program_for(*device_), recipe_, result_memories_);
  }

  // Moves result `i` of a run to the memory that the program names for it.
  PJRT_Buffer* deliver(size_t i, const PJRT_Device& device, runtime::Execution& run) const {
    runtime::Buffer contents = std::move(run.results[i]);
    PJRT_Memory& memory = *device.memories[result_memories_[i]];
    if (memory.is_off_device()) contents = memory.store().copy(contents);
    auto type =
        run.types.empty() ? result_types_[i] : std::make_shared<const ir::Type>(run.types[i]);
    return new PJRT_Buffer(memory, std::move(type), std::move(contents));
  }

  // A program that was assigned no device is compiled for each other one on first use.
  Program program_for(const PJRT_Device& device) {
    std::lock_guard lock(mutex_);
    if (programs_.empty()) invalid_argument("The executable has been deleted");
    for (const Program& program : programs_) {
      if (&program->device() == device.runtime.get()) return program;
    }
    if (options_.device_id) {
      invalid_argument(programs_[0]->name(), ": compiled for ", device_->description.name,
                       ", so it cannot run on ", device.description.name);
    }
    return programs_.emplace_back(
        std::make_shared<const runtime::Executable>(device.runtime, recipe_->program));
  }

  void release() {
    std::lock_guard lock(mutex_);
    programs_.clear();
  }

  bool is_deleted() {
    std::lock_guard lock(mutex_);
    return programs_.empty();
  }

 private:
  const PJRT_Client& client_;
  std::shared_ptr<const pjrt::Recipe> recipe_;
  pjrt::CompileOptions options_;
  PJRT_Device* device_;
  std::vector<std::shared_ptr<const ir::Type>> result_types_;
  std::vector<int> result_memories_;
  std::mutex mutex_;
  std::vector<Program> programs_;
  std::string fingerprint_;  // Made on first use.
};

namespace kermes::pjrt {
namespace {

using Arguments = std::span<PJRT_Buffer* const>;

void load(PJRT_Executable_DeserializeAndLoad_Args& args) {
  using Args = PJRT_Executable_DeserializeAndLoad_Args;
  auto [recipe, code] = deserialize(
      text(args.serialized_executable, args.serialized_executable_size, "serialized_executable"));
  if (has(args, &Args::overridden_serialized_compile_options_size) &&
      args.overridden_serialized_compile_options_size > 0) {
    recipe.options = text(args.overridden_serialized_compile_options,
                          args.overridden_serialized_compile_options_size,
                          "overridden_serialized_compile_options");
  }
  args.loaded_executable =
      new PJRT_LoadedExecutable(*args.client, std::move(recipe), code ? &*code : nullptr);
}

std::vector<runtime::Buffer> checked_contents(const runtime::Executable& program,
                                              Arguments arguments) {
  const std::vector<ir::Type>& types = program.parameter_types();
  if (arguments.size() != types.size()) {
    invalid_argument(program.name(), ": got ", arguments.size(), " argument(s), and takes ",
                     types.size());
  }
  std::vector<runtime::Buffer> contents;
  contents.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i]) misuse("argument ", i, " is null");
    const PJRT_Buffer& argument = *arguments[i];
    if (argument.type() != types[i]) {
      invalid_argument(program.name(), ": argument ", i, " is ", argument.type(), ", and must be ",
                       types[i]);
    }
    try {
      contents.push_back(argument.contents());
      if (argument.memory().is_off_device()) contents[i] = program.device().copy(contents[i]);
    } catch (const Error& error) {
      fail(error.code(), program.name(), ": argument ", i, ": ", error.what());
    }
  }
  return contents;
}

// Takes the donated arguments' contents from them, and puts them back if the run cannot start.
runtime::Execution start(const runtime::Executable& program, Arguments arguments,
                         const PJRT_ExecuteOptions* options) {
  std::span<const int64_t> withheld;
  if (options) {
    check_size(*options, "options");
    withheld = list(options->non_donatable_input_indices, options->num_non_donatable_input_indices,
                    "non_donatable_input_indices");
  }
  Callbacks callbacks(options);
  std::vector<runtime::Buffer> contents = checked_contents(program, arguments);
  auto is_donated = [&](int64_t i) {
    return program.donated()[i] && !arguments[i]->memory().is_off_device() &&
           std::ranges::find(withheld, i) == withheld.end();
  };
  size_t next = 0;
  try {
    for (; next < arguments.size(); ++next) {
      if (is_donated(next) && !arguments[next]->release()) {
        invalid_argument(program.name(), ": argument ", next, " donates a buffer that is already ",
                         "donated in this call. Pass a copy of it for one of the two");
      }
    }
    return program.execute(contents, &callbacks);
  } catch (...) {
    for (size_t i = 0; i < next; ++i) {
      if (is_donated(i)) arguments[i]->restore(std::move(contents[i]));
    }
    throw;
  }
}

void execute(PJRT_LoadedExecutable_Execute_Args& args) {
  PJRT_Device& device = args.execute_device ? args.executable->client().own(*args.execute_device)
                                            : *args.executable->device();
  auto program = args.executable->program_for(device);
  if (args.num_devices != 1) {
    invalid_argument(program->name(), ": got arguments for ", args.num_devices,
                     " devices, and runs on one");
  }
  Arguments arguments;
  if (args.num_args != 0) {
    arguments =
        list(required(args.argument_lists, "argument_lists"), args.num_args, "argument_lists[0]");
  }
  if (!program->result_types().empty()) {
    required(required(args.output_lists, "output_lists"), "output_lists[0]");
  }

  runtime::Execution run = start(*program, arguments, args.options);
  if (device.runtime->options().synchronous && !runtime::Event::inside_callback()) run.done.wait();
  // In an event, a callback's error would pass through JAX's token to every later ordered effect.
  if (program->has_effects() && run.done.is_ready() && run.done.wait()) throw *run.done.wait();
  for (size_t i = 0; i < run.results.size(); ++i) {
    args.output_lists[0][i] = args.executable->deliver(i, device, run);
  }
  if (args.device_complete_events) {
    args.device_complete_events[0] = new PJRT_Event{std::move(run.done)};
  }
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
    args.addressable_devices = &args.executable->device();
    args.num_addressable_devices = 1;
  });
  define(api.PJRT_LoadedExecutable_GetDeviceAssignment,
         [](auto& args) { report_device_assignment(args); });
}

}  // namespace kermes::pjrt
