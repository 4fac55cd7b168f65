#include "commands/program_text.h"

#include "support/text.h"

namespace kermes::commands {

std::string mlir_name(ir::ElementType element) {
  return is_unsigned(element) ? cat("ui", bit_width(element)) : to_string(element);
}

std::string tensor(const ir::Dims& dims, ir::ElementType element) {
  return cat("tensor<", join(dims, "x"), dims.empty() ? "" : "x", mlir_name(element), '>');
}

std::string fill_in(std::string text,
                    std::initializer_list<std::pair<std::string_view, std::string>> values) {
  for (const auto& [name, value] : values) {
    for (size_t at = 0; (at = text.find(name, at)) != text.npos;) {
      text.replace(at, name.size(), value);
    }
  }
  return text;
}

}  // namespace kermes::commands
