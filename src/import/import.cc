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

Placements read_placements(std::string_view bytes) {
  constexpr std::string_view kMemory = "mhlo.memory_kind", kLayout = "mhlo.layout_mode";
  // So few programs are read twice.
  if (bytes.find(kMemory) == bytes.npos && bytes.find(kLayout) == bytes.npos) return {};
  std::unique_ptr<tree::Module> module = read_module({bytes});
  auto read = [&](const tree::Op& main, std::string_view list) {
    std::vector<Placement> placements;
    const auto* values = tree::find<tree::Array>(main.attributes, list);
    for (const tree::Attribute* value : values ? *values : tree::Array()) {
      auto mark = [marks = std::get_if<tree::Dictionary>(&value->value)](std::string_view name) {
        const auto* text = marks ? tree::find<std::string_view>(*marks, name) : nullptr;
        return std::string(text ? *text : "");
      };
      placements.push_back({mark(kMemory), mark(kLayout)});
    }
    return placements;
  };
  for (const tree::Op& op : module->root.regions[0].ops) {
    const auto* name = tree::find<std::string_view>(op.attributes, "sym_name");
    if (name && *name == "main") return {read(op, "arg_attrs"), read(op, "res_attrs")};
  }
  return {};
}

}  // namespace kermes::import
