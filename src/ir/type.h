// Element types and tensor types. Shapes are static, and every tensor is stored row-major.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kermes::ir {

// clang-format off
enum class ElementType {
  Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64,
  // Passes expand the rest into those above, so no kernel computes with them. Only a matrix
  // instruction may take an 8-bit float as it is.
  C64, C128,
  I2, I4, U2, U4, F4E2M1FN, F6E2M3FN, F6E3M2FN,
  F8E3M4, F8E4M3, F8E4M3FN, F8E4M3FNUZ, F8E4M3B11FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0FNU,
};
// clang-format on

// A Bool is one byte that holds 0 or 1. A narrow type has a byte to itself, and uses its low bits.
int byte_size(ElementType type);
int bit_width(ElementType type);
bool is_narrow(ElementType type);  // An integer below 8 bits, or a float below 16.
bool is_float(ElementType type);   // Not complex.
bool is_complex(ElementType type);
ElementType real_type(ElementType type);  // Of a complex number's parts; any other type itself.
ElementType complex_type(ElementType part);
bool is_signed(ElementType type);    // Signed integers only.
bool is_unsigned(ElementType type);  // Not Bool.
inline bool is_integer(ElementType type) { return is_signed(type) || is_unsigned(type); }
ElementType signed_type(int bytes);
ElementType unsigned_type(int bytes);
std::string to_string(ElementType type);

// Sizes of dimensions, or a list of dimension numbers.
using Dims = std::vector<int64_t>;

int64_t product(const Dims& dims);
Dims sequence(int64_t begin, int64_t end);
bool contains(const Dims& dims, int64_t dim);
int64_t position(const Dims& dims, int64_t dim);  // -1 if absent.
Dims complement(const Dims& dims, int64_t rank);  // The dimension numbers not in `dims`.
Dims inverse(const Dims& permutation);

template <typename T>
std::vector<T> pick(const std::vector<T>& items, const Dims& positions) {
  std::vector<T> picked;
  for (int64_t at : positions) picked.push_back(items[at]);
  return picked;
}

template <typename T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Type {
  ElementType element = ElementType::F32;
  Dims dims;

  int64_t rank() const { return static_cast<int64_t>(dims.size()); }
  int64_t size() const { return product(dims); }
  int64_t bytes() const { return size() * byte_size(element); }
  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);  // f32[2, 3]

}  // namespace kermes::ir
