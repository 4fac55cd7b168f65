#include <filesystem>

#include "cli/commands.h"
#include "cli/job.h"
#include "support/error.h"

namespace kermes::cli {

int run(const RunArguments& arguments) {
  std::string program = read_file(arguments.program);
  std::vector<std::string> contents;
  contents.reserve(arguments.inputs.size());
  std::vector<commands::File> inputs;
  for (const std::string& path : arguments.inputs) {
    inputs.push_back({path, contents.emplace_back(read_file(path))});
  }
  bool saves = !arguments.folder.empty();
  Job job;
  load_commands_with_device()->run({arguments.program, program}, inputs, saves, job);
  job.require_success();

  std::error_code error;
  if (saves) std::filesystem::create_directories(arguments.folder, error);
  if (error) {
    fail(ErrorCode::FailedPrecondition, "cannot make ", arguments.folder, ": ", error.message());
  }
  for (size_t i = 0; i < job.outputs.size(); ++i) {
    if (saves) {
      write_file(cat(arguments.folder, "/result_", i, ".npy"), job.outputs[i]);
    } else {
      write_file("-", cat(job.outputs[i], '\n'));
    }
  }
  return kSuccess;
}

}  // namespace kermes::cli
