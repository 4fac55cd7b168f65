// What one run of a kernel asks of the device: a StableHLO program and its arguments. Programs that
// print alike are compiled once. In a lowering, the program becomes part of XLA's.
#pragma once

#include "support/text.h"
#include "tensorflow/kernel.h"
#include "tensorflow/variable.h"

namespace kermes::tensorflow {

struct Value {
  std::string name;
  Type type;
};

class Program {
 public:
  explicit Program(const Call& call) : call_(call) {}

  const Call& call() const { return call_; }

  Value input(int index);
  Value input(const Variable& variable);  // It must stay locked until the program has run.
  Value input(const Type& type, PJRT_Buffer* buffer);
  Value input(const Type& type, Buffer buffer);
  // A program that is compiled once takes any data. In a lowering, this is a constant.
  Value upload(const Type& type, const void* data);
  Value upload(const std::vector<int64_t>& indices);

  Value constant(const Type& type, std::string_view element);
  Value integers(const Dims& elements);  // A constant vector.
  Value zeros(const Type& type);
  Value lowest(const Type& type);  // The finite float that is furthest below zero.
  Value minus_infinity(const Type& type);
  Value iota(const Type& type, int64_t axis);
  // `rest` holds the op's regions and attributes.
  Value op(std::string_view name, const std::vector<Value>& operands, const Type& result,
           std::string_view rest = "");
  Value top_k_positions(const Value& x, int64_t k);
  Value philox(const Value& state, const Type& result);

  // Element-wise ops whose result is like their first operand.
  Value map(std::string_view name, const std::vector<Value>& operands);
  Value map(std::string_view name, const Value& x, std::string_view constant_element);
  Value compare(const Value& x, std::string_view direction, const Value& y);  // "LT", "EQ", ...
  Value select(const Value& condition, const Value& x, const Value& y);

  Value convert(const Value& x, DataType element);
  Value reshape(const Value& x, const Dims& dims);
  // Dimension `i` of `x` becomes dimension `i` of the result.
  Value broadcast(const Value& x, const Dims& dims);
  Value broadcast(const Value& x, const Dims& dims, const Dims& axes);  // ... dimension `axes[i]`.
  Value broadcast_as_numpy(const Value& x, const Dims& dims);
  Value slice(const Value& x, const Dims& begin, const Dims& end, Dims strides = {});
  Value concatenate(const std::vector<Value>& pieces, int64_t axis);
  Value transpose(const Value& x, const Dims& order);
  Value pad_with_zeros(const Value& x, const Dims& low, const Dims& high, const Dims& interior);

  // `combiner` is the name of an element-wise op.
  Value reduce(const Value& x, int64_t axis, std::string_view combiner, const Value& start);
  // Each row of the matrix is an index into these dimensions.
  Value linear_indices(const Value& rows, const Dims& dims);
  // These two take a vector of indices along one axis.
  Value gather(const Value& x, int64_t axis, const Value& indices);
  Value scatter(const Value& x, int64_t axis, const Value& indices, const Value& updates,
                std::string_view combiner);

  Buffer run(const Value& result);
  std::vector<Buffer> run(const std::vector<Value>& results);
  // Runs the program, and makes the results the kernel's outputs.
  void finish(const Value& result) { finish(std::vector{result}); }
  void finish(const std::vector<Value>& results);
  // The variable is updated in place, unless a tensor that was read from it is still alive.
  void finish(Variable& variable, const Value& result);

 private:
  Value parameter(const Type& type);
  std::string text(const std::vector<Value>& results) const;
  std::string new_name() { return cat("%v", values_++); }

  const Call& call_;
  std::vector<std::string> parameters_;
  std::vector<PJRT_Buffer*> arguments_;
  std::vector<int> inputs_;  // In a lowering, in place of the arguments.
  std::vector<Buffer> owned_;
  std::string body_;
  int values_ = 0;
};

std::string array_attribute(const Dims& items);  // array<i64: 1, 2>

// A region that applies an element-wise op to two scalars. With no name, it takes the second.
std::string combining_region(std::string_view name, DataType element);

}  // namespace kermes::tensorflow
