// What the passes that remove a family of element types have in common. Each value of the family
// becomes a fixed number of parts: tensors of the same shape, and of a type that kernels know.
//
// While a pass runs, such a value is always the result of one op that joins its parts. So each op
// arrives with operands of their first types, and finds their parts without a table. Nothing
// reads the joins in the end, and they are dropped.
#pragma once

#include "ir/builder.h"

namespace kermes::passes {

class TypeExpansion {
 public:
  ir::RegionPtr run(const ir::Region& main) const;

 protected:
  TypeExpansion(ir::Opcode joiner, int count) : joiner_(joiner), count_(count) {}
  ~TypeExpansion() = default;

  virtual bool covers(ir::ElementType type) const = 0;
  virtual ir::ElementType part_type(ir::ElementType type) const = 0;

  // Replaces an op that takes or gives a covered type.
  virtual ir::Values expand(ir::Builder& b, ir::Op op) const = 0;

  // The one tensor with the bytes that the host holds for a covered value, and the way back.
  virtual ir::Type stored_type(const ir::Type& type) const = 0;
  virtual ir::Value store(ir::Builder& b, ir::Value x) const = 0;
  virtual ir::Value load(ir::Builder& b, ir::Value stored, const ir::Type& type) const = 0;

  ir::Value join(ir::Builder& b, ir::Values parts, ir::ElementType type) const;

  // Repeats an op of one result for each part, with that part of every covered operand.
  ir::Value on_each_part(ir::Builder& b, const ir::Op& op) const;
  // Gives an op with lists of operands and results all the parts at once, and so its regions.
  ir::Values on_all_parts(ir::Builder& b, ir::Op op) const;

 private:
  std::vector<ir::Type> split(const std::vector<ir::Type>& types) const;
  ir::Values split(const ir::Values& values) const;
  ir::Values join(ir::Builder& b, const ir::Values& parts,
                  const std::vector<ir::Type>& types) const;

  std::vector<ir::Type> stored_types(std::vector<ir::Type> types) const;
  ir::Values store_all(ir::Builder& b, ir::Values values) const;
  ir::Values load_all(ir::Builder& b, ir::Values stored, const std::vector<ir::Type>& types) const;

  ir::Values replace(ir::Builder& b, ir::Op op) const;
  ir::Values inline_expanded(ir::Builder& b, const ir::Region& region,
                             const ir::Values& arguments) const;

  ir::Opcode joiner_;
  int count_;
};

}  // namespace kermes::passes
