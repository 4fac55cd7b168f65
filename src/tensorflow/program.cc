#include "tensorflow/program.h"

#include <algorithm>
#include <format>
#include <numeric>

#include "support/arithmetic.h"
#include "support/error.h"
#include "tensorflow/c_api.h"
#include "tensorflow/internals.h"

namespace kermes::tensorflow {
namespace {

Dims axes_from(int64_t first, size_t count) {
  Dims axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims without(Dims items, int64_t index) {
  items.erase(items.begin() + index);
  return items;
}

std::string other_axes(const Value& x, int64_t axis) {
  return join(without(axes_from(0, x.type.dims.size()), axis));
}

}  // namespace

std::string array_attribute(const Dims& items) {
  return items.empty() ? "array<i64>" : cat("array<i64: ", join(items), '>');
}

std::string combining_region(std::string_view name, DataType element) {
  Type scalar{element, {}};
  if (name.empty())
    return cat("{^bb0(%a: ", scalar, ", %b: ", scalar, "): stablehlo.return %b : ", scalar, '}');
  return cat("{^bb0(%a: ", scalar, ", %b: ", scalar, "): %c = stablehlo.", name,
             " %a, %b : ", scalar, " stablehlo.return %c : ", scalar, '}');
}

Value Program::parameter(const Type& type) {
  Value value{new_name(), type};
  parameters_.push_back(cat(value.name, ": ", type));
  return value;
}

Value Program::input(const Type& type, PJRT_Buffer* buffer) {
  arguments_.push_back(buffer);
  return parameter(type);
}

Value Program::input(const Type& type, Buffer buffer) {
  return input(type, owned_.emplace_back(std::move(buffer)).get());
}

Value Program::input(int index) {
  Type type = call_.type(index);
  if (type.size() == 0) return zeros(type);  // TensorFlow gives it no buffer.
  if (call_.is_lowering()) {
    inputs_.push_back(index);
    return parameter(type);
  }
  if (!call_.is_in_host_memory(index)) return input(type, call_.buffer(index));
  CTensor shared(internals::share(internals::input(call_.context(), index)));
  return upload(type, c_api().TF_TensorData(shared.get()));
}

Value Program::input(const Variable& variable) {
  const Type& type = variable.type();
  return type.size() == 0 ? zeros(type) : input(type, variable.buffer());
}

Value Program::upload(const std::vector<int64_t>& indices) {
  return upload({DataType::Int64, {std::ssize(indices)}}, indices.data());
}

Value Program::upload(const Type& type, const void* data) {
  if (type.size() == 0) return zeros(type);
  if (!call_.is_lowering()) return input(type, client->upload(call_.ordinal(), type, data));
  std::string digits;
  for (uint8_t byte : std::span(static_cast<const uint8_t*>(data), type.bytes())) {
    digits += std::format("{:02X}", byte);
  }
  return constant(type, cat("\"0x", digits, '"'));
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

Value Program::integers(const Dims& elements) {
  return constant({DataType::Int64, {std::ssize(elements)}}, cat('[', join(elements), ']'));
}

Value Program::zeros(const Type& type) {
  return convert(constant({DataType::Int32, type.dims}, "0"), type.element);
}

Value Program::lowest(const Type& type) {
  if (type.element == DataType::Half) return constant(type, "0xFBFF");
  if (type.element == DataType::Bfloat16) return constant(type, "0xFF7F");
  return constant(type, type.element == DataType::Float ? "0xFF7FFFFF" : "0xFFEFFFFFFFFFFFFF");
}

Value Program::minus_infinity(const Type& type) {
  return convert(constant({DataType::Float, type.dims}, "0xFF800000"), type.element);
}

Value Program::iota(const Type& type, int64_t axis) {
  return op("iota", {}, type, cat("{iota_dimension = ", axis, " : i64}"));
}

Value Program::top_k_positions(const Value& x, int64_t k) {
  Dims dims = x.type.dims;
  dims.back() = k;
  Value positions{new_name(), {DataType::Int32, dims}};
  body_ += cat("  ", new_name(), ", ", positions.name, " = chlo.top_k(", x.name, ", k = ", k,
               ") : ", x.type, " -> (", Type{x.type.element, dims}, ", ", positions.type, ")\n");
  return positions;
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

Value Program::compare(const Value& x, std::string_view direction, const Value& y) {
  return op("compare", {x, y}, {DataType::Bool, x.type.dims},
            cat("{comparison_direction = #stablehlo<comparison_direction ", direction, ">}"));
}

Value Program::select(const Value& condition, const Value& x, const Value& y) {
  return op("select", {condition, x, y}, x.type);
}

Value Program::convert(const Value& x, DataType element) {
  return op("convert", {x}, {element, x.type.dims});
}

Value Program::reshape(const Value& x, const Dims& dims) {
  return op("reshape", {x}, {x.type.element, dims});
}

Value Program::broadcast(const Value& x, const Dims& dims) {
  return broadcast(x, dims, axes_from(0, x.type.dims.size()));
}

Value Program::broadcast(const Value& x, const Dims& dims, const Dims& axes) {
  return op("broadcast_in_dim", {x}, {x.type.element, dims},
            cat("{broadcast_dimensions = ", array_attribute(axes), '}'));
}

Value Program::broadcast_as_numpy(const Value& x, const Dims& dims) {
  const Dims& own = x.type.dims;
  auto fits = [](int64_t size, int64_t wanted) { return size == wanted || size == 1; };
  if (own.size() > dims.size() || !std::equal(own.rbegin(), own.rend(), dims.rbegin(), fits)) {
    invalid_argument("Incompatible shapes: ", own, " vs. ", dims);
  }
  return broadcast(x, dims, axes_from(dims.size() - own.size(), own.size()));
}

Value Program::slice(const Value& x, const Dims& begin, const Dims& end, Dims strides) {
  Dims dims(end.size());
  strides.resize(dims.size(), 1);
  for (size_t i = 0; i < dims.size(); ++i) dims[i] = ceil_div(end[i] - begin[i], strides[i]);
  return op("slice", {x}, {x.type.element, dims},
            cat("{start_indices = ", array_attribute(begin), ", limit_indices = ",
                array_attribute(end), ", strides = ", array_attribute(strides), '}'));
}

Value Program::concatenate(const std::vector<Value>& pieces, int64_t axis) {
  Type type = pieces[0].type;
  for (size_t i = 1; i < pieces.size(); ++i) type.dims[axis] += pieces[i].type.dims[axis];
  return op("concatenate", pieces, type, cat("{dimension = ", axis, " : i64}"));
}

Value Program::transpose(const Value& x, const Dims& order) {
  Dims dims;
  for (int64_t axis : order) dims.push_back(x.type.dims[axis]);
  return op("transpose", {x}, {x.type.element, dims},
            cat("{permutation = ", array_attribute(order), '}'));
}

Value Program::pad_with_zeros(const Value& x, const Dims& low, const Dims& high,
                              const Dims& interior) {
  Dims dims = x.type.dims;
  for (size_t i = 0; i < dims.size(); ++i) {
    dims[i] += low[i] + high[i] + interior[i] * std::max<int64_t>(dims[i] - 1, 0);
  }
  return op("pad", {x, zeros({x.type.element, {}})}, {x.type.element, dims},
            cat("{edge_padding_low = ", array_attribute(low), ", edge_padding_high = ",
                array_attribute(high), ", interior_padding = ", array_attribute(interior), '}'));
}

Value Program::reduce(const Value& x, int64_t axis, std::string_view combiner, const Value& start) {
  return op("reduce", {x, start}, {x.type.element, without(x.type.dims, axis)},
            cat('(', combining_region(combiner, x.type.element),
                ") {dimensions = ", array_attribute({axis}), '}'));
}

Value Program::linear_indices(const Value& rows, const Dims& dims) {
  Dims strides(dims.size());
  std::exclusive_scan(dims.rbegin(), dims.rend(), strides.rbegin(), uint64_t{1}, std::multiplies());
  Value scales = strides.empty() ? zeros({DataType::Int64, {0}}) : integers(strides);
  Value terms =
      map("multiply", {convert(rows, DataType::Int64), broadcast(scales, rows.type.dims, {1})});
  return reduce(terms, 1, "add", zeros({DataType::Int64, {}}));
}

Value Program::gather(const Value& x, int64_t axis, const Value& indices) {
  Dims dims = x.type.dims, sizes = dims;
  dims[axis] = indices.type.dims[0];
  sizes[axis] = 1;
  return op("gather", {x, indices}, {x.type.element, dims},
            cat("{dimension_numbers = #stablehlo.gather<offset_dims = [", other_axes(x, axis),
                "], collapsed_slice_dims = [", axis, "], start_index_map = [", axis,
                "], index_vector_dim = 1>, slice_sizes = ", array_attribute(sizes), '}'));
}

Value Program::scatter(const Value& x, int64_t axis, const Value& indices, const Value& updates,
                       std::string_view combiner) {
  return op("scatter", {x, indices, updates}, x.type,
            cat('(', combining_region(combiner, x.type.element),
                ") {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [",
                other_axes(x, axis), "], inserted_window_dims = [", axis,
                "], scatter_dims_to_operand_dims = [", axis, "], index_vector_dim = 1>}"));
}

std::string Program::text(const std::vector<Value>& results) const {
  std::vector<std::string> names, types;
  for (const Value& result : results) {
    names.push_back(result.name);
    types.push_back(to_string(result.type));
  }
  return cat("func.func @main(", join(parameters_), ") -> (", join(types), ") {\n", body_,
             "  return ", join(names), " : ", join(types), "\n}\n");
}

std::vector<Buffer> Program::run(const std::vector<Value>& results) {
  return client->execute(call_.ordinal(), client->compile(text(results)), arguments_,
                         results.size(), {});
}

Buffer Program::run(const Value& result) { return std::move(run(std::vector{result})[0]); }

void Program::finish(const std::vector<Value>& results) {
  auto is_empty = [](const Value& result) { return result.type.size() == 0; };
  bool runs = !call_.is_lowering() && !std::ranges::all_of(results, is_empty);
  std::vector<Buffer> buffers = runs ? run(results) : std::vector<Buffer>();
  for (int i = 0; i < std::ssize(results); ++i) {
    const Type& type = results[i].type;
    if (call_.is_lowering()) {
      internals::lower_program(call_.context(), i, text({results[i]}), inputs_, type.element,
                               type.dims);
    } else {
      call_.set_output(i, type, is_empty(results[i]) ? nullptr : std::move(buffers[i]));
    }
  }
}

void Program::finish(Variable& variable, const Value& result) {
  if (result.type.size() == 0) return;
  Dims kept;
  if (auto at = std::ranges::find(arguments_, variable.buffer()); at != arguments_.end()) {
    parameters_[at - arguments_.begin()] += " {tf.aliasing_output = 0 : i32}";
    if (variable.is_shared()) kept.push_back(at - arguments_.begin());
  }
  PJRT_LoadedExecutable* executable = client->compile(text({result}));
  variable.assign(std::move(client->execute(call_.ordinal(), executable, arguments_, 1, kept)[0]));
}

}  // namespace kermes::tensorflow
