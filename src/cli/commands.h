// The subcommands of `kermes`. main.cc parses their arguments; each has a file of its own and
// returns the exit status.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace kermes::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

// Arguments that parsed but make no sense. Any other exception is a failure.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Fails if a card is present but unusable, or an option is wrong.
int doctor(bool as_json);

// Fails if a result is wrong.
int bench(bool as_json);

// Fails if a result differs from the host's, or there is no device to test.
int selftest(bool is_quick, bool as_json);

int print_plugin_path();

int check(const std::vector<std::string>& paths);

struct CompileArguments {
  std::string program, target, emit;
  std::string output = "-";
};
int compile(const CompileArguments& arguments);

struct ExplainArguments {
  std::string program, target;
  bool as_json = false;
};
int explain(const ExplainArguments& arguments);

struct RunArguments {
  std::string program;
  std::vector<std::string> inputs;
  std::string folder;
};
int run(const RunArguments& arguments);

struct SimArguments {
  std::string cards;
  std::vector<std::string> settings;
  std::string stats;
  std::vector<std::string> command;
};
int simulate(const SimArguments& arguments);

}  // namespace kermes::cli
