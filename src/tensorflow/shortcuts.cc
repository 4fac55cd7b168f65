#include "tensorflow/shortcuts.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <optional>

#include "tensorflow/internals.h"

namespace kermes::tensorflow::shortcuts {
namespace {

constexpr int64_t kMostConstants = 64;  // The elements of one input that the op is compiled for.

constexpr size_t kUsualSignature = 16;

struct Execution {
  PJRT_LoadedExecutable* executable;
  std::vector<PJRT_Buffer*> arguments, results;
};

PJRT_Api plain;
thread_local std::vector<Execution>* watched = nullptr;
// TensorFlow owns the executables. Whenever it destroys one, all shortcuts lapse.
std::atomic<int64_t> era = 0;

PJRT_Error* execute(PJRT_LoadedExecutable_Execute_Args* args) {
  PJRT_Error* error = plain.PJRT_LoadedExecutable_Execute(args);
  if (error || !watched) return error;
  PJRT_Buffer *const *arguments = args->argument_lists[0], **results = args->output_lists[0];
  watched->push_back({args->executable,
                      {arguments, arguments + args->num_args},
                      {results, results + client->count_results(args->executable)}});
  return nullptr;
}

PJRT_Error* destroy(PJRT_LoadedExecutable_Destroy_Args* args) {
  ++era;
  return plain.PJRT_LoadedExecutable_Destroy(args);
}

struct Inputs {
  Dims signature;  // All that the executable depends on.
  std::vector<PJRT_Buffer*> arguments;
};

std::optional<Inputs> read_inputs(const Call& call) {
  Inputs inputs;
  inputs.arguments.reserve(call.types().size());
  inputs.signature.reserve(kUsualSignature);
  for (int i = 0; i < call.input_count(); ++i) {
    const Type& type = call.type(i);
    if (!has_info(type.element) || type.size() == 0) return std::nullopt;
    Dims& signature = inputs.signature;
    signature.push_back(std::ssize(type.dims));
    signature.insert(signature.end(), type.dims.begin(), type.dims.end());
    if (!call.is_in_host_memory(i)) {
      inputs.arguments.push_back(call.buffer(i));
    } else if (is_integer(type.element) && type.size() <= kMostConstants) {
      std::ranges::copy(call.integers(i), std::back_inserter(signature));
    } else {
      return std::nullopt;
    }
  }
  return inputs;
}

struct Shortcut {
  int64_t era;
  PJRT_LoadedExecutable* executable;  // Null if the run was not just an execution.
  int count;
  std::array<const ElementInfo*, kInlineOutputs> outputs;
};

Shortcut learn(const Call& call, const Inputs& inputs, const Kernel& on_demand) {
  Shortcut none{era, nullptr}, found = none;
  std::vector<Execution> executions;
  watched = &executions;
  on_demand(call);
  watched = nullptr;
  if (internals::has_failed(call.context())) return {.era = -1};
  if (executions.size() != 1 || executions[0].arguments != inputs.arguments) return none;
  const std::vector<PJRT_Buffer*>& results = executions[0].results;
  if (std::ssize(results) != call.output_count() || results.size() > kInlineOutputs) return none;
  for (int i = 0; i < std::ssize(results); ++i) {
    Tensor* output = internals::output(call.context(), i);
    Type type = type_of(output);
    if (!has_info(type.element) || type.size() == 0 || call.is_output_in_host_memory(i) ||
        internals::buffer_of(output) != results[i]) {
      return none;
    }
    found.outputs[found.count++] = &info(type.element);
  }
  found.executable = executions[0].executable;
  return found;
}

void take(const Call& call, const Inputs& inputs, const Shortcut& shortcut) {
  std::vector<Buffer> results =
      client->execute(call.ordinal(), shortcut.executable, inputs.arguments, shortcut.count, {});
  for (int i = 0; i < std::ssize(results); ++i) {
    Type type{shortcut.outputs[i]->type,
              client->dims_of(results[i].get())};  // Some depend on values.
    call.set_output(i, type, type.size() == 0 ? nullptr : std::move(results[i]));
  }
}

}  // namespace

PJRT_Api watch(const PJRT_Api& api) {
  PJRT_Api watching = plain = api;
  watching.PJRT_LoadedExecutable_Execute = execute;
  watching.PJRT_LoadedExecutable_Destroy = destroy;
  return watching;
}

Kernel add(Kernel on_demand) {
  struct Known {
    std::mutex mutex;
    std::map<Dims, Shortcut> by_signature;
  };
  return [on_demand = std::move(on_demand), known = std::make_shared<Known>()](const Call& call) {
    std::optional<Inputs> inputs = read_inputs(call);
    if (!inputs) return on_demand(call);
    std::unique_lock lock(known->mutex);
    auto entry = known->by_signature.try_emplace(inputs->signature, Shortcut{.era = -1}).first;
    Shortcut shortcut = entry->second;
    lock.unlock();
    if (shortcut.era == era)
      return shortcut.executable ? take(call, *inputs, shortcut) : on_demand(call);
    shortcut = learn(call, *inputs, on_demand);
    lock.lock();
    entry->second = shortcut;
  };
}

}  // namespace kermes::tensorflow::shortcuts
