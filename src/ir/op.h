// The tensor IR: SSA over tensors, immutable once built. A region sees nothing but its own
// parameters, and holds its ops in an order that they can run in.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "ir/devices.h"
#include "ir/opcode.h"
#include "ir/scalar.h"

namespace kermes::ir {

struct Op;
struct Region;
using RegionPtr = std::shared_ptr<const Region>;
using Bytes = std::shared_ptr<const std::string>;

// The user's "file:line" that an op came from, or null.
using Location = std::shared_ptr<const std::string>;

struct Value {
  const Op* op = nullptr;
  int index = 0;

  const Type& type() const;
  const Dims& dims() const { return type().dims; }
  int64_t rank() const { return type().rank(); }
  ElementType element() const { return type().element; }
  bool is(Opcode opcode) const;
  Value operand(int i) const;
  explicit operator bool() const { return op != nullptr; }
  bool operator==(const Value&) const = default;
};

using Values = std::vector<Value>;

// Element i of the result is element start + i * stride of the operand.
struct Slicing {
  Dims starts, strides;
  bool operator==(const Slicing&) const = default;
};

// Element i of the operand lands at low + i * (interior + 1). Low and high may be negative.
struct Padding {
  Dims low, high, interior;
  bool operator==(const Padding&) const = default;
};

// Sliding windows: result[p..., w...] = operand[p * stride + w * dilation, ...].
struct Windowing {
  Dims strides, dilations;
  bool operator==(const Windowing&) const = default;
};

// As in einsum, each operand dimension has a label. A label below the result's rank names that
// dimension of the result; any other is in both operands, and is summed over.
struct Contraction {
  Dims lhs, rhs;
  bool operator==(const Contraction&) const = default;
};

// How Gather's result, or Scatter's updates, map onto the operand. `indices` has the shape
// [batch..., components], and the dimensions not in `window_dims` are its batch, in order.
// Gather clamps a window into the operand; Scatter drops one that does not fit whole.
struct Indexing {
  Dims window_dims;          // Dimensions that walk a window, ascending,
  Dims window_operand_dims;  // and the operand's dimension that each walks.
  Dims start_dims;           // The operand's dimension that each component offsets.
  Dims index_batch_dims;     // Dimensions of `indices` that also index the operand,
  Dims operand_batch_dims;   // and the operand's dimension for each.
  bool unique = false;       // Scatter: no two updates meet.
  bool operator==(const Indexing&) const = default;
};

// Builder's methods say which op has which, and ir/collectives.h for the last two.
using Attribute = std::variant<std::monostate, int64_t, Scalar, Bytes, Dims, Slicing, Padding,
                               Windowing, Contraction, Indexing, std::shared_ptr<const Sharding>,
                               std::shared_ptr<const Routing>>;

struct Op {
  Opcode opcode = Opcode::Parameter;
  Values operands;
  std::vector<Type> types;
  Attribute attribute;
  std::vector<RegionPtr> regions;
  Location location;
  int id = 0;  // Its position in its region.

  template <typename T>
  const T& get() const {
    return std::get<T>(attribute);
  }
  const Type& type() const { return types.front(); }
  Value result(int i = 0) const { return {this, i}; }
  Values results() const;
};

struct Region {
  std::vector<std::unique_ptr<const Op>> ops;
  Values parameters;
  Values results;
};

// A parameter that the caller gives up, so that its memory may hold a result.
struct Donation {
  int parameter = 0;
  std::optional<int> result;  // Any result of the same size, if not given.
};

// A dimension of a result whose size only the run decides. The result's type gives its bound.
struct RunTimeSize {
  int result = 0;
  int dimension = 0;
};

struct Program {
  std::string name;
  RegionPtr main;
  std::vector<Donation> donations;
  std::vector<RunTimeSize> sizes;  // `main` returns each as an I32, after the results proper.
  bool seeded = false;             // `main` takes a last U64, which the runtime draws for each run.

  // With more than one, partitioning gives `main` an I32 after all others: the device's rank.
  int64_t devices = 1;
  std::vector<Sharding> parameter_shardings, result_shardings;  // Empty on one device.
  std::vector<Axes> mesh;  // The caller's axes. It cannot name a part of one.
};

inline const Type& Value::type() const { return op->types[index]; }
inline bool Value::is(Opcode opcode) const { return op->opcode == opcode; }
inline Value Value::operand(int i) const { return op->operands[i]; }

std::vector<Type> types_of(const Values& values);

// The value of every element, if `value` is a Constant.
std::optional<Scalar> constant_value(Value value);

// The op, if all that a region does is to apply it to its two parameters.
std::optional<Opcode> binary_opcode(const Region& region);

// The value that `opcode` leaves every other unchanged by, if it has one.
std::optional<Scalar> identity_of(Opcode opcode, ElementType type);

}  // namespace kermes::ir

template <>
struct std::hash<kermes::ir::Value> {
  size_t operator()(kermes::ir::Value value) const noexcept {
    return reinterpret_cast<size_t>(value.op) + value.index;
  }
};
