// How the vhlo and builtin dialects encode the attributes that Kermes reads, and locations.
#include <array>

#include "import/bytecode/tables.h"
#include "import/limits.h"
#include "support/text.h"

namespace kermes::import::bytecode {
namespace {

enum VhloCode : uint64_t {
  kArray = 1,
  kBoolean = 2,
  kComparisonDirection = 3,
  kComparisonType = 4,
  kDictionary = 6,
  kFftType = 7,
  kFloat = 8,
  kInteger = 9,
  kPrecision = 11,
  kRngAlgorithm = 12,
  kRngDistribution = 13,
  kString = 14,
  kTensor = 15,
  kTranspose = 16,
  kType = 17,
  kBounds = 18,
};

enum BuiltinCode : uint64_t {
  kBuiltinDictionary = 1,
  kBuiltinString = 2,
  kSymbol = 4,
  kBuiltinInteger = 8,
  kCallSite = 10,
  kFileLineColumn = 11,
  kFused = 12,
  kFusedWithMetadata = 13,
  kNamed = 14,
  kFileRange = 22,
};

constexpr std::array kDirections = {"EQ", "NE", "GE", "GT", "LE", "LT"};
constexpr std::array kComparisonTypes = {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"};
constexpr std::array kFftTypes = {"FFT", "IFFT", "RFFT", "IRFFT"};
constexpr std::array kRngAlgorithms = {"DEFAULT", "THREE_FRY", "PHILOX"};
constexpr std::array kRngDistributions = {"", "UNIFORM", "NORMAL"};
constexpr std::array kTransposes = {"TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};

// Only a dot's algorithm has types that a rule reads, and it reads them by name.
tree::Attribute precision_format(const tree::Type& type) {
  std::string name = type.unsupported.empty() ? to_string(type.tensor.element) : type.unsupported;
  for (std::string_view format : ir::kPrecisionFormats) {
    if (name.starts_with(format)) return {format};
  }
  return {};
}

}  // namespace

std::string_view Tables::read_name(Cursor& in) {
  const auto* name = std::get_if<std::string_view>(&read_attribute(in)->value);
  in.require(name != nullptr, "a name is not a string");
  return *name;
}

tree::Attribute Tables::vhlo_attribute(Cursor in) {
  auto name_in = [&](const auto& names) {
    return tree::Attribute{std::string_view(in.entry(names, in.varint()))};
  };
  switch (uint64_t code = in.varint()) {
    case kArray:
      return array_attribute(in);
    case kBounds: {
      tree::Array bounds(in.count());
      for (const tree::Attribute*& bound : bounds) bound = read_integer(in);
      return {std::move(bounds)};
    }
    case kDictionary:
      return dictionary_attribute(in);
    case kBoolean:
      return {int64_t{in.varint() != 0}};
    case kComparisonDirection:
      return name_in(kDirections);
    case kComparisonType:
      return name_in(kComparisonTypes);
    case kFftType:
      return name_in(kFftTypes);
    case kPrecision:
      return name_in(ir::kPrecisionLevels);
    case kType:
      return precision_format(*read_type(in));
    case kRngAlgorithm:
      return name_in(kRngAlgorithms);
    case kRngDistribution:
      return name_in(kRngDistributions);
    case kTranspose:
      return name_in(kTransposes);
    case kString:
      return name_in(strings_);
    case kFloat:
    case kInteger:
      return number_attribute(in);
    case kTensor:
      return tensor_attribute(in);
    default:
      return vhlo_mesh_attribute(code, in);
  }
}

tree::Attribute Tables::builtin_attribute(Cursor in) {
  switch (in.varint()) {
    case kBuiltinDictionary:
      return dictionary_attribute(in);
    case kBuiltinString:
      return {in.entry(strings_, in.varint())};
    case kSymbol:
      return {read_name(in)};
    case kBuiltinInteger:
      return number_attribute(in);
    default:
      return {};
  }
}

tree::Attribute Tables::array_attribute(Cursor& in) {
  tree::Array items(in.count());
  for (const tree::Attribute*& item : items) item = read_attribute(in);
  return {std::move(items)};
}

tree::Attribute Tables::dictionary_attribute(Cursor in) {
  tree::Dictionary entries(in.count());
  for (auto& [name, value] : entries) {
    name = read_name(in);
    value = read_attribute(in);
  }
  return {std::move(entries)};
}

tree::Attribute Tables::number_attribute(Cursor in) {
  const tree::Type& type = *read_type(in);
  if (!type.unsupported.empty()) return {};
  ir::ElementType element = type.tensor.element;
  in.require(!ir::is_complex(element), "a number has a type of another kind");
  uint64_t bits = ir::byte_size(element) == 1 ? in.byte() : in.signed_varint();
  if (!ir::is_float(element)) return {ir::Scalar::of_integer(element, bits).as_integer()};
  return {ir::Scalar{element, bits & UINT64_MAX >> (64 - ir::bit_width(element))}.as_double()};
}

tree::Attribute Tables::tensor_attribute(Cursor in) {
  const tree::Type& type = *read_type(in);
  if (!type.unsupported.empty()) return {};
  std::string_view data = in.bytes(in.varint());
  bool is_bool = type.tensor.element == ir::ElementType::Bool;
  tree::Tensor tensor{type.tensor, std::make_shared<const std::string>(
                                       is_bool ? tree::unpack_booleans(data, type.tensor.size())
                                               : std::string(data))};
  in.require(tensor.is_splat() || std::ssize(*tensor.data) == type.tensor.bytes(),
             "a tensor has the wrong amount of data");
  return {std::move(tensor)};
}

ir::Location Tables::builtin_location(Cursor in) {
  auto first_of = [&](uint64_t count) {
    ir::Location found;
    for (; count > 0 && !found; --count) found = location(in, in.varint());
    return found;
  };
  switch (uint64_t code = in.varint()) {
    case kCallSite:  // The callee, then the caller.
      return first_of(2);
    case kFused:
    case kFusedWithMetadata:
      return first_of(in.count());
    case kNamed:
      in.varint();
      return first_of(1);
    case kFileLineColumn:
    case kFileRange: {
      std::string_view file = read_name(in).substr(0, kMaxPathSize);
      bool has_line = code == kFileLineColumn || in.count() > 0;
      return std::make_shared<const std::string>(has_line ? cat(file, ':', in.varint())
                                                          : cat(file));
    }
    default:
      return nullptr;
  }
}

}  // namespace kermes::import::bytecode
