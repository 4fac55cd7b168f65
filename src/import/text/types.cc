// Types. One that is well formed but that the IR cannot hold is an error only once it is used.
#include "import/limits.h"
#include "import/text/literals.h"
#include "import/text/parts.h"
#include "support/text.h"

namespace kermes::import::text {
namespace {

using ir::ElementType;

tree::Type scalar(ElementType element) { return {.tensor = {element}}; }
tree::Type unsupported(std::string what) { return {.unsupported = std::move(what)}; }

std::optional<ElementType> element_named(std::string_view name) {
  static const auto* const elements = [] {
    auto* all = new std::unordered_map<std::string, ElementType>{{"i1", ElementType::Bool},
                                                                 {"index", ElementType::I64}};
    for (int i = 0; i <= static_cast<int>(ElementType::F8E8M0FNU); ++i) {
      auto element = static_cast<ElementType>(i);
      if (ir::is_unsigned(element)) all->emplace(cat("ui", ir::bit_width(element)), element);
      if (ir::is_signed(element)) all->emplace(cat('s', element), element);
      if (ir::is_signed(element) || ir::is_float(element)) all->emplace(cat(element), element);
    }
    return all;
  }();
  auto found = elements->find(std::string(name));
  return found == elements->end() ? std::nullopt : std::optional(found->second);
}

bool is_other_builtin(std::string_view name) {
  std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (stem != name)
    return stem == "i" || stem == "si" || stem == "ui" || stem == "f" || stem == "tf";
  return name == "none" || name == "memref" || name == "vector";
}

}  // namespace

const tree::Type* PartReader::keep_type(tree::Type type) {
  return &module_.types.emplace_back(std::move(type));
}

const tree::Type* PartReader::type() {
  Nesting nesting(*this);
  if (in_.accept("tensor")) return keep_type(tensor_type());
  if (in_.accept("tuple")) return keep_type(tuple_type());
  if (in_.peek() == '!') return named_type();
  return keep_type(element_type());
}

Types PartReader::types() {
  Types all = {type()};
  while (in_.accept(",")) all.push_back(type());
  return all;
}

Types PartReader::result_types() {
  if (in_.peek() != '(') return {type()};
  Types all;
  in_.list("(", ")", [&] { all.push_back(type()); });
  return all;
}

Signature PartReader::signature() {
  if (in_.peek() != '(') in_.expected("a function type");
  Types operands = result_types();
  in_.expect("->");
  return {std::move(operands), result_types()};
}

tree::Type PartReader::element_type() {
  Nesting nesting(*this);
  Scanner start = in_;
  if (in_.peek() == '!') {
    const tree::Type& named = *named_type();
    start.require(!named.tuple && named.tensor.rank() == 0, "this is not a type of elements");
    return named;
  }
  if (in_.peek_word().empty()) in_.expected("a type");
  std::string_view name = in_.word();
  if (auto element = element_named(name)) return scalar(*element);
  if (name == "complex") {
    in_.expect("<");
    tree::Type part = element_type();
    in_.expect(">");
    ElementType real = part.tensor.element;
    if (!part.unsupported.empty()) return part;
    if (real == ElementType::F32 || real == ElementType::F64) return scalar(ir::complex_type(real));
    return unsupported(cat("complex<", real, '>'));
  }
  if (!is_other_builtin(name)) start.expected("a type");
  if (in_.peek() == '<') in_.skip_brackets();
  return unsupported(excerpt(name));
}

// #stablehlo.bounds<4, ?>, or #stablehlo.type_extensions<bounds = [4, ?]>. Others give none.
ir::Dims PartReader::encoding() {
  ir::Dims bounds;
  auto read_bound = [&] { bounds.push_back(in_.accept("?") ? tree::kDynamicSize : in_.integer()); };
  if (in_.accept("#stablehlo.bounds")) {
    in_.list("<", ">", read_bound);
  } else if (in_.accept("#stablehlo.type_extensions")) {
    for (std::string_view symbol : {"<", "bounds", "="}) in_.expect(symbol);
    in_.list("[", "]", read_bound);
    in_.expect(">");
  } else {
    attribute();
  }
  return bounds;
}

tree::Type PartReader::tensor_type() {
  in_.expect("<");
  Scanner start = in_;
  bool is_unranked = false;
  ir::Dims dims;
  while (in_.at_number() || in_.peek() == '?' || in_.peek() == '*') {
    if (in_.accept("*")) {
      is_unranked = true;
    } else if (in_.accept("?")) {
      dims.push_back(tree::kDynamicSize);
    } else {
      start.require(dims.emplace_back(in_.integer()) >= 0, "a tensor's size is out of range");
    }
    if (!in_.accept_letter('x')) in_.expected("'x' and an element type");
  }
  tree::Type type = element_type();
  ir::Dims bounds = in_.accept(",") ? encoding() : ir::Dims{};
  in_.expect(">");

  if (!type.unsupported.empty()) return type;
  if (is_unranked) return unsupported("unranked tensor");
  if (std::ssize(dims) > kMaxRank) return unsupported(cat("tensor of rank ", dims.size()));
  type.tensor.dims = std::move(dims);
  if (!tree::apply_bounds(bounds, type)) return unsupported("tensor with unbounded dynamic sizes");
  start.require(tree::is_in_range(type.tensor.dims), "a tensor's size is out of range");
  return type;
}

tree::Type PartReader::tuple_type() {
  tree::Type tuple{.tuple = Types{}, .leaves = 0};
  in_.list("<", ">", [&] {
    const tree::Type& member = *tuple.tuple->emplace_back(type());
    if (tuple.unsupported.empty()) tuple.unsupported = member.unsupported;
    tuple.leaves += member.leaves;
    in_.require(tuple.leaves <= kMaxLeaves, "a tuple is too large");
  });
  return tuple;
}

// <i8<-127:127>:f32, 0.5:-3>, or for each index of a dimension, <u8:f32:1, {0.5:3, 0.25}>
tree::Type PartReader::quantized_type() {
  Scanner open = in_;
  auto give_up = [&](std::string what) {
    in_ = open;
    in_.skip_brackets();
    return unsupported(std::move(what));
  };
  in_.expect("<");
  std::string name(in_.word());
  if (name.starts_with('u') && !name.starts_with("ui")) name.insert(1, "i");
  std::optional<ElementType> storage = element_named(name);
  if (!storage || !ir::is_integer(*storage)) return give_up(cat("quantised to ", excerpt(name)));

  tree::Quantization read{.min = ir::Scalar::lowest(*storage).as_integer(),
                          .max = ir::Scalar::highest(*storage).as_integer()};
  if (in_.accept("<")) {
    read.min = in_.integer();
    in_.expect(":");
    read.max = in_.integer();
    in_.expect(">");
  }
  in_.expect(":");
  tree::Type expressed = element_type();
  if (!expressed.unsupported.empty()) return give_up(expressed.unsupported);
  read.expressed = expressed.tensor.element;
  if (in_.accept(":")) {
    if (in_.peek() == '{') return give_up("quantised by blocks");
    read.axis = in_.integer();
  }
  in_.expect(",");
  auto read_parameters = [&] {
    read.scales.push_back(read_scalar(in_, ElementType::F64).as_double());
    read.zero_points.push_back(in_.accept(":") ? in_.integer() : 0);
  };
  in_.peek() == '{' ? in_.list("{", "}", read_parameters) : read_parameters();
  in_.expect(">");
  return {.tensor = {*storage},
          .quantization = std::make_shared<const tree::Quantization>(std::move(read))};
}

const tree::Type* PartReader::named_type() {
  Scanner start = in_;
  std::string_view name = in_.name();
  if (name == "!stablehlo.token") return keep_type({.tensor = {ElementType::Bool, {0}}});
  if (name == "!quant.uniform") return keep_type(quantized_type());
  if (auto alias = type_aliases_.find(name); alias != type_aliases_.end()) return alias->second;
  if (in_.peek() == '<') {
    in_.skip_brackets();
  } else if (name.find('.') == std::string_view::npos) {
    start.reject(cat(excerpt(name), " is not defined"));
  }
  return keep_type(unsupported(excerpt(name)));
}

}  // namespace kermes::import::text
