#include "tensorflow/program.h"

#include <numeric>

#include "tensorflow/internals.h"

namespace kermes::tensorflow {

std::string array_attribute(const Dims& items) {
  return items.empty() ? "array<i64>" : cat("array<i64: ", join(items), '>');
}

Value Program::parameter(const Type& type, PJRT_Buffer* argument) {
  Value value{new_name(), type};
  parameters_.push_back(cat(value.name, ": ", type));
  arguments_.push_back(argument);
  return value;
}

Value Program::input(int index) {
  Type type = call_.type(index);
  if (type.size() == 0) return upload(type, nullptr);  // TensorFlow gives it no buffer.
  return parameter(type, internals::input_buffer(call_.context(), index));
}

Value Program::upload(const Type& type, const void* data) {
  return parameter(type, uploads_.emplace_back(client->upload(call_.ordinal(), type, data)).get());
}

Value Program::op(std::string_view name, const std::vector<Value>& operands, const Type& result,
                  std::string_view rest) {
  std::vector<std::string> names, types;
  for (const Value& operand : operands) {
    names.push_back(operand.name);
    types.push_back(to_string(operand.type));
  }
  Value value{new_name(), result};
  body_ += cat("  ", value.name, " = \"", name.starts_with("chlo.") ? "" : "stablehlo.", name,
               "\"(", join(names), ") ", rest, " : (", join(types), ") -> ", result, '\n');
  return value;
}

Value Program::constant(const Type& type, std::string_view element) {
  return op("constant", {}, type, cat("{value = dense<", element, "> : ", type, '}'));
}

Value Program::zeros(const Type& type) {
  return convert(constant({DataType::Int32, type.dims}, "0"), type.element);
}

Value Program::philox(const Value& state, const Type& result) {
  Value bits{new_name(), result};
  body_ += cat("  ", new_name(), ", ", bits.name, " = stablehlo.rng_bit_generator ", state.name,
               ", algorithm = PHILOX : (", state.type, ") -> (", state.type, ", ", result, ")\n");
  return bits;
}

Value Program::map(std::string_view name, const std::vector<Value>& operands) {
  return op(name, operands, operands[0].type);
}

Value Program::map(std::string_view name, const Value& x, std::string_view constant_element) {
  return map(name, {x, constant(x.type, constant_element)});
}

Value Program::convert(const Value& x, DataType element) {
  return op("convert", {x}, {element, x.type.dims});
}

Value Program::reshape(const Value& x, const Dims& dims) {
  return op("reshape", {x}, {x.type.element, dims});
}

Value Program::broadcast(const Value& x, const Dims& dims) {
  Dims leading(x.type.dims.size());
  std::iota(leading.begin(), leading.end(), 0);
  return op("broadcast_in_dim", {x}, {x.type.element, dims},
            cat("{broadcast_dimensions = ", array_attribute(leading), '}'));
}

Value Program::slice(const Value& x, const Dims& begin, const Dims& end) {
  Dims dims = end;
  for (size_t i = 0; i < dims.size(); ++i) dims[i] -= begin[i];
  return op("slice", {x}, {x.type.element, dims},
            cat("{start_indices = ", array_attribute(begin), ", limit_indices = ",
                array_attribute(end), ", strides = ", array_attribute(Dims(dims.size(), 1)), '}'));
}

Buffer Program::run(const Value& result) {
  std::string text = cat("func.func @main(", join(parameters_), ") -> ", result.type, " {\n", body_,
                         "  return ", result.name, " : ", result.type, "\n}\n");
  return client->run(call_.ordinal(), text, arguments_);
}

void Program::finish(std::string_view output, const Value& result) {
  call_.set_output(output, result.type, result.type.size() == 0 ? nullptr : run(result));
}

}  // namespace kermes::tensorflow
