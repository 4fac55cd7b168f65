#include "pjrt/create_options.h"

#include <array>
#include <charconv>

#include "pjrt/arguments.h"

namespace kermes::pjrt {
namespace {

// As its author wrote it: through a double, 0.1f would be 0.10000000149.
std::string shortest_text(float value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

std::string as_text(const PJRT_NamedValue& value, std::string_view name) {
  std::string source = cat("the value of option ", name);
  switch (value.type) {
    case PJRT_NamedValue_kString:
      return std::string(text(value.string_value, value.value_size, source));
    case PJRT_NamedValue_kInt64:
      return to_string(value.int64_value);
    case PJRT_NamedValue_kInt64List:
      return join(list(value.int64_array_value, value.value_size, source), ",");
    case PJRT_NamedValue_kFloat:
      return shortest_text(value.float_value);
    case PJRT_NamedValue_kBool:
      return value.bool_value ? "true" : "false";
  }
  misuse(source, " has the unknown type ", static_cast<int>(value.type));
}

}  // namespace

Options read_create_options(const PJRT_NamedValue* values, size_t count) {
  OptionValues given;
  for (const PJRT_NamedValue& value : list(values, count, "create_options")) {
    const OptionInfo& option = find_option(text(value.name, value.name_size, "an option's name"));
    given.emplace_back(option.name, as_text(value, option.name));
    // Anything would pass for a path once it is text.
    if (value.type != PJRT_NamedValue_kString && option.type.starts_with("a path")) {
      invalid_argument("option ", option.name, ": got ", given.back().second,
                       ", which is no string, but it must be ", option.type);
    }
  }
  return read_options(given);
}

}  // namespace kermes::pjrt
