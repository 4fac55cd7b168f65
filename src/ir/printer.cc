#include "ir/printer.h"

#include "support/text.h"

namespace kermes::ir {
namespace {

std::string names(const Values& values) {
  std::vector<std::string> parts;
  for (Value value : values) {
    parts.push_back(
        cat('%', value.op->id, value.op->types.size() > 1 ? cat('.', value.index) : ""));
  }
  return join(parts);
}

void print(const Region& region, const std::string& indent, bool locations, std::string& text) {
  text += "{\n";
  for (const auto& op : region.ops) {
    text += cat(indent, "  %", op->id, " = ", op->opcode);
    for (const std::string& part : {names(op->operands), to_string(op->attribute)}) {
      if (!part.empty()) text += ' ' + part;
    }
    text += " : " + join(op->types);
    for (const RegionPtr& inner : op->regions) {
      text += ' ';
      print(*inner, indent + "  ", locations, text);
    }
    if (locations && op->location) text += "  # " + *op->location;
    text += '\n';
  }
  text += cat(indent, "  return ", names(region.results), '\n', indent, '}');
}

}  // namespace

std::string to_string(const Region& region) {
  std::string text;
  print(region, "", false, text);
  return text;
}

std::string to_string(const Program& program) {
  std::string text = cat("program ", program.name, ' ');
  for (const auto& [parameter, result] : program.donations) {
    text += cat("donating(", parameter, result ? cat(" -> ", *result) : "", ") ");
  }
  for (auto [result, dim] : program.sizes) text += cat("sizing(", result, '[', dim, "]) ");
  if (program.seeded) text += "seeded ";
  print(*program.main, "", true, text);
  return text + '\n';
}

}  // namespace kermes::ir
