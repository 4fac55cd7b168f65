// Attributes, in MLIR's syntax and in that of StableHLO's own structures.
#include <algorithm>

#include "import/text/literals.h"
#include "import/text/parts.h"
#include "support/text.h"

namespace kermes::import::text {
namespace {

// Those that hold fields. No rule reads any other of a dialect's own attributes.
constexpr std::string_view kStructures[] = {
    "#chlo.ragged_dot",         "#stablehlo.channel_handle", "#stablehlo.dot",
    "#stablehlo.dot_algorithm", "#stablehlo.gather",         "#stablehlo.scatter",
};

// How a convolution's layout marks the two dimensions of each array that are not spatial.
struct Layout {
  char first_mark, second_mark;
  std::string_view first, second, spatial, separator;
};

constexpr Layout kLayouts[] = {
    {'b', 'f', "input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions", "x"},
    {'i', 'o', "kernel_input_feature_dimension", "kernel_output_feature_dimension",
     "kernel_spatial_dimensions", "->"},
    {'b', 'f', "output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"},
};

tree::Attribute value_of(ir::Scalar scalar) {
  if (ir::is_float(scalar.type)) return {scalar.as_double()};
  return {scalar.as_integer()};
}

ir::ElementType plain_type_of(std::string_view number) {
  bool is_float = number.find('x') == std::string_view::npos &&
                  number.find_first_of(".eE") != std::string_view::npos;
  return is_float ? ir::ElementType::F64 : ir::ElementType::I64;
}

}  // namespace

const tree::Attribute* PartReader::keep(tree::Attribute attribute) {
  return &module_.attributes.emplace_back(std::move(attribute));
}

std::string_view PartReader::string() {
  Scanner start = in_;
  std::string_view text = in_.quoted();
  if (text.find('\\') == std::string_view::npos) return text;
  std::string& plain = module_.names.emplace_back();
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '\\') {
      c = text[++i];
      if (c == 'n' || c == 't') {
        c = c == 'n' ? '\n' : '\t';
      } else if (c != '"' && c != '\\') {
        int high = hex_digit(c), low = ++i < text.size() ? hex_digit(text[i]) : -1;
        start.require(high >= 0 && low >= 0, "this string has an unknown escape");
        c = static_cast<char>(high * 16 + low);
      }
    }
    plain += c;
  }
  return plain;
}

std::string_view PartReader::key() { return in_.peek() == '"' ? string() : in_.word(); }

std::string_view PartReader::symbol() {
  in_.expect("@");
  return key();
}

const tree::Attribute* PartReader::attribute() {
  Nesting nesting(*this);
  if (in_.at_number()) return keep(number());
  switch (in_.peek()) {
    case '"':
      return keep({string()});
    case '@': {
      std::string_view name = symbol();
      while (in_.accept("::")) name = symbol();
      return keep({name});
    }
    case '[': {
      tree::Array items;
      in_.list("[", "]", [&] { items.push_back(attribute()); });
      return keep({std::move(items)});
    }
    case '{': {
      tree::Dictionary entries;
      dictionary(entries);
      return keep({std::move(entries)});
    }
    case '(':
      signature();
      return keep({});
    case '#':
      return named_attribute();
    default:
      break;
  }
  std::string_view word = in_.peek_word();
  if (word == "dense" || word == "dense_resource") return dense_tensor().first;
  if (word == "sparse") in_.unsupported("a sparse literal");
  if (word == "true" || word == "false") return field();
  if (in_.accept("unit")) return keep({int64_t{1}});
  if (in_.accept("array")) return keep(dense_array());
  if (in_.accept("loc") || in_.accept("affine_map")) {
    in_.skip_brackets();
  } else if (word.empty() && in_.peek() != '!') {
    in_.expected("an attribute");
  } else {
    type();
  }
  return keep({});
}

void PartReader::dictionary(tree::Dictionary& entries) {
  in_.list("{", "}", [&] {
    std::string_view name = key();
    entries.emplace_back(name, in_.accept("=") ? attribute() : keep({int64_t{1}}));
  });
}

void PartReader::optional_dictionary(tree::Dictionary& entries) {
  if (in_.peek() == '{') dictionary(entries);
}

// The type follows the digits, and says what they mean.
tree::Attribute PartReader::number() {
  Scanner digits = in_;
  ir::ElementType element = plain_type_of(in_.number());
  if (in_.accept(":")) {
    Scanner start = in_;
    tree::Type type = element_type();
    if (!type.unsupported.empty()) return {};
    element = type.tensor.element;
    start.require(!ir::is_complex(element), "a number cannot be of this type");
  }
  return value_of(read_scalar(digits, element));
}

// array<i64: 1, 2>
tree::Attribute PartReader::dense_array() {
  in_.expect("<");
  Scanner start = in_;
  tree::Type type = element_type();
  start.require(type.unsupported.empty(), "an array cannot be of this type");
  ir::Type element{type.tensor.element};
  std::string bytes;
  for (bool more = in_.accept(":"); more; more = in_.accept(",")) {
    bytes += read_elements(in_, element);
  }
  in_.expect(">");
  ir::Type array{element.element, {std::ssize(bytes) / element.bytes()}};
  return {tree::Tensor{array, std::make_shared<const std::string>(std::move(bytes))}};
}

