#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "cli/commands.h"
#include "cli/job.h"
#include "support/error.h"

namespace kermes::cli {
namespace {

namespace fs = std::filesystem;

// A path that leads to no test stays in the list, and fails.
std::vector<std::string> tests_in(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return {path};
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    fs::path extension = entry.path().extension();
    bool is_program = extension == ".mlir" || extension == ".mlirbc" || extension == ".bc";
    if (is_program && !entry.is_directory(ignored)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files.empty() ? std::vector{path} : files;
}

std::vector<std::string> problems_of(commands::Commands& library, const std::string& file) {
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) return {"this folder has no .mlir, .mlirbc or .bc file"};
  try {
    Job job;
    library.check({file, read_file(file)}, job);
    return job.problems;
  } catch (const Error& error) {
    return {error.what()};
  }
}

}  // namespace

int check(const std::vector<std::string>& paths) {
  std::unique_ptr<commands::Commands> library = load_commands_with_device();
  int passed = 0, failed = 0;
  for (const std::string& path : paths) {
    for (const std::string& file : tests_in(path)) {
      std::vector<std::string> problems = problems_of(*library, file);
      ++(problems.empty() ? passed : failed);
      if (!problems.empty())
        write_file("-", cat("FAIL ", file, "\n  ", join(problems, "\n  "), '\n'));
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 ? kSuccess : kFailure;
}

}  // namespace kermes::cli
