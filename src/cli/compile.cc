#include "cli/commands.h"
#include "cli/job.h"

namespace kermes::cli {

int compile(const CompileArguments& arguments) {
  std::string emit = arguments.emit;
  if (emit.empty()) emit = arguments.output == "-" ? "asm" : "object";
  Job job;
  load_commands()->compile({arguments.program, read_file(arguments.program)}, arguments.target,
                           emit, job);
  job.require_success();
  write_file(arguments.output, job.outputs[0]);
  return kSuccess;
}

}  // namespace kermes::cli
