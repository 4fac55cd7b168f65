#include "tensorflow/kernel.h"

#include <array>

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

using Tensor = std::unique_ptr<TF_Tensor, void (*)(TF_Tensor*)>;

Tensor get_input(TF_OpKernelContext* context, int index) {
  Status status;
  TF_Tensor* tensor = nullptr;
  c_api().TF_GetInput(context, index, &tensor, status);
  check(status);
  return {tensor, c_api().TF_DeleteTensor};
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

auto& factories() {
  static auto& all = *new std::vector<std::function<Kernel(const Node&)>>;
  return all;
}

void* create(size_t factory, TF_OpKernelConstruction* construction) noexcept {
  try {
    return new Kernel(factories()[factory](Node(construction)));
  } catch (...) {
    Status status;
    set_to_current_error(status);
    c_api().TF_OpKernelConstruction_Failure(construction, status);
    return nullptr;
  }
}

// The C API gives its callbacks no argument of ours, so each factory has a callback of its own.
constexpr auto kCreators = []<size_t... kFactories>(std::index_sequence<kFactories...>) {
  return std::array{+[](TF_OpKernelConstruction* node) { return create(kFactories, node); }...};
}(std::make_index_sequence<256>());

void compute(void* kernel, TF_OpKernelContext* context) noexcept {
  try {
    (*static_cast<Kernel*>(kernel))(Call(context));
  } catch (...) {
    Status status;
    set_to_current_error(status);
    c_api().TF_OpKernelContext_Failure(context, status);
  }
}

void destroy(void* kernel) noexcept { delete static_cast<Kernel*>(kernel); }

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

Type type_of(const TF_Tensor* tensor) {
  Type type{c_api().TF_TensorType(tensor), Dims(c_api().TF_NumDims(tensor))};
  for (int i = 0; i < std::ssize(type.dims); ++i) type.dims[i] = c_api().TF_Dim(tensor, i);
  return type;
}

Type Call::type(int input) const { return type_of(get_input(context_, input).get()); }

std::vector<int64_t> Call::integers(int input) const {
  Type found = type(input);
  if (found.size() == 0) return {};
  if (c_api().TF_IsHostMemoryInput(context_, input, Status())) {
    return widen(found, c_api().TF_TensorData(get_input(context_, input).get()));
  }
  std::vector<std::byte> copy(found.bytes());
  client->download(internals::input_buffer(context_, input), copy);
  return widen(found, copy.data());
}

int64_t Call::scalar(int input) const {
  Dims dims = type(input).dims;
  if (!dims.empty())
    invalid_argument("input ", input, " has the shape ", dims, ", and must be a scalar");
  return integers(input)[0];
}

void Call::set_output(std::string_view name, const Type& type, Buffer buffer, int index) const {
  Status status;
  Tensor output(c_api().TF_AllocateOutput(context_, index, type.element, type.dims.data(),
                                          type.dims.size(), type.bytes(), status),
                c_api().TF_DeleteTensor);
  check(status);
  if (buffer) internals::set_output_buffer(context_, name, buffer.release());
}

void register_kernel(const Definition& definition, std::function<Kernel(const Node&)> make) {
  auto* creator = kCreators.at(factories().size());
  factories().push_back(std::move(make));
  TF_KernelBuilder* builder =
      c_api().TF_NewKernelBuilder(definition.op.c_str(), kDeviceType, creator, compute, destroy);
  Status status;
  c_api().TF_RegisterKernelBuilderWithKernelDef(definition.serialize().c_str(), "Kermes", builder,
                                                status);
  check(status);
}

void register_wrapped(const Definition& definition, KernelFactory* borrowed, const Wrapper& wrap) {
  register_kernel(definition, [=](const Node& node) {
    std::shared_ptr<OpKernel> kernel(borrowed->create(node.construction()));
    return wrap(node, [kernel](const Call& call) { kernel->compute(call.context()); });
  });
}

}  // namespace kermes::tensorflow
