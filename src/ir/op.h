// The tensor IR: SSA over tensors, immutable once built. A region sees nothing but its own
// parameters, and holds its ops in an order that they can run in.
#pragma once

#include <memory>
#include <optional>

#include "ir/attributes.h"
#include "ir/opcode.h"

namespace kermes::ir {

struct Op;
struct Region;
using RegionPtr = std::shared_ptr<const Region>;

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

// How many of its first operands an op overwrites, to make its first results.
size_t targets_of(const Op& op);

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
