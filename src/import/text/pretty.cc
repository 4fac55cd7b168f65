// The pretty forms. Most ops share one: operands and keyword = value pairs, then attributes, then
// types. The rest have a function each.
#include "import/limits.h"
#include "import/text/literals.h"
#include "import/text/ops.h"
#include "support/text.h"

namespace kermes::import::text {
namespace {

struct Keyword {
  std::string_view op, keyword, attribute;
};

// Any other keyword is the name of its attribute.
constexpr Keyword kKeywords[] = {
    {"broadcast", "sizes", "broadcast_sizes"},
    {"broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"concatenate", "dim", "dimension"},
    {"convolution", "lhs_dilate", "lhs_dilation"},
    {"convolution", "pad", "padding"},
    {"convolution", "reverse", "window_reversal"},
    {"convolution", "rhs_dilate", "rhs_dilation"},
    {"convolution", "stride", "window_strides"},
    {"dot", "precision", "precision_config"},
    {"dot_general", "precision", "precision_config"},
    {"dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"dynamic_iota", "dim", "iota_dimension"},
    {"dynamic_slice", "sizes", "slice_sizes"},
    {"einsum", "config", "einsum_config"},
    {"fft", "length", "fft_length"},
    {"fft", "type", "fft_type"},
    {"get_dimension_size", "dim", "dimension"},
    {"iota", "dim", "iota_dimension"},
    {"pad", "high", "edge_padding_high"},
    {"pad", "interior", "interior_padding"},
    {"pad", "low", "edge_padding_low"},
    {"reverse", "dims", "dimensions"},
    {"rng", "distribution", "rng_distribution"},
    {"rng_bit_generator", "algorithm", "rng_algorithm"},
    {"set_dimension_size", "dim", "dimension"},
    {"transpose", "dims", "permutation"},
    {"unary_einsum", "config", "einsum_config"},
};

std::string_view attribute_name(std::string_view op, std::string_view keyword) {
  for (const Keyword& row : kKeywords) {
    if (row.op == op && row.keyword == keyword) return row.attribute;
  }
  return keyword;
}

Types types_of(const std::vector<tree::Value>& values) {
  Types types;
  for (tree::Value value : values) types.push_back(value.type);
  return types;
}

}  // namespace

void OpReader::pretty(tree::Op& op) {
  static constexpr std::pair<std::string_view, void (OpReader::*)(tree::Op&)> kForms[] = {
      {"builtin.module", &OpReader::module},
      {"call", &OpReader::call},
      {"check.expect_almost_eq_const", &OpReader::check_constant},
      {"check.expect_eq_const", &OpReader::check_constant},
      {"chlo.constant", &OpReader::constant},
      {"chlo.scan", &OpReader::scan},
      {"chlo.top_k", &OpReader::top_k},
      {"composite", &OpReader::composite},
      {"constant", &OpReader::constant},
      {"convolution", &OpReader::convolution},
      {"custom_call", &OpReader::call},
      {"func", &OpReader::function},
      {"get_tuple_element", &OpReader::get_tuple_element},
      {"optimization_barrier", &OpReader::optimization_barrier},
      {"reduce", &OpReader::reduce},
      {"return", &OpReader::return_op},
      {"sdy.return", &OpReader::return_op},
      {"slice", &OpReader::slice},
      {"while", &OpReader::while_loop},
  };
  Scanner start = in_;
  if (in_.peek_word().empty()) in_.expected("an op");
  std::string_view written = in_.word().substr(0, kMaxNameSize);
  op.name = tree_name(written);
  for (auto [name, form] : kForms) {
    if (name == op.name) return (this->*form)(op);
  }
  if (written.starts_with("sdy.")) return sharding_op(op);
  for (std::string_view dialect : {"stablehlo.", "chlo.", "check.", "builtin."}) {
    if (written.starts_with(dialect)) return plain_op(op);
  }
  if (written.find('.') != std::string_view::npos) start.unsupported(cat("the op ", written));
  start.expected("an op");
}

void OpReader::add(tree::Op& op, std::string_view name, tree::Attribute attribute) {
  op.attributes.emplace_back(name, parts_.keep(std::move(attribute)));
}

void OpReader::plain_op(tree::Op& op) {
  if (in_.peek() != ':' && in_.peek() != '{') arguments(op);
  parts_.optional_dictionary(op.attributes);
  short_signature(op);
}

void OpReader::arguments(tree::Op& op) {
  do {
    if (in_.peek() == '%') {
      op.operands.push_back(operand());
    } else if (in_.peek_word().empty()) {
      in_.expected("a value");
    } else if (op.name == "compare") {
      add(op, op.operands.empty() ? "comparison_direction" : "compare_type", {in_.word()});
    } else {
      keyword_argument(op, in_.word());
    }
  } while (in_.accept(","));
}

void OpReader::keyword_argument(tree::Op& op, std::string_view keyword) {
  auto pair = [&](std::string_view lhs, std::string_view rhs) {
    op.attributes.emplace_back(lhs, parts_.field());
    in_.expect("x");
    op.attributes.emplace_back(rhs, parts_.field());
  };
  in_.expect("=");
  if (keyword == "batching_dims") {
    pair("lhs_batching_dimensions", "rhs_batching_dimensions");
  } else if (keyword == "contracting_dims") {
    pair("lhs_contracting_dimensions", "rhs_contracting_dimensions");
  } else if (keyword == "format") {
    if (!in_.accept_letter('e')) in_.expected("a format such as e8m10");
    add(op, "exponent_bits", {in_.integer()});
    if (!in_.accept_letter('m')) in_.expected("'m' and the mantissa's bits");
    add(op, "mantissa_bits", {in_.integer()});
  } else {
    op.attributes.emplace_back(attribute_name(op.name, keyword), parts_.field());
  }
}

// In full, or with the types left out that follow from the others.
void OpReader::short_signature(tree::Op& op) {
  Scanner colon = in_;
  in_.expect(":");
  if (in_.peek() == '(') {
    in_ = colon;
    return signature(op);
  }
  parts_.optional_dictionary(op.attributes);
  Scanner start = in_;
  Types listed = parts_.types();
  if (in_.accept("->") || in_.accept("to")) {
    return set_types(op, start, {listed, parts_.result_types()});
  }
  const tree::Type* last = listed.back();
  Signature all{Types(op.operands.size(), last), {last}};
  if (op.name.starts_with("check.")) all.results.clear();
  if (op.name == "select" || op.name == "check.expect_close") {
    start.require(listed.size() == 2 && !op.operands.empty(), "two types are needed here");
    all.operands[0] = listed[0];
  } else if (listed.size() > 1) {
    start.reject("one type, or a function type, is needed here");
  } else if (op.name == "tuple") {
    all.operands = last->tuple.value_or(Types{});
  } else if (op.name == "complex") {
    all.operands = types_of(op.operands);
  }
  set_types(op, start, all);
}

void OpReader::module(tree::Op& op) {
  if (in_.peek() == '@') add(op, "sym_name", {parts_.symbol()});
  if (in_.accept("attributes")) parts_.dictionary(op.attributes);
  op.regions.push_back(region());
}

void OpReader::function(tree::Op& op) {
  if (!in_.peek_word().empty()) add(op, "sym_visibility", {in_.word()});
  add(op, "sym_name", {parts_.symbol()});

  Parameters parameters;
  tree::Array parameter_attributes, result_attributes;
  auto annotated_type = [&](tree::Array& attributes) {
    const tree::Type* type = parts_.type();
    tree::Dictionary entries;
    parts_.optional_dictionary(entries);
    attributes.push_back(parts_.keep({std::move(entries)}));
    return type;
  };
  in_.list("(", ")", [&] {
    if (in_.peek() != '%') return void(annotated_type(parameter_attributes));  // A declaration.
    tree::Dictionary entries;
    parameters.push_back(parameter(&entries));
    parameter_attributes.push_back(parts_.keep({std::move(entries)}));
  });
  Scanner arrow = in_;
  Types results;
  if (in_.accept("->")) {
    if (in_.peek() == '(') {
      in_.list("(", ")", [&] { results.push_back(annotated_type(result_attributes)); });
    } else {
      results.push_back(parts_.type());
    }
  }
  add(op, "arg_attrs", {std::move(parameter_attributes)});
  add(op, "res_attrs", {std::move(result_attributes)});
  if (in_.accept("attributes")) parts_.dictionary(op.attributes);
  if (in_.peek() != '{') return;

  std::vector<tree::Op>& body = op.regions.emplace_back(region(std::move(parameters))).ops;
  if (!body.empty() && body.back().name == "return") set_types(body.back(), arrow, {results});
}

void OpReader::return_op(tree::Op& op) {
  for (bool more = in_.peek() == '%'; more; more = in_.accept(","))
    op.operands.push_back(operand());
  parts_.optional_dictionary(op.attributes);
  if (op.operands.empty()) return;
  in_.expect(":");
  Scanner start = in_;
  set_types(op, start, {parts_.types()});
}

void OpReader::call(tree::Op& op) {
  add(op, op.name == "call" ? "callee" : "call_target_name", {parts_.symbol()});
  operands(op);
  parts_.optional_dictionary(op.attributes);
  signature(op);
}

void OpReader::composite(tree::Op& op) {
  add(op, "name", {parts_.string()});
  if (in_.peek() == '%') arguments(op);
  if (in_.peek() == '(') regions(op);
  parts_.optional_dictionary(op.attributes);
  signature(op);
}

// The generic form, with an unquoted name, is for a result whose type is not its value's.
void OpReader::constant(tree::Op& op) {
  if (in_.peek() == '(') return generic(op);
  parts_.optional_dictionary(op.attributes);
  auto [value, type] = parts_.dense_tensor();
  op.attributes.emplace_back("value", value);
  op.results.push_back(make_value(type));
}

void OpReader::convolution(tree::Op& op) {
  operands(op);
  for (std::string_view symbol : {"dim_numbers", "="}) in_.expect(symbol);
  op.attributes = parts_.convolution_layout();
  for (std::string_view symbol : {",", "window", "="}) in_.expect(symbol);
  in_.list("{", "}", [&] { keyword_argument(op, in_.word()); });
  parts_.optional_dictionary(op.attributes);
  signature(op);
}

void OpReader::get_tuple_element(tree::Op& op) {
  op.operands.push_back(operand());
  in_.expect("[");
  add(op, "index", {in_.integer()});
  in_.expect("]");
  parts_.optional_dictionary(op.attributes);
  signature(op);
}

void OpReader::optimization_barrier(tree::Op& op) {
  parts_.optional_dictionary(op.attributes);
  if (in_.accept("(")) return in_.expect(")");
  return_op(op);
  for (tree::Value operand : op.operands) op.results.push_back(make_value(operand.type));
}

// (%x init: %zero), ... [applies OP] across dimensions = [...] : types [reducer(%a, %b) ... {...}]
void OpReader::reduce(tree::Op& op) {
  std::vector<tree::Value> inits;
  do {
    in_.expect("(");
    op.operands.push_back(operand());
    for (std::string_view symbol : {"init", ":"}) in_.expect(symbol);
    inits.push_back(operand());
    in_.expect(")");
  } while (in_.accept(","));
  op.operands = ir::joined(op.operands, inits);
  std::string_view combiner = in_.accept("applies") ? in_.word().substr(0, kMaxNameSize) : "";
  in_.expect("across");
  keyword_argument(op, in_.word());
  parts_.optional_dictionary(op.attributes);
  signature(op);

  if (!combiner.empty()) {
    const tree::Type* scalar = inits[0].type;
    tree::Block& block = op.regions.emplace_back();
    block.parameters = {make_value(scalar), make_value(scalar)};
    tree::Value result = make_value(scalar);
    block.ops.push_back({tree_name(combiner), block.parameters, {result}});
    block.ops.push_back({"return", {result}});
    return;
  }
  in_.expect("reducer");
  Parameters currents, news;
  while (in_.accept("(")) {
    currents.push_back(parameter());
    in_.expect(",");
    news.push_back(parameter());
    in_.expect(")");
  }
  op.regions.push_back(region(ir::joined(currents, news)));
}

// %x [start:limit:stride, ...]
void OpReader::slice(tree::Op& op) {
  op.operands.push_back(operand());
  ir::Dims starts, limits, strides;
  in_.list("[", "]", [&] {
    starts.push_back(in_.integer());
    in_.expect(":");
    limits.push_back(in_.integer());
    strides.push_back(in_.accept(":") ? in_.integer() : 1);
  });
  add(op, "start_indices", {tree::tensor_of(starts)});
  add(op, "limit_indices", {tree::tensor_of(limits)});
  add(op, "strides", {tree::tensor_of(strides)});
  parts_.optional_dictionary(op.attributes);
  signature(op);
}

// (%carry = %initial, ...) : types cond {...} do {...}
void OpReader::while_loop(tree::Op& op) {
  Parameters carries;
  in_.list("(", ")", [&] {
    Name name = value_name();
    in_.expect("=");
    carries.push_back({name, op.operands.emplace_back(operand()).type});
  });
  if (!carries.empty()) {
    in_.expect(":");
    Scanner start = in_;
    Types types = parts_.types();
    set_types(op, start, {types, types});
  }
  if (in_.accept("attributes")) parts_.dictionary(op.attributes);
  for (std::string_view keyword : {"cond", "do"}) {
    in_.expect(keyword);
    op.regions.push_back(region(carries));
  }
}

// (%inputs) inits (%inits) dimension = 0 {...} : types
void OpReader::scan(tree::Op& op) {
  operands(op);
  int64_t inputs = std::ssize(op.operands);
  in_.expect("inits");
  operands(op);
  add(op, "operandSegmentSizes", {tree::tensor_of({inputs, std::ssize(op.operands) - inputs})});
  keyword_argument(op, in_.word());
  if (in_.accept("attributes")) parts_.dictionary(op.attributes);
  op.regions.push_back(region());
  signature(op);
}

void OpReader::top_k(tree::Op& op) {
  in_.expect("(");
  arguments(op);
  in_.expect(")");
  parts_.optional_dictionary(op.attributes);
  short_signature(op);
}

void OpReader::check_constant(tree::Op& op) {
  op.operands.push_back(operand());
  in_.expect(",");
  op.attributes.emplace_back("value", parts_.dense_tensor().first);
  if (in_.accept(",")) keyword_argument(op, in_.word());
  parts_.optional_dictionary(op.attributes);
}

void OpReader::sharding_op(tree::Op& op) {
  auto keywords = [&] {
    while (!in_.peek_word().empty()) {
      std::string_view name = in_.word();
      in_.expect("=");
      op.attributes.emplace_back(name, in_.peek() == '['   ? parts_.shardings()
                                       : in_.peek() == '{' ? parts_.axes()
                                                           : parts_.field());
    }
  };
  if (op.name == "sdy.mesh") {
    add(op, "sym_name", {parts_.symbol()});
    in_.expect("=");
    op.attributes.emplace_back("mesh", parts_.mesh());
    parts_.optional_dictionary(op.attributes);
  } else if (op.name.ends_with("_computation")) {
    if (in_.peek() == '<') in_.skip_brackets();  // Its name.
    operands(op);
    keywords();
    op.regions.push_back(region(parameters()));
    parts_.optional_dictionary(op.attributes);
    signature(op);
  } else {
    op.operands.push_back(operand());
    if (in_.peek() == '<') op.attributes.emplace_back("sharding", parts_.sharding());
    keywords();
    parts_.optional_dictionary(op.attributes);
    short_signature(op);
    if (op.name == "sdy.sharding_group") op.results.clear();
  }
}

}  // namespace kermes::import::text
