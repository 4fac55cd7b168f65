// Field numbers are those of XLA's xla_data.proto.
#include "import/hlo/shapes.h"

#include <algorithm>

#include "import/limits.h"
#include "support/error.h"

namespace kermes::import::hlo {
namespace {

using protobuf::Message;
using enum ir::ElementType;

enum ShapeField {
  kElementType = 2,
  kDimensions = 3,
  kTupleShapes = 4,
  kLayout = 5,
  kIsDynamic = 6
};
enum LayoutField { kMinorToMajor = 1 };
enum LiteralField { kShape = 1, kTupleLiterals = 10 };
enum PrimitiveType { kTuple = 13, kToken = 17 };

struct Element {
  ir::ElementType type;
  int primitive_type;
  int literal_field;
};

constexpr Element kElements[] = {
    {Bool, 1, 2},         {I8, 2, 15},          {I16, 3, 17},       {I32, 4, 4},
    {I64, 5, 5},          {U8, 6, 3},           {U16, 7, 16},       {U32, 8, 6},
    {U64, 9, 7},          {F16, 10, 11},        {F32, 11, 8},       {F64, 12, 9},
    {C64, 15, 12},        {BF16, 16, 13},       {C128, 18, 18},     {F8E5M2, 19, 19},
    {F8E4M3FN, 20, 20},   {I4, 21, 21},         {U4, 22, 22},       {F8E4M3B11FNUZ, 23, 23},
    {F8E5M2FNUZ, 24, 24}, {F8E4M3FNUZ, 25, 25}, {I2, 26, 26},       {U2, 27, 27},
    {F8E4M3, 28, 28},     {F8E3M4, 29, 29},     {F4E2M1FN, 32, 32}, {F8E8M0FNU, 33, 33},
};

void require_shallow(int depth) {
  if (depth > kMaxNesting) invalid_argument("tuples nest more than ", kMaxNesting, " deep");
}

// A dimension that is marked as dynamic holds its bound.
ir::Type tensor_type(const Message& shape) {
  int64_t code = shape.integer(kElementType);
  if (code == kToken) return {Bool, {0}};
  const Element* element = std::ranges::find(kElements, code, &Element::primitive_type);
  if (element == std::end(kElements)) {
    unimplemented("XLA's primitive type ", code, " is not supported");
  }
  ir::Type type{element->type, shape.integers(kDimensions)};
  if (type.rank() > kMaxRank) unimplemented("a tensor of rank ", type.rank(), " is not supported");
  if (ir::contains(type.dims, tree::kDynamicSize)) {
    unimplemented("a tensor with unbounded dynamic sizes is not supported");
  }
  if (!tree::is_in_range(type.dims)) invalid_argument("a tensor's size is out of range");
  return type;
}

std::string read_elements(const Message& literal, ir::ElementType type) {
  int field = std::ranges::find(kElements, type, &Element::type)->literal_field;
  int width = ir::byte_size(type);
  std::string bytes;
  if (type == Bool || (ir::is_integer(type) && width >= 4)) {
    for (int64_t value : literal.integers(field)) {
      if (type == Bool) value = value != 0;
      bytes.append(reinterpret_cast<const char*>(&value), width);
    }
    return bytes;
  }
  bytes = literal.concatenated(field);
  if (int bits = ir::bit_width(type); bits < 8) {
    for (char& byte : bytes) byte = static_cast<char>(byte & ((1 << bits) - 1));
  }
  return bytes;
}

StoredTensor read_tensor(const Message& literal, const Message& shape) {
  ir::Type type = tensor_type(shape);
  ir::Dims order = shape.message(kLayout).integers(kMinorToMajor);
  ir::Dims row_major = ir::sequence(0, type.rank());
  std::ranges::reverse(order);
  if (order.empty()) order = row_major;
  if (!std::ranges::is_permutation(order, row_major)) {
    invalid_argument("a literal's layout must name each dimension once");
  }
  auto data = std::make_shared<const std::string>(read_elements(literal, type.element));
  if (std::ssize(*data) != type.bytes()) {
    invalid_argument("a literal of ", type, " holds ", data->size(), " bytes");
  }
  return {{{type.element, ir::pick(type.dims, order)}, data}, ir::inverse(order)};
}

void append_tensors(const Message& literal, int depth, std::vector<StoredTensor>& tensors) {
  require_shallow(depth);
  Message shape = literal.message(kShape);
  if (shape.integer(kElementType) != kTuple) return tensors.push_back(read_tensor(literal, shape));
  for (std::string_view member : literal.strings(kTupleLiterals)) {
    append_tensors(Message(member), depth + 1, tensors);
  }
}

}  // namespace

int64_t Shape::leaf_at(const ir::Dims& path) const {
  const Shape* shape = this;
  int64_t leaf = 0;
  for (int64_t index : path) {
    if (index < 0 || index >= std::ssize(shape->members)) {
      invalid_argument("a tuple has no member ", path);
    }
    leaf += shape->members[index].second;
    shape = shape->members[index].first;
  }
  if (shape->leaves.size() != 1) invalid_argument("the member ", path, " is not a tensor");
  return leaf;
}

const Shape& Shapes::read(std::string_view proto, int depth) {
  if (auto found = known_.find(proto); found != known_.end()) return found->second;
  require_shallow(depth);
  Message message(proto);
  Shape shape;
  if (message.integer(kElementType) != kTuple) {
    tree::Type& type = module_.types.emplace_back(tree::Type{.tensor = tensor_type(message)});
    ir::Dims is_dynamic = message.integers(kIsDynamic);
    is_dynamic.resize(type.tensor.rank());
    for (int64_t dim = 0; dim < type.tensor.rank(); ++dim) {
      if (is_dynamic[dim]) type.bounded.push_back(dim);
    }
    shape.leaves = {&type};
    return known_[proto] = std::move(shape);
  }
  for (std::string_view bytes : message.strings(kTupleShapes)) {
    const Shape& member = read(bytes, depth + 1);
    shape.members.emplace_back(&member, shape.leaves.size());
    shape.leaves.insert(shape.leaves.end(), member.leaves.begin(), member.leaves.end());
    if (shape.leaves.size() > kMaxLeaves) invalid_argument("a tuple is too large");
  }
  return known_[proto] = std::move(shape);
}

std::vector<StoredTensor> read_literal(const Message& literal) {
  std::vector<StoredTensor> tensors;
  append_tensors(literal, 0, tensors);
  return tensors;
}

}  // namespace kermes::import::hlo
