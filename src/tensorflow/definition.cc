#include "tensorflow/definition.h"

#include <algorithm>
#include <functional>

#include "support/protobuf.h"

namespace kermes::tensorflow {
namespace {

using protobuf::encode;
using protobuf::Message;

// Field numbers, from kernel_def.proto and attr_value.proto.
constexpr int kOp = 1, kDevice = 2, kConstraint = 3, kHostArgument = 4, kLabel = 5, kPriority = 6;
constexpr int kName = 1, kAllowedValues = 2;      // AttrConstraint
constexpr int kList = 1, kTexts = 2, kTypes = 6;  // AttrValue, and its ListValue

}  // namespace

Definition Definition::parse(std::string_view bytes) {
  Message message(bytes);
  Definition definition{.op = std::string(message.bytes(kOp)),
                        .device_type = std::string(message.bytes(kDevice)),
                        .label = std::string(message.bytes(kLabel)),
                        .priority = static_cast<int>(message.integer(kPriority))};
  for (std::string_view item : message.strings(kConstraint)) {
    Message constraint(item);
    auto& types = definition.types[std::string(constraint.bytes(kName))];
    for (int64_t type : constraint.message(kAllowedValues).message(kList).integers(kTypes)) {
      types.push_back(static_cast<DataType>(type));
    }
  }
  for (std::string_view name : message.strings(kHostArgument)) {
    definition.host_arguments.emplace_back(name);
  }
  return definition;
}

// TensorFlow's C API takes this as a C string, so no field that is zero may be written.
std::string Definition::serialize() const {
  std::string bytes = encode(kOp, op) + encode(kDevice, device_type);
  auto constrain = [&](const std::string& name, const std::string& list) {
    bytes += encode(kConstraint, encode(kName, name) + encode(kAllowedValues, encode(kList, list)));
  };
  for (const auto& [name, allowed] : types) {
    std::string list;
    for (DataType type : allowed) list += encode(kTypes, static_cast<int64_t>(type));
    constrain(name, list);
  }
  for (const auto& [name, allowed] : texts) {
    std::string list;
    for (const std::string& text : allowed) list += encode(kTexts, text);
    constrain(name, list);
  }
  for (const std::string& name : host_arguments) bytes += encode(kHostArgument, name);
  if (!label.empty()) bytes += encode(kLabel, label);
  if (priority != 0) bytes += encode(kPriority, priority);
  return bytes;
}

bool Definition::allows(DataType type) const {
  return std::ranges::any_of(
      types, [&](const auto& attribute) { return std::ranges::count(attribute.second, type) > 0; });
}

bool Definition::keep_types(bool (*is_kept)(DataType)) {
  for (auto& [name, allowed] : types) {
    std::erase_if(allowed, std::not_fn(is_kept));
    if (allowed.empty()) return false;
  }
  return true;
}

}  // namespace kermes::tensorflow
