// Field numbers are those of XLA's hlo.proto and xla.proto.
#include "import/hlo/reader.h"

#include <algorithm>
#include <map>

#include "import/hlo/instruction.h"
#include "import/hlo/locations.h"
#include "import/limits.h"
#include "import/translate.h"
#include "support/error.h"

namespace kermes::import::hlo {
namespace {

using protobuf::Message;

enum ModuleField {
  kModuleName = 1,
  kComputations = 3,
  kEntryId = 6,
  kAliases = 8,
  kStackFrameIndex = 17,
  kDonors = 18,
};
enum ComputationField { kInstructions = 2, kComputationId = 5, kRootId = 6 };

// What the first field holds and what follows it, if that field has the number 1.
std::pair<std::string_view, std::string_view> split_first_field(std::string_view bytes) {
  if (!bytes.starts_with('\x0a')) return {"", bytes};
  size_t size = 0, start = 1;
  for (int shift = 0; start < bytes.size() && shift < 35; shift += 7) {
    auto byte = static_cast<uint8_t>(bytes[start++]);
    size |= size_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return {bytes.substr(start, size), bytes.substr(std::min(start + size, bytes.size()))};
}

// After the name comes the entry's name or a computation, whose tags are control characters.
bool is_bare_module(std::string_view bytes) {
  std::string_view rest = split_first_field(bytes).second;
  return rest.starts_with('\x12') || rest.starts_with('\x1a');
}

bool is_wrapped_module(std::string_view bytes) {
  return is_bare_module(split_first_field(bytes).first);
}

Message unwrap(const Message& wrapper) {
  enum { kModule = 1, kConfig = 2, kReplicas = 4, kPartitions = 5 };
  Message config = wrapper.message(kConfig);
  if (config.integer(kReplicas) > 1 || config.integer(kPartitions) > 1) {
    unimplemented("an HLO module for several replicas or partitions is not supported");
  }
  return wrapper.message(kModule);
}

// The upper half of an instruction's id may name its computation, and its users may leave it out.
uint32_t local_id(int64_t id) { return static_cast<uint32_t>(id); }

class Reader {
 public:
  Reader(const Message& proto, tree::Module& module)
      : proto_(proto),
        module_(module),
        writer_(module),
        shapes_(module),
        locations_(proto.message(kStackFrameIndex)) {}

  void read() {
    std::string_view name = proto_.bytes(kModuleName).substr(0, kMaxNameSize);
    module_.root = {.name = "builtin.module",
                    .attributes = {{"sym_name", writer_.attribute({name})}},
                    .regions = {{}}};
    for (std::string_view computation : proto_.strings(kComputations)) {
      module_.root.regions[0].ops.push_back(read_computation(Message(computation)));
    }
    if (!functions_.contains(proto_.integer(kEntryId))) {
      invalid_argument("the HLO module has no entry computation");
    }
  }

 private:
  struct Computation {
    tree::Block block;
    std::unordered_map<uint32_t, Result> results;
    std::map<int64_t, const Result*> parameters;
  };

  tree::Op read_computation(const Message& proto) {
    Computation computation;
    for (std::string_view instruction : proto.strings(kInstructions)) {
      read_instruction(Message(instruction), computation);
    }
    int64_t id = proto.integer(kComputationId);
    auto root = computation.results.find(local_id(proto.integer(kRootId)));
    if (root == computation.results.end()) invalid_argument("computation ", id, " has no root");
    tree::Block& block = computation.block;
    writer_.append(block, {.name = "return", .operands = root->second.leaves}, {});

    std::vector<int64_t> first_leaves;
    for (auto [number, parameter] : computation.parameters) {
      if (number != std::ssize(first_leaves)) {
        invalid_argument("computation ", id, " has no parameter ", first_leaves.size());
      }
      first_leaves.push_back(std::ssize(block.parameters));
      block.parameters = ir::joined(std::move(block.parameters), parameter->leaves);
    }

    bool is_entry = id == proto_.integer(kEntryId);
    Function function{is_entry ? "main" : writer_.name(cat("computation.", id)),
                      types_of(block.parameters), root->second.shape->leaves};
    tree::Op op{.name = "func", .attributes = {{"sym_name", writer_.attribute({function.name})}}};
    if (is_entry) {
      op.attributes.emplace_back("arg_attrs",
                                 donations(computation, first_leaves, *root->second.shape));
    }
    if (!functions_.emplace(id, std::move(function)).second) {
      invalid_argument("two computations have the id ", id);
    }
    op.regions.push_back(std::move(block));
    return op;
  }

  void read_instruction(const Message& proto, Computation& computation) {
    ir::Location location = locations_.read(proto.bytes(kMetadata));
    try {
      auto [added, is_new] = computation.results.emplace(local_id(proto.integer(kId)),
                                                         result_of(proto, computation, location));
      if (!is_new) invalid_argument("its id is taken");
      if (proto.bytes(kOpcode) == "parameter" &&
          !computation.parameters.emplace(proto.integer(kParameterNumber), &added->second).second) {
        invalid_argument("its number is taken");
      }
    } catch (const Error& error) {
      fail(error.code(), proto.bytes(kOpcode).substr(0, kMaxNameSize), ": ", error.what(),
           at(location), " (HLO instruction ", proto.bytes(kName).substr(0, kMaxNameSize), ')');
    }
  }

  Result result_of(const Message& proto, Computation& computation, const ir::Location& location) {
    const Shape& shape = shapes_.read(proto.bytes(kShape));
    if (proto.bytes(kOpcode) == "parameter") return {&shape, writer_.values(shape.leaves)};
    Instruction instruction{.proto = proto,
                            .shape = shape,
                            .writer = writer_,
                            .block = computation.block,
                            .op = {.location = location}};
    for (int64_t id : proto.integers(kOperandIds)) {
      auto found = computation.results.find(local_id(id));
      if (found == computation.results.end()) invalid_argument("no operand has the id ", id);
      instruction.operands.push_back(&found->second);
    }
    for (int64_t id : proto.integers(kCalledComputationIds)) {
      auto found = functions_.find(id);
      if (found == functions_.end()) invalid_argument("no earlier computation has the id ", id);
      instruction.callees.push_back(&found->second);
    }
    Leaves leaves = write_instruction(instruction);
    auto has_type = [](tree::Value x, const tree::Type* type) {
      return x.type->tensor == type->tensor;
    };
    if (!std::ranges::equal(leaves, shape.leaves, has_type)) {
      invalid_argument("what it gives is not of its shape");
    }
    return {&shape, std::move(leaves)};
  }

  // For each of the entry's tensors, the marks that JAX would give it.
  const tree::Attribute* donations(const Computation& entry, const ir::Dims& first_leaves,
                                   const Shape& result) {
    enum { kEntries = 1, kOutputPath = 1 };
    tree::Array marks(entry.block.parameters.size(), writer_.attribute({}));
    // In both kinds of entry, the path within a parameter follows its number.
    auto mark = [&](const Message& proto, int field, std::string_view name, int64_t value) {
      int64_t number = proto.integer(field);
      if (!entry.parameters.contains(number)) {
        invalid_argument("parameter ", number, " is donated, but does not exist");
      }
      int64_t leaf = entry.parameters.at(number)->shape->leaf_at(proto.integers(field + 1));
      marks[first_leaves[number] + leaf] =
          writer_.attribute({tree::Dictionary{{name, writer_.attribute({value})}}});
    };
    for (std::string_view donor : proto_.message(kDonors).strings(kEntries)) {
      mark(Message(donor), 1, "jax.buffer_donor", 1);
    }
    for (std::string_view bytes : proto_.message(kAliases).strings(kEntries)) {
      Message alias(bytes);
      mark(alias, 2, "tf.aliasing_output", result.leaf_at(alias.integers(kOutputPath)));
    }
    return writer_.attribute({std::move(marks)});
  }

  const Message& proto_;
  tree::Module& module_;
  Writer writer_;
  Shapes shapes_;
  Locations locations_;
  std::unordered_map<int64_t, Function> functions_;
};

}  // namespace

bool is_module(std::string_view bytes) { return is_bare_module(bytes) || is_wrapped_module(bytes); }

std::unique_ptr<tree::Module> read_module(std::string_view bytes) {
  auto module = std::make_unique<tree::Module>();
  Message proto(bytes);
  Reader(is_wrapped_module(bytes) ? unwrap(proto) : proto, *module).read();
  return module;
}

}  // namespace kermes::import::hlo
