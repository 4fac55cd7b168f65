#include "tensorflow/kernel.h"

#include "tensorflow/c_api.h"
#include "tensorflow/internals.h"

namespace kermes::tensorflow {
namespace {

using protobuf::Message;

// Field numbers, from the files in tensorflow/core/framework.
constexpr int kOp = 2, kAttributes = 5;                             // NodeDef
constexpr int kKey = 1, kValue = 2;                                 // An entry of a map
constexpr int kInteger = 3, kFlag = 5, kType = 6, kShapeValue = 7;  // AttrValue
constexpr int kList = 1, kText = 2;        // AttrValue. Its ListValue numbers its fields alike.
constexpr int kDimensions = 2, kSize = 1;  // TensorShapeProto, and its Dim

Dims read_dims(const Message& shape) {
  Dims dims;
  for (std::string_view dim : shape.strings(kDimensions))
    dims.push_back(Message(dim).integer(kSize));
  return dims;
}

template <typename Integer>
std::vector<int64_t> widen(const void* data, int64_t count) {
  const auto* items = static_cast<const Integer*>(data);
  return {items, items + count};
}

std::vector<int64_t> widen(const Type& type, const void* data) {
  if (type.element == DataType::Int8) return widen<int8_t>(data, type.size());
  if (type.element == DataType::Uint8) return widen<uint8_t>(data, type.size());
  if (type.element == DataType::Uint16) return widen<uint16_t>(data, type.size());
  if (type.element == DataType::Uint32) return widen<uint32_t>(data, type.size());
  if (type.element == DataType::Int16) return widen<int16_t>(data, type.size());
  if (type.element == DataType::Int32) return widen<int32_t>(data, type.size());
  KERMES_CHECK(type.element == DataType::Int64 || type.element == DataType::Uint64);
  return widen<int64_t>(data, type.size());
}

}  // namespace

Node::Node(TF_OpKernelConstruction* construction) : construction_(construction) {
  Status status;
  definition_ = take(c_api().TF_OpKernelConstruction_GetNodeDef(construction, status));
  check(status);
}

std::string_view Node::op() const { return Message(definition_).bytes(kOp); }

Message Node::attribute(std::string_view name) const {
  for (std::string_view bytes : Message(definition_).strings(kAttributes)) {
    Message entry(bytes);
    if (entry.bytes(kKey) == name) return entry.message(kValue);
  }
  return Message("");
}

int64_t Node::integer(std::string_view name) const { return attribute(name).integer(kInteger); }

bool Node::flag(std::string_view name) const { return attribute(name).integer(kFlag) != 0; }

DataType Node::type(std::string_view name) const {
  return static_cast<DataType>(attribute(name).integer(kType));
}

Dims Node::shape(std::string_view name) const {
  return read_dims(attribute(name).message(kShapeValue));
}

Dims Node::integers(std::string_view name) const {
  return attribute(name).message(kList).integers(kInteger);
}

std::string Node::text(std::string_view name) const {
  return std::string(attribute(name).bytes(kText));
}

int Call::ordinal() const { return c_api().TF_GetDeviceId(context_); }

int Call::input_count() const { return c_api().TF_NumInputs(context_); }

int Call::output_count() const { return c_api().TF_NumOutputs(context_); }

Type type_of(Tensor* tensor) {
  CTensor shared(internals::share(tensor));
  Type type{c_api().TF_TensorType(shared.get()), Dims(c_api().TF_NumDims(shared.get()))};
  for (int i = 0; i < std::ssize(type.dims); ++i) type.dims[i] = c_api().TF_Dim(shared.get(), i);
  return type;
}

const std::vector<Type>& Call::types() const {
  if (!types_.empty()) return types_;
  int count = input_count();
  types_.reserve(count);
  for (int i = 0; i < count; ++i) types_.push_back(type_of(internals::input(context_, i)));
  return types_;
}

bool Call::is_in_host_memory(int input) const {
  return c_api().TF_IsHostMemoryInput(context_, input, Status());
}

bool Call::is_output_in_host_memory(int output) const {
  return c_api().TF_IsHostMemoryOutput(context_, output, Status());
}

PJRT_Buffer* Call::buffer(int input) const {
  return internals::buffer_of(internals::input(context_, input));
}

std::vector<int64_t> Call::integers(int input) const {
  if (is_lowering_) return internals::constant_input(context_, input);
  Type found = type(input);
  if (found.size() == 0) return {};
  if (is_in_host_memory(input)) {
    CTensor shared(internals::share(internals::input(context_, input)));
    return widen(found, c_api().TF_TensorData(shared.get()));
  }
  std::vector<std::byte> copy(found.bytes());
  client->download(buffer(input), copy);
  return widen(found, copy.data());
}

int64_t Call::scalar(int input) const {
  Dims dims = type(input).dims;
  if (!dims.empty())
    invalid_argument("input ", input, " has the shape ", dims, ", and must be a scalar");
  return integers(input)[0];
}

void Call::set_output(int index, const Type& type, Buffer buffer) const {
  Status status;
  CTensor output(c_api().TF_AllocateOutput(context_, index, type.element, type.dims.data(),
                                           type.dims.size(), type.bytes(), status));
  check(status);
  if (buffer) internals::set_buffer(internals::output(context_, index), buffer.release());
}

void Call::replace(Tensor* tensor, const Type& type, Buffer buffer) const {
  Status status;
  CTensor fresh(c_api().TF_AllocateTemp(context_, type.element, type.dims.data(), type.dims.size(),
                                        nullptr, status));
  check(status);
  internals::assign(tensor, fresh.get());
  if (buffer) internals::set_buffer(tensor, buffer.release());
}

}  // namespace kermes::tensorflow
