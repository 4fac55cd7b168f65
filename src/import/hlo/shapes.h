// XLA's shapes and literals. A tuple never reaches the tree: a value is the list of its tensors.
#pragma once

#include <unordered_map>

#include "import/tree.h"
#include "support/protobuf.h"

namespace kermes::import::hlo {

struct Shape {
  std::vector<const tree::Type*> leaves;
  // For a tuple, each member and the position of its first leaf.
  std::vector<std::pair<const Shape*, int64_t>> members;

  // The position of the tensor that a path through nested tuples leads to.
  int64_t leaf_at(const ir::Dims& path) const;
};

class Shapes {
 public:
  explicit Shapes(tree::Module& module) : module_(module) {}

  const Shape& read(std::string_view proto, int depth = 0);

 private:
  tree::Module& module_;
  std::unordered_map<std::string_view, Shape> known_;
};

// One tensor of a literal, with its dimensions in the order that they are stored in.
struct StoredTensor {
  tree::Tensor tensor;
  ir::Dims permutation;  // The transpose that gives the literal's own order.
};

std::vector<StoredTensor> read_literal(const protobuf::Message& literal);

}  // namespace kermes::import::hlo
