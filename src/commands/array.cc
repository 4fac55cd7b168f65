#include "commands/array.h"

#include <charconv>
#include <cstring>

#include "support/text.h"

namespace kermes::commands {
namespace {

// With no more digits than tell an f32 from its neighbours, if it has no more than an f32.
std::string show_scalar(ir::Scalar scalar) {
  if (scalar.type == ir::ElementType::Bool) return scalar.bits ? "true" : "false";
  if (!ir::is_float(scalar.type)) return to_string(scalar);
  if (scalar.type == ir::ElementType::F64) return cat(scalar.as_double());
  char digits[32];
  float value = static_cast<float>(scalar.as_double());
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

}  // namespace

ir::Scalar Array::part(int64_t element, int part) const {
  ir::Scalar scalar{ir::real_type(type.element)};
  int width = ir::byte_size(scalar.type);
  std::memcpy(&scalar.bits, bytes.data() + (element * parts() + part) * width, width);
  return scalar;
}

double Array::number(int64_t element) const {
  ir::Scalar scalar = part(element);
  return ir::is_float(scalar.type) ? scalar.as_double() : static_cast<double>(scalar.as_integer());
}

void Array::set(int64_t element, ir::Scalar value) {
  int width = ir::byte_size(type.element);
  std::memcpy(bytes.data() + element * width, &value.bits, width);
}

std::string Array::show(int64_t element) const {
  if (parts() == 1) return show_scalar(part(element));
  return cat('(', show_scalar(part(element, 0)), ", ", show_scalar(part(element, 1)), ')');
}

std::string to_string(const Array& array) {
  constexpr int64_t kMostShown = 32;
  std::vector<std::string> shown;
  for (int64_t i = 0; i < std::min(array.type.size(), kMostShown); ++i) {
    shown.push_back(array.show(i));
  }
  if (array.type.size() > kMostShown) shown.emplace_back("...");
  return cat(array.type, " = ", shown);
}

}  // namespace kermes::commands
