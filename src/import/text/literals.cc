#include "import/text/literals.h"

#include <charconv>
#include <cmath>

#include "support/text.h"

namespace kermes::import::text {
namespace {

using ir::ElementType;

uint64_t all_ones(ElementType type) {
  return type == ElementType::Bool ? 1 : ~uint64_t{0} >> (64 - ir::bit_width(type));
}

double to_double(const Scanner& at, std::string_view digits) {
  double value = 0;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  at.require(end == digits.data() + digits.size(), "this number is malformed");
  if (error == std::errc()) return value;
  size_t exponent = digits.find_first_of("eE");
  bool is_tiny =
      exponent == std::string_view::npos ? digits[0] == '0' : digits[exponent + 1] == '-';
  return is_tiny ? 0 : INFINITY;
}

void append(std::string& bytes, ir::Scalar scalar) {
  bytes.append(reinterpret_cast<const char*>(&scalar.bits), ir::byte_size(scalar.type));
}

void read_element(Scanner& in, ElementType type, std::string& bytes) {
  if (!ir::is_complex(type)) return append(bytes, read_scalar(in, type));
  in.expect("(");
  append(bytes, read_scalar(in, ir::real_type(type)));
  in.expect(",");
  append(bytes, read_scalar(in, ir::real_type(type)));
  in.expect(")");
}

void read_lists(Scanner& in, const ir::Type& type, int64_t dim, std::string& bytes) {
  if (dim == type.rank()) return read_element(in, type.element, bytes);
  Scanner start = in;
  int64_t count = 0;
  in.list("[", "]", [&] {
    read_lists(in, type, dim + 1, bytes);
    ++count;
  });
  if (count != type.dims[dim]) {
    start.reject(cat("this list has ", count, " items, but ", type, " needs ", type.dims[dim]));
  }
}

}  // namespace

ir::Scalar read_scalar(Scanner& in, ElementType type) {
  if (type == ElementType::Bool && in.accept("true")) return {type, 1};
  if (type == ElementType::Bool && in.accept("false")) return {type, 0};
  Scanner start = in;
  std::string_view text = in.number();
  bool is_negative = text[0] == '-';
  std::string_view digits = text.substr(is_negative);
  bool is_hex = digits.starts_with("0x");
  if (ir::is_float(type) && !is_hex) {
    double magnitude = to_double(start, digits);
    return ir::Scalar::of(type, is_negative ? -magnitude : magnitude);
  }

  // MLIR's plain integers have no sign, so an i8 may be written as 255.
  uint64_t largest = all_ones(type);
  if (is_negative) largest = ir::is_unsigned(type) || ir::is_float(type) ? 0 : largest / 2 + 1;
  uint64_t magnitude = 0;
  const char* end = digits.data() + digits.size();
  auto parsed = std::from_chars(digits.data() + (is_hex ? 2 : 0), end, magnitude, is_hex ? 16 : 10);
  if (parsed.ec != std::errc() || parsed.ptr != end || magnitude > largest) {
    start.reject(cat(excerpt(text), " is not a value of type ", type));
  }
  return {type, (is_negative ? -magnitude : magnitude) & all_ones(type)};
}

std::string read_elements(Scanner& in, const ir::Type& type) {
  Scanner start = in;
  if (in.peek() == '"') return unpack_elements(start, read_hex_string(in), type);
  std::string bytes;
  if (in.peek() == '[') {
    read_lists(in, type, 0, bytes);
  } else if (in.peek() != '>' || type.size() > 0) {
    read_element(in, type.element, bytes);
  }
  return bytes;
}

std::string read_hex_string(Scanner& in) {
  Scanner start = in;
  std::string_view digits = in.quoted();
  bool is_hex = digits.starts_with("0x") && digits.size() % 2 == 0;
  std::string bytes(is_hex ? digits.size() / 2 - 1 : 0, '\0');
  for (size_t i = 0; is_hex && i < bytes.size(); ++i) {
    int high = hex_digit(digits[2 * i + 2]), low = hex_digit(digits[2 * i + 3]);
    bytes[i] = static_cast<char>(high * 16 + low);
    is_hex = high >= 0 && low >= 0;
  }
  start.require(is_hex, "this string must be 0x and then pairs of hexadecimal digits");
  return bytes;
}

std::string unpack_elements(const Scanner& in, std::string bytes, const ir::Type& type) {
  int64_t given = std::ssize(bytes);
  if (type.element == ElementType::Bool) bytes = tree::unpack_booleans(bytes, type.size());
  if (std::ssize(bytes) != type.bytes() && std::ssize(bytes) != ir::byte_size(type.element)) {
    in.reject(cat("this tensor has ", given, " bytes, but ", type, " needs ", type.bytes()));
  }
  if (ir::is_narrow(type.element)) {
    for (char& byte : bytes) byte = static_cast<char>(byte & all_ones(type.element));
  }
  return bytes;
}

}  // namespace kermes::import::text
