// Running a program: its arguments, their donation, and its results.
#include <algorithm>

#include "pjrt/api.h"
#include "pjrt/callbacks.h"
#include "pjrt/event.h"
#include "pjrt/loaded_executable.h"

namespace kermes::pjrt {
namespace {

using Arguments = std::span<PJRT_Buffer* const>;

Arguments arguments_of(const PJRT_LoadedExecutable_Execute_Args& args, size_t device) {
  if (args.num_args == 0) return {};
  PJRT_Buffer* const* own = list(args.argument_lists, args.num_devices, "argument_lists")[device];
  if (!own) throw_null(cat("argument_lists[", device, ']'));
  return {own, args.num_args};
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
std::vector<runtime::Execution> start(const runtime::MultiDeviceExecutable& program,
                                      const PJRT_LoadedExecutable_Execute_Args& args) {
  std::span<const int64_t> withheld;
  if (const PJRT_ExecuteOptions* options = args.options) {
    check_size(*options, "options");
    withheld = list(options->non_donatable_input_indices, options->num_non_donatable_input_indices,
                    "non_donatable_input_indices");
  }
  std::vector<Callbacks> callbacks;
  std::vector<runtime::HostChannels*> channels;
  std::vector<std::vector<runtime::Buffer>> contents;
  callbacks.reserve(args.num_devices);
  for (size_t device = 0; device < args.num_devices; ++device) {
    channels.push_back(&callbacks.emplace_back(args.options, device));
    contents.push_back(checked_contents(*program.parts()[device], arguments_of(args, device)));
  }

  std::vector<std::pair<PJRT_Buffer*, runtime::Buffer*>> donated;
  try {
    for (size_t device = 0; device < args.num_devices; ++device) {
      const runtime::Executable& part = *program.parts()[device];
      for (int64_t i = -1; PJRT_Buffer* argument : arguments_of(args, device)) {
        if (!part.donated()[++i] || argument->memory().is_off_device()) continue;
        if (std::ranges::count(withheld, i) > 0) continue;
        if (!argument->release()) {
          invalid_argument(part.name(), ": argument ", i, " donates a buffer that is already ",
                           "donated in this call. Pass a copy of it for one of the two");
        }
        donated.emplace_back(argument, &contents[device][i]);
      }
    }
    return program.execute(contents, channels);
  } catch (...) {
    for (auto [argument, own] : donated) argument->restore(std::move(*own));
    throw;
  }
}

}  // namespace

void execute(PJRT_LoadedExecutable_Execute_Args& args) {
  PJRT_LoadedExecutable& executable = *args.executable;
  if (args.execute_device) executable.client().own(*args.execute_device);
  auto program = executable.program(args.execute_device);
  auto devices = args.execute_device ? std::span<PJRT_Device* const>(&args.execute_device, 1)
                                     : std::span(executable.devices());
  if (devices.empty() && args.num_devices == 0) return;
  if (args.num_devices != devices.size()) {
    invalid_argument(devices.empty() ? "execute" : program->parts()[0]->name(),
                     ": got arguments for ", args.num_devices, " devices, and runs on ",
                     devices.size() == 1 ? "one" : cat(devices.size()));
  }
  const runtime::Executable& first = *program->parts()[0];
  if (!first.result_types().empty()) {
    for (size_t i = 0;
         PJRT_Buffer** results : list(args.output_lists, devices.size(), "output_lists")) {
      if (!results) throw_null(cat("output_lists[", i, ']'));
      ++i;
    }
  }

  std::vector<runtime::Execution> runs = start(*program, args);
  for (const runtime::Execution& run : runs) {
    if (first.device().options().synchronous && !runtime::Event::inside_callback()) run.done.wait();
    // In an event, a callback's error would pass through JAX's token to every later ordered effect.
    if (first.has_effects() && run.done.is_ready() && run.done.wait()) throw *run.done.wait();
  }
  for (size_t device = 0; device < runs.size(); ++device) {
    runtime::Execution& run = runs[device];
    for (size_t i = 0; i < run.results.size(); ++i) {
      args.output_lists[device][i] = executable.deliver(i, *devices[device], run);
    }
    if (args.device_complete_events) {
      args.device_complete_events[device] = new PJRT_Event{std::move(run.done)};
    }
  }
}

}  // namespace kermes::pjrt
