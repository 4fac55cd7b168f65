#include <CLI/CLI.hpp>
#include <cstdio>

#include "cli/commands.h"

namespace kermes::cli {
namespace {

// Takes the command off the end of argv, since the parser would split a word such as [a,b].
void add_sim(CLI::App& app, int& status, int& argc, char** argv) {
  const auto arguments = std::make_shared<SimArguments>();
  char** dashes = std::find(argv, argv + argc, std::string_view("--"));
  if (dashes != argv + argc && argv[1] == std::string_view("sim")) {
    arguments->command.assign(dashes + 1, argv + argc);
    argc = dashes - argv;
  }
  CLI::App* sim = app.add_subcommand("sim", "Run a command on simulated AMD cards");
  sim->add_option("cards", arguments->cards, "Such as gfx1100 or gfx942:2")->required();
  sim->add_option("--set", arguments->settings, "Choose the machine, or inject a fault")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  sim->add_option("--stats", arguments->stats, "Write each kernel's counts as JSON")
      ->type_name("FILE");
  sim->usage("kermes sim CARD[:COUNT][,CARD ...] [OPTIONS] -- COMMAND ...");
  sim->callback([arguments, &status] { status = simulate(*arguments); });
}

void add_check(CLI::App& app, int& status) {
  const auto paths = std::make_shared<std::vector<std::string>>();
  CLI::App* command = app.add_subcommand("check", "Run StableHLO test files");
  command->add_option("paths", *paths, "Files, or folders of them")->required();
  command->callback([paths, &status] { status = check(*paths); });
}

void add_compile(CLI::App& app, int& status) {
  const auto arguments = std::make_shared<CompileArguments>();
  CLI::App* command = app.add_subcommand("compile", "Compile a program; no card is needed");
  command->add_option("program", arguments->program, "StableHLO text or bytecode, or HLO")
      ->required();
  command->add_option("--target", arguments->target, "Such as gfx942, sm_90 or host")->required();
  command->add_option("--emit", arguments->emit, "By default object with -o, and otherwise asm")
      ->check(CLI::IsMember({"ir", "llvm", "asm", "object"}));
  command->add_option("-o", arguments->output, "Write here, not to standard output")
      ->type_name("FILE");
  command->callback([arguments, &status] { status = compile(*arguments); });
}

void add_explain(CLI::App& app, int& status) {
  const auto arguments = std::make_shared<ExplainArguments>();
  CLI::App* command =
      app.add_subcommand("explain", "Estimate a program's memory and time; no card is needed");
  command->add_option("program", arguments->program, "StableHLO text or bytecode, or HLO")
      ->required();
  command->add_option("--target", arguments->target, "Such as gfx942 or sm_90")->required();
  command->add_flag("--json", arguments->as_json, "Print the whole report as JSON");
  command->callback([arguments, &status] { status = explain(*arguments); });
}

void add_run(CLI::App& app, int& status) {
  const auto arguments = std::make_shared<RunArguments>();
  CLI::App* command = app.add_subcommand("run", "Run a program once");
  command->add_option("program", arguments->program, "StableHLO text or bytecode, or HLO")
      ->required();
  command->add_option("inputs", arguments->inputs, "A .npy file for each parameter");
  command->add_option("-o", arguments->folder, "Save the results here as result_0.npy, ...")
      ->type_name("DIR");
  command->callback([arguments, &status] { status = run(*arguments); });
}

int dispatch(int argc, char** argv) {
  CLI::App app("Kermes runs JAX and TensorFlow on AMD and NVIDIA GPUs, and on the host.", "kermes");
  app.set_version_flag("--version", KERMES_VERSION);
  app.require_subcommand(1);
  int status = kSuccess;
  add_check(app, status);
  add_compile(app, status);
  add_explain(app, status);
  add_run(app, status);
  add_sim(app, status, argc, argv);

  bool as_json = false;
  app.add_subcommand("doctor", "List the devices, and say why a card cannot be used")
      ->callback([&] { status = doctor(as_json); })
      ->add_flag("--json", as_json, "Print the report as JSON");

  app.add_subcommand("bench", "Measure the device, against its peak")
      ->callback([&] { status = bench(as_json); })
      ->add_flag("--json", as_json, "Print the report as JSON");

  bool is_quick = false;
  CLI::App* tests = app.add_subcommand("selftest", "Test the card, by comparing it with the host");
  tests->add_flag("--quick", is_quick, "Small sizes and fewer types, as for a simulated card");
  tests->add_flag("--json", as_json, "Print the report as JSON");
  tests->callback([&] { status = selftest(is_quick, as_json); });

  app.add_subcommand("config", "Print a fact about this installation")
      ->callback([&] { status = print_plugin_path(); })
      ->add_flag("--plugin-path", "The PJRT plugin's library, for clients other than JAX")
      ->required();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kWrongUsage;
  }
  return status;
}

}  // namespace
}  // namespace kermes::cli

int main(int argc, char** argv) {
  using namespace kermes::cli;
  try {
    return dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kermes: %s\n", error.what());
    return dynamic_cast<const UsageError*>(&error) ? kWrongUsage : kFailure;
  }
}
