// A program in StableHLO's terms, whatever its format. A reader fills this in and checks
// only that it is well formed; what the ops mean is left to translate.h. Names and strings point
// into the program's bytes.
#pragma once

#include <deque>
#include <string_view>

#include "ir/op.h"

namespace kermes::import::tree {

inline constexpr int64_t kDynamicSize = INT64_MIN;

// A stored integer i stands for (i - zero point) * scale.
struct Quantization {
  ir::ElementType expressed = ir::ElementType::F32;
  int64_t min = 0, max = 0;
  std::optional<int64_t> axis;  // The dimension whose every index has parameters of its own.
  std::vector<double> scales;
  ir::Dims zero_points;
  bool operator==(const Quantization&) const = default;
};

// A tensor, or a tuple. A token is a bool[0].
struct Type {
  ir::Type tensor;
  std::optional<std::vector<const Type*>> tuple;
  int64_t leaves = 1;       // How many tensors it flattens to.
  std::string unsupported;  // What it is, if the IR cannot hold it. An error only once used.
  std::shared_ptr<const Quantization> quantization;  // If set, `tensor` is what is stored.
  ir::Dims bounded;  // The dimensions that are called dynamic. `tensor` has their bounds.
};

// Puts `bounds` in place of the dynamic sizes of `type`. False if one of those has no bound.
bool apply_bounds(const ir::Dims& bounds, Type& type);

// Whether no size is negative, and there are not too many elements.
bool is_in_range(const ir::Dims& dims);

struct Tensor {
  ir::Type type;
  ir::Bytes data;  // Every element, or one that stands for all.

  bool is_splat() const { return std::ssize(*data) == ir::byte_size(type.element); }
  ir::Scalar operator[](int64_t i) const;  // Of a complex number, the real part.
};

Tensor tensor_of(const ir::Dims& integers);

// MLIR stores booleans as bits, as bytes, or as one byte of equal bits that stands for all.
std::string unpack_booleans(std::string_view data, int64_t count);

struct Attribute;
using Array = std::vector<const Attribute*>;
using Dictionary = std::vector<std::pair<std::string_view, const Attribute*>>;

// Booleans are integers, and an enumerator is its name. One that no op reads is left empty.
struct Attribute {
  std::variant<std::monostate, int64_t, double, std::string_view, Tensor, Array, Dictionary> value;
};

// Null if there is no such entry, or if it is not a T.
template <typename T>
const T* find(const Dictionary& dictionary, std::string_view name) {
  for (const auto& [key, attribute] : dictionary) {
    if (key == name) return std::get_if<T>(&attribute->value);
  }
  return nullptr;
}

struct Value {
  int64_t id = 0;  // Unique in the module.
  const Type* type = nullptr;
};

struct Op;

// A region, which in StableHLO has one block. Its ops may use values from around it.
struct Block {
  std::vector<Value> parameters;
  std::vector<Op> ops;
};

struct Op {
  std::string_view name;  // "add" for StableHLO's, and "sdy.reshard" for another dialect's.
  std::vector<Value> operands, results;
  Dictionary attributes;  // Flat, under the names that VHLO gives them.
  std::vector<Block> regions;
  ir::Location location;
};

struct Module {
  Op root;  // A "builtin.module".

  // What the ops point to.
  std::deque<Type> types;
  std::deque<Attribute> attributes;
  std::deque<std::string> names;
};

}  // namespace kermes::import::tree
