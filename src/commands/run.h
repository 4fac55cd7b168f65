// Running a program from a file once, and judging its checks.
#pragma once

#include "commands/array.h"
#include "import/check.h"
#include "runtime/executor/executable.h"

namespace kermes::commands {

// These wait, and throw if the work fails.
void finish(const runtime::Event& event);
runtime::Buffer upload(runtime::Device& device, const Array& array);
Array download(const runtime::Buffer& buffer, const ir::Type& type);
std::vector<Array> run(const runtime::Executable& executable, const std::vector<Array>& inputs);

struct Outcome {
  std::vector<Array> results;
  std::vector<std::string> failures;  // One for each check that failed.
};

Outcome run(const std::shared_ptr<runtime::Device>& device, const import::CheckedProgram& checked,
            const std::vector<Array>& inputs);

}  // namespace kermes::commands
