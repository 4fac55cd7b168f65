// How the vhlo and builtin dialects encode types. Builtin types appear around sdy ops.
#include <bit>

#include "import/bytecode/tables.h"
#include "import/limits.h"
#include "support/text.h"

namespace kermes::import::bytecode {
namespace {

using enum ir::ElementType;

enum VhloCode : uint64_t {
  kVhloComplex = 1,
  kVhloTensor = 20,
  kVhloEncodedTensor = 21,
  kVhloToken = 22,
  kVhloTuple = 23,
  kVhloQuantized = 24,
  kVhloQuantizedPerAxis = 30,
};

constexpr std::pair<uint64_t, ir::ElementType> kVhloElements[] = {
    {0, Bool},        {2, BF16},        {3, F16},
    {4, F32},         {5, F64},         {9, I64},
    {11, I8},         {12, I16},        {13, I32},
    {14, I64},        {16, U8},         {17, U16},
    {18, U32},        {19, U64},        {6, F8E4M3FN},
    {7, F8E5M2},      {10, I4},         {15, U4},
    {27, F8E4M3FNUZ}, {28, F8E5M2FNUZ}, {29, F8E4M3B11FNUZ},
    {31, I2},         {32, U2},         {35, F8E4M3},
    {36, F8E3M4},     {37, F4E2M1FN},   {38, F6E2M3FN},
    {39, F6E3M2FN},   {40, F8E8M0FNU},
};

constexpr std::pair<uint64_t, const char*> kVhloUnsupported[] = {
    {25, "unranked tensor"},
    {34, "tf32"},
    {41, "buffer"},
    {42, "future"},
};

enum BuiltinCode : uint64_t { kInteger = 0, kComplex = 9, kTensor = 13, kTuple = 15 };

constexpr std::pair<uint64_t, ir::ElementType> kBuiltinElements[] = {
    {3, BF16},    {4, F16},       {5, F32},         {6, F64},         {22, F8E5M2},
    {23, F8E4M3}, {24, F8E4M3FN}, {25, F8E5M2FNUZ}, {26, F8E4M3FNUZ}, {27, F8E4M3B11FNUZ},
    {28, F8E3M4}, {29, F4E2M1FN}, {30, F6E2M3FN},   {31, F6E3M2FN},   {32, F8E8M0FNU},
};

tree::Type scalar(ir::ElementType element) { return {.tensor = {element}}; }
tree::Type unsupported(std::string what) { return {.unsupported = std::move(what)}; }

tree::Type complex_of(const tree::Type& part) {
  if (!part.unsupported.empty()) return unsupported(cat("complex<", part.unsupported, '>'));
  if (part.tensor == ir::Type{F32} || part.tensor == ir::Type{F64}) {
    return scalar(ir::complex_type(part.tensor.element));
  }
  return unsupported(cat("complex<", part.tensor.element, '>'));
}

tree::Type builtin_integer(uint64_t encoding) {
  uint64_t bits = encoding >> 2;
  bool is_unsigned = (encoding & 3) == 2;
  if (bits == 1) return scalar(Bool);
  if (bits == 2) return scalar(is_unsigned ? U2 : I2);
  if (bits == 4) return scalar(is_unsigned ? U4 : I4);
  if (bits < 8 || bits > 64 || !std::has_single_bit(bits)) {
    return unsupported(cat(is_unsigned ? 'u' : 'i', bits));
  }
  return scalar(is_unsigned ? ir::unsigned_type(bits / 8) : ir::signed_type(bits / 8));
}

}  // namespace

tree::Type Tables::vhlo_type(Cursor in) {
  uint64_t code = in.varint();
  if (code == kVhloTensor) return tensor_type(in);
  if (code == kVhloEncodedTensor) {
    ir::Dims bounds = read_bounds(in);
    return tensor_type(in, bounds);
  }
  if (code == kVhloTuple) return tuple_type(in);
  if (code == kVhloQuantized || code == kVhloQuantizedPerAxis) {
    return quantized_type(in, code == kVhloQuantizedPerAxis);
  }
  if (code == kVhloToken) return {.tensor = {Bool, {0}}};
  if (code == kVhloComplex) return complex_of(*read_type(in));
  for (auto [known, element] : kVhloElements) {
    if (code == known) return scalar(element);
  }
  for (auto [known, name] : kVhloUnsupported) {
    if (code == known) return unsupported(name);
  }
  return unsupported(cat("with VHLO code ", code));
}

tree::Type Tables::builtin_type(Cursor in) {
  uint64_t code = in.varint();
  if (code == kTensor) return tensor_type(in);
  if (code == kTuple) return tuple_type(in);
  if (code == kInteger) return builtin_integer(in.varint());
  if (code == kComplex) return complex_of(*read_type(in));
  for (auto [known, element] : kBuiltinElements) {
    if (code == known) return scalar(element);
  }
  return unsupported(cat("with builtin code ", code));
}

ir::Dims Tables::read_bounds(Cursor& in) {
  ir::Dims bounds;
  if (const auto* items = std::get_if<tree::Array>(&read_attribute(in)->value)) {
    for (const tree::Attribute* item : *items) {
      const auto* bound = std::get_if<int64_t>(&item->value);
      bounds.push_back(bound ? *bound : tree::kDynamicSize);
    }
  }
  return bounds;
}

tree::Type Tables::tensor_type(Cursor in, const ir::Dims& bounds) {
  ir::Dims dims(in.count());
  for (int64_t& size : dims) size = in.signed_varint();
  const tree::Type& element = *read_type(in);
  if (!element.unsupported.empty()) return unsupported(element.unsupported);
  in.require(!element.tuple && element.tensor.rank() == 0, "a tensor's elements are not scalars");
  if (dims.size() > kMaxRank) return unsupported(cat("tensor of rank ", dims.size()));
  tree::Type type{.tensor = {element.tensor.element, std::move(dims)},
                  .quantization = element.quantization};
  if (!tree::apply_bounds(bounds, type)) return unsupported("tensor with unbounded dynamic sizes");
  in.require(tree::is_in_range(type.tensor.dims), "a tensor's size is out of range");
  return type;
}

tree::Type Tables::quantized_type(Cursor in, bool is_per_axis) {
  bool is_signed = in.varint() & 1;
  const tree::Type &storage = *read_type(in), &expressed = *read_type(in);
  if (!storage.unsupported.empty() || !expressed.unsupported.empty() ||
      !ir::is_integer(storage.tensor.element)) {
    return unsupported("quantised with unusual elements");
  }
  tree::Quantization read{expressed.tensor.element};
  auto read_range = [&] {
    read.min = in.signed_varint();
    read.max = in.signed_varint();
  };
  if (is_per_axis) {
    read.axis = in.varint();
    read_range();
  }
  read.scales.resize(is_per_axis ? in.count() : 1);
  for (double& scale : read.scales) scale = std::bit_cast<double>(in.signed_varint());
  read.zero_points.resize(is_per_axis ? in.count() : 1);
  for (int64_t& zero_point : read.zero_points) zero_point = in.signed_varint();
  if (!is_per_axis) read_range();

  tree::Type type =
      builtin_integer(ir::bit_width(storage.tensor.element) << 2 | (is_signed ? 0 : 2));
  type.quantization = std::make_shared<const tree::Quantization>(std::move(read));
  return type;
}

tree::Type Tables::tuple_type(Cursor in) {
  tree::Type type{.tuple = std::vector<const tree::Type*>(in.count()), .leaves = 0};
  for (const tree::Type*& member : *type.tuple) {
    member = read_type(in);
    if (!member->unsupported.empty()) return unsupported(member->unsupported);
    type.leaves += member->leaves;
    in.require(type.leaves <= kMaxLeaves, "a tuple is too large");
  }
  return type;
}

}  // namespace kermes::import::bytecode
