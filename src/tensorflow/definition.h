// TensorFlow's KernelDef: for which op, device and types a kernel is.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tensorflow/abi.h"

namespace kermes::tensorflow {

constexpr char kDeviceType[] = "KERMES";

struct Definition {
  std::string op, device_type = kDeviceType, label;
  // The values allowed, for each attribute that is constrained. Parsing reads only the types.
  std::map<std::string, std::vector<DataType>> types;
  std::map<std::string, std::vector<std::string>> texts;
  std::vector<std::string> host_arguments;  // Inputs and outputs in host memory.
  int priority = 0;  // An op goes to the device whose kernel has the highest.

  static Definition parse(std::string_view bytes);
  std::string serialize() const;

  bool allows(DataType type) const;
  // Removes the other types. False if that leaves an attribute with none.
  bool keep_types(bool (*is_kept)(DataType));
};

}  // namespace kermes::tensorflow
