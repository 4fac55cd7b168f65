// What one run of a kernel asks of the device: a StableHLO program and its arguments. Programs that
// print alike are compiled once.
#pragma once

#include "support/text.h"
#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

struct Value {
  std::string name;
  Type type;
};

class Program {
 public:
  explicit Program(const Call& call) : call_(call) {}

  const Call& call() const { return call_; }

  Value input(int index);  // One that is in device memory.
  Value upload(const Type& type, const void* data);

  Value constant(const Type& type, std::string_view element);
  Value zeros(const Type& type);
  // `rest` holds the op's regions and attributes.
  Value op(std::string_view name, const std::vector<Value>& operands, const Type& result,
           std::string_view rest = "");
  Value philox(const Value& state, const Type& result);

  // Element-wise ops whose result is like their first operand.
  Value map(std::string_view name, const std::vector<Value>& operands);
  Value map(std::string_view name, const Value& x, std::string_view constant_element);

  Value convert(const Value& x, DataType element);
  Value reshape(const Value& x, const Dims& dims);
  // Dimension `i` of `x` becomes dimension `i` of the result.
  Value broadcast(const Value& x, const Dims& dims);
  Value slice(const Value& x, const Dims& begin, const Dims& end);

  Buffer run(const Value& result);
  // Runs the program, and makes `result` the kernel's one output, which has this name.
  void finish(std::string_view output, const Value& result);

 private:
  Value parameter(const Type& type, PJRT_Buffer* argument);
  std::string new_name() { return cat("%v", values_++); }

  const Call& call_;
  std::vector<std::string> parameters_;
  std::vector<PJRT_Buffer*> arguments_;
  std::vector<Buffer> uploads_;
  std::string body_;
  int values_ = 0;
};

std::string array_attribute(const Dims& items);  // array<i64: 1, 2>

}  // namespace kermes::tensorflow
