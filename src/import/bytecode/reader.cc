#include "import/bytecode/reader.h"

#include <array>

#include "import/bytecode/sdy.h"
#include "import/bytecode/tables.h"
#include "import/limits.h"
#include "support/error.h"

namespace kermes::import::bytecode {
namespace {

constexpr uint64_t kVersion = 6;

enum SectionId {
  kStrings = 0,
  kDialects = 1,
  kEntries = 2,
  kEntrySizes = 3,
  kOps = 4,
  kProperties = 8,
  kSectionCount = 9,
};

// Which parts an op has.
enum Part : uint8_t {
  kHasAttributes = 0x01,
  kHasResults = 0x02,
  kHasOperands = 0x04,
  kHasSuccessors = 0x08,
  kHasRegions = 0x10,
  kHasUseOrders = 0x20,
  kHasProperties = 0x40,
};

using Sections = std::array<std::optional<Cursor>, kSectionCount>;

Sections read_sections(Cursor in) {
  in.require(in.bytes(kMagic.size()) == kMagic, "it does not start with MLIR's magic number");
  uint64_t version = in.varint();
  std::string_view producer = in.terminated_string().substr(0, kMaxNameSize);
  if (version != kVersion) {
    unimplemented("MLIR bytecode version ", version, " (from ", producer,
                  ") is not supported; serialise the program for StableHLO 1.0.0 to 1.17.0");
  }
  Sections sections;
  while (!in.done()) {
    auto [id, data] = in.section();
    in.require(id < kSectionCount && !sections[id], "a section is unknown or repeated");
    sections[id] = data;
  }
  for (int id : {kStrings, kDialects, kEntries, kEntrySizes, kOps, kProperties}) {
    in.require(sections[id].has_value(), "a section is missing");
  }
  return sections;
}

// The sizes come first, last string first, and count a terminating zero.
std::vector<std::string_view> read_strings(Cursor in) {
  std::vector<uint64_t> sizes(in.count());
  for (size_t i = sizes.size(); i-- > 0;) sizes[i] = in.varint();
  std::vector<std::string_view> strings;
  for (uint64_t size : sizes) strings.push_back(in.bytes(size).substr(0, size - 1));
  return strings;
}

std::vector<Cursor> read_properties(Cursor in) {
  std::vector<Cursor> properties(in.count());
  for (Cursor& entry : properties) entry = in.take(in.varint());
  return properties;
}

// The order of a value's uses matters to MLIR alone.
void skip_use_orders(Cursor& in, size_t values) {
  for (uint64_t left = values > 1 ? in.count() : 1; left > 0; --left) {
    if (values > 1) in.varint();
    for (uint64_t uses = in.flagged_varint().value; uses > 0; --uses) in.varint();
  }
}

class Reader {
 public:
  Reader(tree::Module& module, const Sections& sections)
      : module_(module), properties_(read_properties(*sections[kProperties])) {
    std::vector<std::string_view> strings = read_strings(*sections[kStrings]);
    std::vector<std::string_view> dialects = read_dialects(*sections[kDialects], strings);
    tables_.emplace(module, std::move(strings), dialects, *sections[kEntrySizes],
                    *sections[kEntries]);
  }

  tree::Op root(Cursor in) {
    Slots slots;
    Scope scope{slots};
    tree::Block top = block(in, scope);
    in.require(top.ops.size() == 1 && top.ops[0].name == "builtin.module" &&
                   top.ops[0].regions.size() == 1,
               "it does not hold one module");
    return std::move(top.ops[0]);
  }

 private:
  // Values are numbered from the nearest isolated op. Each region reserves a range of numbers
  // for those that it defines itself, and gives it back at its end.
  using Slots = std::vector<tree::Value>;
  struct Scope {
    Slots& slots;
    size_t next = 0;
    int depth = 0;
  };

  // Returns the dialects' names, and keeps the schemas of their ops.
  std::vector<std::string_view> read_dialects(Cursor in,
                                              const std::vector<std::string_view>& strings) {
    std::vector<std::string_view> dialects(in.count());
    for (std::string_view& dialect : dialects) {
      auto [name, has_version] = in.flagged_varint();
      dialect = in.entry(strings, name).substr(0, kMaxNameSize);
      if (has_version) in.section();
    }
    schemas_.reserve(in.count());
    while (!in.done()) {
      std::string_view dialect = in.entry(dialects, in.varint());
      if (dialect == "func" || dialect == "stablehlo") {
        invalid_argument("the program is in the ", dialect,
                         " dialect; serialise it as a StableHLO portable artifact");
      }
      for (uint64_t left = in.count(); left > 0; --left) {
        std::string_view name = in.entry(strings, in.flagged_varint().value);
        name = name.substr(0, kMaxNameSize);
        schemas_.push_back(dialect == "vhlo"
                               ? vhlo_schema(name)
                               : sdy_schema(module_.names.emplace_back(cat(dialect, '.', name))));
      }
    }
    return dialects;
  }

