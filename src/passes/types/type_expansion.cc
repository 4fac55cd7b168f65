#include "passes/types/type_expansion.h"

#include <algorithm>
#include <utility>

#include "ir/rewrite.h"

namespace kermes::passes {

using namespace ir;

RegionPtr TypeExpansion::run(const Region& main) const {
  Builder b;
  std::vector<Type> types = types_of(main.parameters);
  Values arguments = load_all(b, b.parameters(stored_types(types)), types);
  // The joins stay until the next pass, which like any other copies only the ops that are needed.
  return b.finish(store_all(b, inline_expanded(b, main, arguments)));
}

Values TypeExpansion::inline_expanded(Builder& b, const Region& region,
                                      const Values& arguments) const {
  return inline_region(b, region, arguments,
                       [&](Builder&, Op op) { return replace(b, std::move(op)); });
}

Values TypeExpansion::replace(Builder& b, Op op) const {
  if (kind(op.opcode) == OpKind::Communication) {
    op.operands = store_all(b, std::move(op.operands));
    std::vector<Type> types = std::exchange(op.types, stored_types(op.types));
    return load_all(b, keep(b, std::move(op)), types);
  }
  auto is_covered = [&](ElementType type) { return covers(type); };
  if (std::ranges::any_of(op.types, is_covered, &Type::element) ||
      std::ranges::any_of(op.operands, is_covered, &Value::element)) {
    return expand(b, std::move(op));
  }
  return op.regions.empty() ? keep(b, std::move(op)) : on_all_parts(b, std::move(op));
}

Value TypeExpansion::on_each_part(Builder& b, const Op& op) const {
  Values parts;
  for (int i = 0; i < count_; ++i) {
    Op part = op;
    for (Value& operand : part.operands) {
      if (covers(operand.element())) operand = operand.operand(i);
    }
    part.types[0].element = part_type(op.type().element);
    parts.push_back(b.add(std::move(part)).result());
  }
  return join(b, std::move(parts), op.type().element);
}

Values TypeExpansion::on_all_parts(Builder& b, Op op) const {
  for (RegionPtr& region : op.regions) {
    Builder inner;
    std::vector<Type> types = types_of(region->parameters);
    Values arguments = join(inner, inner.parameters(split(types)), types);
    region = inner.finish(split(inline_expanded(inner, *region, arguments)));
    if (kind(op.opcode) == OpKind::Anchor) region = rewrite(*region);  // No pass visits combiners.
  }
  op.operands = split(op.operands);
  std::vector<Type> types = std::exchange(op.types, split(op.types));
  return join(b, keep(b, std::move(op)), types);
}

std::vector<Type> TypeExpansion::split(const std::vector<Type>& types) const {
  std::vector<Type> parts;
  for (const Type& type : types) {
    if (covers(type.element)) {
      parts.insert(parts.end(), count_, {part_type(type.element), type.dims});
    } else {
      parts.push_back(type);
    }
  }
  return parts;
}

Values TypeExpansion::split(const Values& values) const {
  Values parts;
  for (Value x : values) {
    parts = joined(std::move(parts), covers(x.element()) ? x.op->operands : Values{x});
  }
  return parts;
}

Value TypeExpansion::join(Builder& b, Values parts, ElementType type) const {
  Dims dims = parts[0].dims();
  return b.add({joiner_, std::move(parts), {{type, std::move(dims)}}}).result();
}

Values TypeExpansion::join(Builder& b, const Values& parts, const std::vector<Type>& types) const {
  Values values;
  for (auto next = parts.begin(); const Type& type : types) {
    bool is_split = covers(type.element);
    values.push_back(is_split ? join(b, {next, next + count_}, type.element) : *next);
    next += is_split ? count_ : 1;
  }
  return values;
}

std::vector<Type> TypeExpansion::stored_types(std::vector<Type> types) const {
  for (Type& type : types) {
    if (covers(type.element)) type = stored_type(type);
  }
  return types;
}

Values TypeExpansion::store_all(Builder& b, Values values) const {
  for (Value& x : values) {
    if (covers(x.element())) x = store(b, x);
  }
  return values;
}

Values TypeExpansion::load_all(Builder& b, Values stored, const std::vector<Type>& types) const {
  for (size_t i = 0; i < types.size(); ++i) {
    if (covers(types[i].element)) stored[i] = load(b, stored[i], types[i]);
  }
  return stored;
}

}  // namespace kermes::passes
