#include "import/hlo/writer.h"

#include "import/limits.h"
#include "support/error.h"

namespace kermes::import::hlo {

const tree::Type* Writer::type(ir::Type tensor) {
  return &module_.types.emplace_back(tree::Type{.tensor = std::move(tensor)});
}

std::string_view Writer::name(std::string text) {
  return module_.names.emplace_back(std::move(text));
}

Leaves Writer::values(const Types& types) {
  count(types.size());
  Leaves values;
  for (const tree::Type* type : types) values.push_back({next_id_++, type});
  return values;
}

const tree::Attribute* Writer::attribute(tree::Attribute value) {
  return &module_.attributes.emplace_back(std::move(value));
}

const tree::Attribute* Writer::list(const ir::Dims& integers) {
  std::string bytes;
  for (int64_t entry : integers) bytes.append(reinterpret_cast<const char*>(&entry), sizeof(entry));
  return attribute({tree::Tensor{{ir::ElementType::I64, {std::ssize(integers)}},
                                 std::make_shared<const std::string>(std::move(bytes))}});
}

Leaves Writer::append(tree::Block& block, tree::Op op, const Types& results) {
  op.results = values(results);
  return block.ops.emplace_back(std::move(op)).results;
}

tree::Block Writer::region(const Function& callee, const Leaves* arguments) {
  tree::Block block;
  if (!arguments) block.parameters = values(callee.parameters);
  tree::Op call{.name = "call",
                .operands = arguments ? *arguments : block.parameters,
                .attributes = {{"callee", attribute({callee.name})}}};
  Leaves results = append(block, std::move(call), callee.results);
  append(block, {.name = "return", .operands = std::move(results)}, {});
  return block;
}

void Writer::count(size_t values) {
  size_ += values;
  if (size_ > kMaxSize) invalid_argument("the program is too large once tuples are flattened");
}

Types types_of(const Leaves& values) {
  Types types;
  for (tree::Value value : values) types.push_back(value.type);
  return types;
}

}  // namespace kermes::import::hlo
