#include "tensorflow/type.h"

#include <algorithm>

#include "support/error.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;

constexpr ElementInfo kElements[] = {
    {Bool, PJRT_Buffer_Type_PRED, "i1", 1},
    {Int8, PJRT_Buffer_Type_S8, "i8", 1},
    {Int16, PJRT_Buffer_Type_S16, "i16", 2},
    {Int32, PJRT_Buffer_Type_S32, "i32", 4},
    {Int64, PJRT_Buffer_Type_S64, "i64", 8},
    {Uint8, PJRT_Buffer_Type_U8, "ui8", 1},
    {Uint16, PJRT_Buffer_Type_U16, "ui16", 2},
    {Uint32, PJRT_Buffer_Type_U32, "ui32", 4},
    {Uint64, PJRT_Buffer_Type_U64, "ui64", 8},
    {Half, PJRT_Buffer_Type_F16, "f16", 2},
    {Bfloat16, PJRT_Buffer_Type_BF16, "bf16", 2},
    {Float, PJRT_Buffer_Type_F32, "f32", 4},
    {Double, PJRT_Buffer_Type_F64, "f64", 8},
    {Complex64, PJRT_Buffer_Type_C64, "complex<f32>", 8},
    {Complex128, PJRT_Buffer_Type_C128, "complex<f64>", 16},
};

}  // namespace

std::vector<DataType> integer_types() {
  return {Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64};
}

std::vector<DataType> float_types() { return {Half, Bfloat16, Float, Double}; }

std::vector<DataType> number_types() {
  std::vector<DataType> types;
  for (const ElementInfo& element : kElements) {
    if (element.type != Bool) types.push_back(element.type);
  }
  return types;
}

bool has_info(DataType type) { return std::ranges::count(kElements, type, &ElementInfo::type) > 0; }

const ElementInfo& info(DataType type) {
  const auto* found = std::ranges::find(kElements, type, &ElementInfo::type);
  KERMES_CHECK(found != std::end(kElements));
  return *found;
}

bool is_integer(DataType type) {
  static const std::vector types = integer_types();
  return std::ranges::count(types, type) > 0;
}

bool is_float(DataType type) { return std::ranges::count(float_types(), type) > 0; }

bool is_complex(DataType type) { return type == Complex64 || type == Complex128; }

DataType arithmetic_type(DataType type) { return type == Half || type == Bfloat16 ? Float : type; }

int64_t count_elements(const Dims& dims) {
  // TensorFlow ends the process when it is asked for a tensor of such a shape.
  constexpr int64_t kMaxCount = int64_t{1} << 56;
  constexpr size_t kMaxRank = 254;
  if (dims.size() > kMaxRank) invalid_argument("a shape of rank ", dims.size(), " is too long");
  int64_t count = 1, bound = 1;
  for (int64_t size : dims) {
    if (size < 0) invalid_argument("the shape ", dims, " has a negative dimension");
    if (size > kMaxCount / bound) invalid_argument("the shape ", dims, " is too large");
    bound *= std::max<int64_t>(size, 1);
    count *= size;
  }
  return count;
}

std::string to_string(const Type& type) {
  std::string text = "tensor<";
  for (int64_t size : type.dims) text += cat(size, 'x');
  return cat(text, info(type.element).stablehlo, '>');
}

}  // namespace kermes::tensorflow