std::pair<const tree::Attribute*, const tree::Type*> PartReader::dense_tensor() {
  bool is_resource = in_.accept("dense_resource");
  if (!is_resource) in_.expect("dense");
  Scanner elements = in_;
  elements.expect("<");
  in_.skip_brackets();
  in_.expect(":");
  Scanner start = in_;
  const tree::Type* type = this->type();
  if (!type->unsupported.empty()) return {keep({}), type};
  start.require(!type->tuple, "a literal must be a tensor");
  ir::Bytes data = is_resource
                       ? resource(elements, type->tensor)
                       : std::make_shared<const std::string>(read_elements(elements, type->tensor));
  elements.expect(">");
  return {keep({tree::Tensor{type->tensor, std::move(data)}}), type};
}

const tree::Attribute* PartReader::named_attribute() {
  Scanner start = in_;
  std::string_view name = in_.name();
  if (std::ranges::count(kStructures, name)) return keep({fields()});
  if (in_.peek() != '<') {
    if (auto alias = attribute_aliases_.find(name); alias != attribute_aliases_.end()) {
      return alias->second;
    }
    bool is_known = name.find('.') != std::string_view::npos || location_aliases_.contains(name);
    if (!is_known) start.reject(cat(excerpt(name), " is not defined"));
    return keep({});
  }

  Scanner open = in_;
  if (const tree::Attribute* known = sdy_attribute(name)) return known;
  in_ = open;
  in_.expect("<");
  tree::Attribute attribute;
  if (name == "#stablehlo" || name == "#chlo") {  // An enumeration, and then one of its values.
    in_.word();
    attribute.value = in_.word();
  } else if (name == "#stablehlo.conv") {
    attribute.value = convolution_layout();
  } else {
    in_ = open;
    in_.skip_brackets();
    return keep({});
  }
  in_.expect(">");
  return keep(std::move(attribute));
}

const tree::Attribute* PartReader::field() {
  Nesting nesting(*this);
  if (in_.at_number())
    return keep(value_of(read_scalar(in_, plain_type_of(Scanner(in_).number()))));
  if (in_.accept("true")) return keep({int64_t{1}});
  if (in_.accept("false")) return keep({int64_t{0}});
  if (in_.peek() == '<') return keep({fields()});
  if (in_.peek() != '[') return keep({key()});

  // A list of integers, or of lists of them, is a tensor in VHLO.
  tree::Array items;
  ir::Dims integers;
  Scanner start = in_;
  int64_t rows = 0;
  in_.list("[", "]", [&] {
    const tree::Attribute* item = field();
    if (const auto* integer = std::get_if<int64_t>(&item->value)) {
      integers.push_back(*integer);
    } else if (const auto* row = std::get_if<tree::Tensor>(&item->value)) {
      start.require(row->type.dims == ir::Dims{2}, "a list of lists must hold pairs");
      integers.insert(integers.end(), {(*row)[0].as_integer(), (*row)[1].as_integer()});
      ++rows;
    } else {
      items.push_back(item);
    }
  });
  start.require((items.empty() || integers.empty()) && (rows == 0 || 2 * rows == integers.size()),
                "this list mixes items of different kinds");
  if (!items.empty()) return keep({std::move(items)});
  tree::Tensor tensor = tree::tensor_of(integers);
  if (rows > 0) tensor.type.dims = {rows, 2};
  return keep({std::move(tensor)});
}

tree::Dictionary PartReader::fields() {
  in_.expect("<");
  tree::Dictionary entries = bare_fields();
  in_.expect(">");
  return entries;
}

tree::Dictionary PartReader::bare_fields() {
  tree::Dictionary entries;
  for (; in_.peek() != '>'; in_.accept(",")) {
    std::string_view name = in_.word();
    in_.expect("=");
    entries.emplace_back(name, field());
  }
  return entries;
}

// [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], or every field by name.
tree::Dictionary PartReader::convolution_layout() {
  if (in_.accept("raw")) return bare_fields();
  tree::Dictionary entries;
  for (const Layout& layout : kLayouts) {
    constexpr int64_t kFirst = -2, kSecond = -1;
    Scanner start = in_;
    std::vector<std::pair<int64_t, int64_t>> places;  // Of each label.
    in_.list("[", "]", [&] {
      int64_t label = in_.accept_letter(layout.first_mark)    ? kFirst
                      : in_.accept_letter(layout.second_mark) ? kSecond
                                                              : in_.integer();
      places.emplace_back(label, places.size());
    });
    std::ranges::sort(places);
    ir::Dims dims;
    for (auto [label, place] : places) {
      if (label == kFirst + std::ssize(dims)) dims.push_back(place);
    }
    if (dims.size() < 2 || dims.size() != places.size()) {
      start.reject(cat("this layout must name ", layout.first_mark, ", ", layout.second_mark,
                       " and each spatial dimension once"));
    }
    entries.emplace_back(layout.first, keep({dims[0]}));
    entries.emplace_back(layout.second, keep({dims[1]}));
    entries.emplace_back(layout.spatial, keep({tree::tensor_of({dims.begin() + 2, dims.end()})}));
    if (!layout.separator.empty()) in_.expect(layout.separator);
  }
  return entries;
}

}  // namespace kermes::import::text
