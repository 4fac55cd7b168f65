// Adds values, attributes and ops to the tree of one module.
#pragma once

#include "import/tree.h"

namespace kermes::import::hlo {

using Types = std::vector<const tree::Type*>;
using Leaves = std::vector<tree::Value>;

// The function that a computation became.
struct Function {
  std::string_view name;
  Types parameters, results;
};

class Writer {
 public:
  explicit Writer(tree::Module& module) : module_(module) {}

  const tree::Type* type(ir::Type tensor);
  std::string_view name(std::string text);
  Leaves values(const Types& types);

  const tree::Attribute* attribute(tree::Attribute value);
  const tree::Attribute* list(const ir::Dims& integers);

  // Gives `op` its results, and adds it to `block`.
  Leaves append(tree::Block& block, tree::Op op, const Types& results);
  // A region that only calls `callee`: on values from around it, or else on its parameters.
  tree::Block region(const Function& callee, const Leaves* arguments = nullptr);

  // A short message can name a large tuple many times over, so every copy of one is counted.
  void count(size_t values);

 private:
  tree::Module& module_;
  int64_t next_id_ = 0;
  size_t size_ = 0;
};

Types types_of(const Leaves& values);

}  // namespace kermes::import::hlo
