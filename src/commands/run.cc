#include "commands/run.h"

#include "commands/compare.h"
#include "runtime/executor/loader.h"

namespace kermes::commands {

void finish(const runtime::Event& event) {
  if (const Error* error = event.wait()) throw *error;
}

runtime::Buffer upload(runtime::Device& device, const Array& array) {
  runtime::Buffer buffer = device.upload(array.bytes.data(), array.type.bytes());
  finish(buffer.ready);
  return buffer;
}

Array download(const runtime::Buffer& buffer, const ir::Type& type) {
  Array array{type, std::string(type.bytes(), '\0')};
  finish(buffer.memory->device().download(buffer, array.bytes.data()));
  return array;
}

std::vector<Array> run(const runtime::Executable& executable, const std::vector<Array>& inputs) {
  std::vector<runtime::Buffer> arguments;
  for (const Array& input : inputs) arguments.push_back(upload(executable.device(), input));
  runtime::Execution execution = executable.execute(arguments);
  finish(execution.done);
  std::vector<Array> results;
  for (const ir::Type& type :
       execution.types.empty() ? executable.result_types() : execution.types) {
    results.push_back(download(execution.results[results.size()], type));
  }
  return results;
}

Outcome run(const std::shared_ptr<runtime::Device>& device, const import::CheckedProgram& checked,
            const std::vector<Array>& inputs) {
  Outcome outcome{run({device, runtime::compile(*device, checked.program)}, inputs)};
  std::vector<Array>& results = outcome.results;
  size_t own = results.size() - 2 * checked.checks.size();
  for (size_t i = 0; i < checked.checks.size(); ++i) {
    auto failure = compare(checked.checks[i], results[own + 2 * i], results[own + 2 * i + 1]);
    if (failure) outcome.failures.push_back(*failure);
  }
  results.resize(own);
  return outcome;
}

}  // namespace kermes::commands
