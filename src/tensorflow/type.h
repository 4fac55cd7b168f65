// The types of the tensors that the adapter's own kernels handle.
#pragma once

#include <string>
#include <vector>

#include "tensorflow/abi.h"

namespace kermes::tensorflow {

using Dims = std::vector<int64_t>;

struct ElementInfo {
  DataType type;
  PJRT_Buffer_Type pjrt;
  std::string_view stablehlo;
  int bytes;
};

std::vector<DataType> integer_types();
std::vector<DataType> float_types();
std::vector<DataType> number_types();

const ElementInfo& info(DataType type);  // For numbers and Bool.
bool has_info(DataType type);
bool is_integer(DataType type);
bool is_float(DataType type);
bool is_complex(DataType type);
DataType arithmetic_type(DataType type);  // Float for the 16-bit floats, and else `type`.

// Throws InvalidArgument if a dimension is negative, or the size is beyond any memory.
int64_t count_elements(const Dims& dims);

struct Type {
  DataType element;
  Dims dims;

  int64_t size() const { return count_elements(dims); }
  int64_t bytes() const { return size() * info(element).bytes; }
};

std::string to_string(const Type& type);  // tensor<2x3xf32>

}  // namespace kermes::tensorflow