  tree::Value define(const Cursor& in, Scope& scope, uint64_t type) {
    return in.entry(scope.slots, scope.next++) = {value_count_++, tables_->type(in, type)};
  }

  tree::Block region(Cursor& in, Slots& slots, int depth) {
    in.require(depth <= kMaxNesting, "regions nest too deeply");
    uint64_t blocks = in.varint();
    if (blocks == 0) return {};
    in.require(blocks == 1, "a region has several blocks");
    size_t outer = slots.size();
    slots.resize(outer + in.count());
    Scope scope{slots, outer, depth};
    tree::Block only = block(in, scope);
    slots.resize(outer);
    return only;
  }

  tree::Block block(Cursor& in, Scope& scope) {
    tree::Block block;
    auto [op_count, has_parameters] = in.flagged_varint();
    if (has_parameters) {
      block.parameters.resize(in.count());
      for (tree::Value& parameter : block.parameters) {
        auto [type, has_location] = in.flagged_varint();
        parameter = define(in, scope, type);
        if (has_location) in.varint();
      }
      if (in.byte()) skip_use_orders(in, block.parameters.size());
    }
    for (; op_count > 0; --op_count) block.ops.push_back(op(in, scope));
    return block;
  }

  tree::Op op(Cursor& in, Scope& scope) {
    const Schema& schema = in.entry(schemas_, in.varint());
    uint8_t parts = in.byte();
    tree::Op op{.name = schema.name, .location = tables_->location(in, in.varint())};
    tree::Dictionary extras =
        parts & kHasAttributes ? extra_attributes(in, schema) : tree::Dictionary{};
    if (parts & kHasProperties) op.attributes = properties(in, schema);
    op.attributes.insert(op.attributes.end(), extras.begin(), extras.end());
    op.results.resize(parts & kHasResults ? in.count() : 0);
    for (tree::Value& result : op.results) result = define(in, scope, in.varint());
    op.operands.resize(parts & kHasOperands ? in.count() : 0);
    for (tree::Value& operand : op.operands) {
      operand = in.entry(scope.slots, in.varint());
      in.require(operand.type != nullptr, "a value is used before it is defined");
    }
    in.require(!(parts & kHasSuccessors), "an op branches to another block");
    if (parts & kHasUseOrders) skip_use_orders(in, op.results.size());
    if (parts & kHasRegions) op.regions = regions(in, scope);
    return op;
  }

  std::vector<tree::Block> regions(Cursor& in, Scope& scope) {
    auto [count, is_isolated] = in.flagged_varint();
    Slots own_slots;
    Cursor own_section = is_isolated ? in.section().second : Cursor();
    std::vector<tree::Block> regions;
    for (; count > 0; --count) {
      regions.push_back(is_isolated ? region(own_section, own_slots, scope.depth + 1)
                                    : region(in, scope.slots, scope.depth + 1));
    }
    return regions;
  }

  // Those outside an op's definition are only hints, except that they configure a custom call,
  // and say which device talks to the host.
  tree::Dictionary extra_attributes(Cursor& in, const Schema& schema) {
    uint64_t index = in.varint();
    if (schema.name != "custom_call" && schema.name != "send" && schema.name != "recv") return {};
    const auto* entries = std::get_if<tree::Dictionary>(&tables_->attribute(in, index)->value);
    in.require(entries != nullptr, "an op's attributes are not a dictionary");
    return *entries;
  }

  tree::Dictionary properties(Cursor& from, const Schema& schema) {
    uint64_t index = from.varint();
    tree::Dictionary attributes;
    if (schema.name == "builtin.module") {
      Cursor in = from.entry(properties_, index);
      auto [name, has_name] = in.flagged_varint();
      if (has_name) attributes.emplace_back("sym_name", tables_->attribute(in, name));
    } else if (!schema.properties.empty()) {
      Cursor in = from.entry(properties_, index);
      for (std::string_view name : schema.properties) {
        attributes.emplace_back(name, tables_->attribute(in, in.varint()));
      }
    }
    return attributes;
  }

  tree::Module& module_;
  std::vector<Cursor> properties_;
  std::vector<Schema> schemas_;
  std::optional<Tables> tables_;
  int64_t value_count_ = 0;
};

}  // namespace

std::unique_ptr<tree::Module> read_module(std::string_view bytes) {
  Sections sections = read_sections(Cursor(bytes));
  auto module = std::make_unique<tree::Module>();
  module->root = Reader(*module, sections).root(*sections[kOps]);
  return module;
}

}  // namespace kermes::import::bytecode
