#include "import/bytecode/tables.h"

namespace kermes::import::bytecode {

namespace {

constexpr uint64_t kStablehloToken = 0;  // Shardy's ops take it as it is.

}  // namespace

Tables::Tables(tree::Module& module, std::vector<std::string_view> strings,
               const std::vector<std::string_view>& dialects, Cursor sizes, Cursor data)
    : module_(module), strings_(std::move(strings)) {
  auto read_entries = [&](uint64_t total) {
    std::vector<Entry> entries;
    while (entries.size() < total) {
      std::string_view dialect = sizes.entry(dialects, sizes.varint());
      for (uint64_t left = sizes.count(); left > 0; --left) {
        auto [size, is_binary] = sizes.flagged_varint();
        entries.push_back({dialect, is_binary, data.take(size)});
      }
    }
    return entries;
  };
  uint64_t attribute_count = sizes.count();
  uint64_t type_count = sizes.count();
  attributes_ = read_entries(attribute_count);
  types_ = read_entries(type_count);
}

const tree::Type* Tables::type(const Cursor& from, uint64_t index) {
  Entry& entry = from.entry(types_, index);
  if (entry.type) return entry.type;
  Nesting nesting(*this, from);
  tree::Type type;
  if (!entry.is_binary) {
    type.unsupported = Cursor(entry.bytes).terminated_string().substr(0, 100);
    if (type.unsupported.empty()) type.unsupported = "with no name";
  } else if (entry.dialect == "vhlo") {
    type = vhlo_type(entry.bytes);
  } else if (entry.dialect == "builtin") {
    type = builtin_type(entry.bytes);
  } else if (entry.dialect == "stablehlo" && Cursor(entry.bytes).varint() == kStablehloToken) {
    type.tensor = {ir::ElementType::Bool, {0}};
  } else {
    type.unsupported = "of another dialect";
  }
  return entry.type = &module_.types.emplace_back(std::move(type));
}

const tree::Attribute* Tables::attribute(const Cursor& from, uint64_t index) {
  Entry& entry = from.entry(attributes_, index);
  if (entry.attribute) return entry.attribute;
  Nesting nesting(*this, from);
  tree::Attribute attribute;
  if (entry.is_binary && entry.dialect == "vhlo") attribute = vhlo_attribute(entry.bytes);
  if (entry.is_binary && entry.dialect == "builtin") attribute = builtin_attribute(entry.bytes);
  if (entry.is_binary && entry.dialect == "sdy") attribute = sdy_attribute(entry.bytes);
  return entry.attribute = keep(std::move(attribute));
}

ir::Location Tables::location(const Cursor& from, uint64_t index) {
  Entry& entry = from.entry(attributes_, index);
  if (!entry.location) {
    Nesting nesting(*this, from);
    bool is_known = entry.is_binary && entry.dialect == "builtin";
    entry.location = is_known ? builtin_location(entry.bytes) : nullptr;
  }
  return *entry.location;
}

}  // namespace kermes::import::bytecode
