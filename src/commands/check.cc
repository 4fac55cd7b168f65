#include "commands/check.h"

#include "commands/run.h"
#include "import/bytecode/reader.h"
#include "import/import.h"
#include "import/text/scanner.h"

namespace kermes::commands {
namespace {

// As in MLIR, a marker still counts once it has been commented out.
bool is_marker(std::string_view line) {
  constexpr std::string_view kSpace = " \t\r\n";
  line.remove_prefix(std::min(line.find_first_not_of(kSpace), line.size()));
  line = line.substr(0, line.find_last_not_of(kSpace) + 1);
  return line.starts_with("//") && line.ends_with("// -----");
}

// Leaves out parts that hold only comments.
std::vector<import::Source> split(const import::Source& file) {
  std::string_view text = file.bytes;
  if (text.starts_with(import::bytecode::kMagic)) return {file};
  std::vector<import::Source> parts;
  size_t start = 0, end = 0;
  for (int64_t first_line = 1, line = 1; end < text.size(); ++line) {
    size_t line_start = end;
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
    if (end < text.size() && !is_marker(text.substr(line_start, end - line_start))) continue;
    std::string_view part = text.substr(start, end - start);
    if (!import::text::Scanner(part, file.file, first_line).done()) {
      parts.push_back({part, file.file, first_line});
    }
    start = end;
    first_line = line + 1;
  }
  return parts;
}

}  // namespace

std::vector<std::string> check(const std::shared_ptr<runtime::Device>& device,
                               const import::Source& file) {
  std::vector<std::string> failures;
  size_t checks = 0;
  for (const import::Source& part : split(file)) {
    try {
      import::CheckedProgram checked = import::read_checked_program(part);
      if (!checked.program.main->parameters.empty()) {
        invalid_argument(file.file, ':', part.first_line, ": a test's main takes no arguments");
      }
      failures = ir::joined(std::move(failures), run(device, checked, {}).failures);
      checks += checked.checks.size();
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  if (failures.empty() && checks == 0) failures.emplace_back("no check ran");
  return failures;
}

}  // namespace kermes::commands
