#include "tool/run.h"

#include "runtime/compiler.h"
#include "runtime/executable.h"
#include "tool/compare.h"

namespace kermes::tool {
namespace {

void finish(const runtime::Event& event) {
  if (const Error* error = event.wait()) throw *error;
}

}  // namespace

Outcome run(const std::shared_ptr<runtime::Device>& device, const import::CheckedProgram& checked,
            const std::vector<Array>& inputs) {
  runtime::Executable executable(device, runtime::compile(*device, checked.program));
  std::vector<runtime::Buffer> arguments;
  for (const Array& input : inputs) {
    finish(arguments.emplace_back(device->upload(input.bytes.data(), input.type.bytes())).ready);
  }
  runtime::Execution execution = executable.execute(arguments);
  finish(execution.done);

  Outcome outcome;
  std::vector<Array>& results = outcome.results;
  for (const ir::Type& type :
       execution.types.empty() ? executable.result_types() : execution.types) {
    const runtime::Buffer& buffer = execution.results[results.size()];
    results.push_back({type, std::string(type.bytes(), '\0')});
    finish(device->download(buffer, results.back().bytes.data()));
  }
  size_t own = results.size() - 2 * checked.checks.size();
  for (size_t i = 0; i < checked.checks.size(); ++i) {
    auto failure = compare(checked.checks[i], results[own + 2 * i], results[own + 2 * i + 1]);
    if (failure) outcome.failures.push_back(*failure);
  }
  results.resize(own);
  return outcome;
}

}  // namespace kermes::tool
