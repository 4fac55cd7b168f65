#include "import/import.h"

#include "import/bytecode/reader.h"
#include "import/hlo/reader.h"
#include "import/text/reader.h"
#include "import/translate.h"
#include "support/error.h"

namespace kermes::import {
namespace {

std::unique_ptr<tree::Module> read_module(const Source& source) {
  if (source.bytes.starts_with(bytecode::kMagic)) return bytecode::read_module(source.bytes);
  if (hlo::is_module(source.bytes)) return hlo::read_module(source.bytes);
  return text::read_module(source);
}

}  // namespace

ir::Program read_program(std::string_view bytes, const DeviceConfig& device_config) {
  if (device_config.devices() > 1 && !bytes.starts_with(bytecode::kMagic) &&
      hlo::is_module(bytes)) {
    unimplemented("An HLO program runs on one device. For several, send it as StableHLO");
  }
  return translate(*read_module({bytes}), device_config);
}

CheckedProgram read_checked_program(const Source& source) {
  CheckedProgram checked;
  checked.program = translate(*read_module(source), {}, &checked.checks);
  return checked;
}

std::vector<std::string> read_result_memories(std::string_view bytes) {
  constexpr std::string_view kName = "mhlo.memory_kind";
  if (bytes.find(kName) == std::string_view::npos) return {};  // So few programs are read twice.
  std::unique_ptr<tree::Module> module = read_module({bytes});
  std::vector<std::string> kinds;
  for (const tree::Op& op : module->root.regions[0].ops) {
    const auto* name = tree::find<std::string_view>(op.attributes, "sym_name");
    const auto* results = tree::find<tree::Array>(op.attributes, "res_attrs");
    if (!name || *name != "main" || !results) continue;
    for (const tree::Attribute* result : *results) {
      const auto* marks = std::get_if<tree::Dictionary>(&result->value);
      const auto* kind = marks ? tree::find<std::string_view>(*marks, kName) : nullptr;
      kinds.emplace_back(kind ? *kind : "");
    }
  }
  return kinds;
}

}  // namespace kermes::import
