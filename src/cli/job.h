// What `check`, `compile`, `run`, `bench` and `selftest` share: the library's commands, and files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "commands/commands.h"

namespace kermes::cli {

// What the library reports of one job.
struct Job final : commands::JobListener {
  void output(std::string_view contents) override { outputs.emplace_back(contents); }
  void problem(std::string_view message) override { problems.emplace_back(message); }
  void require_success() const;

  std::vector<std::string> outputs, problems;
};

std::unique_ptr<commands::Commands> load_commands();
std::unique_ptr<commands::Commands> load_commands_with_device();

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);  // "-" is standard output.

}  // namespace kermes::cli
