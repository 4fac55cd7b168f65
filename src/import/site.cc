#include "import/site.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "import/bounded/sizes.h"
#include "import/quantization.h"
#include "import/text/reader.h"
#include "import/translate.h"
#include "ir/rewrite.h"
#include "support/error.h"

namespace kermes::import {
namespace {

// Beyond any real attribute, and small enough to add up without overflow.
constexpr int64_t kMaxListSize = 1024;
constexpr int64_t kMaxListEntry = int64_t{1} << 48;

bool is_in_range(int64_t entry) { return entry >= -kMaxListEntry && entry <= kMaxListEntry; }

}  // namespace

Site::Site(Translation& translation, const Bindings& bindings, ir::Builder& builder,
           const tree::Op& source)
    : b(builder),
      op(source),
      result_types(flat_types(op.results, op.name, b.location)),
      translation_(translation),
      bindings_(bindings) {
  for (tree::Value operand : op.operands) {
    auto found = bindings.find(operand.id);
    require(found != bindings.end(), "an operand is used outside its scope");
    operands.insert(operands.end(), found->second.begin(), found->second.end());
  }
}

void Site::reject(std::string_view rule) const {
  invalid_argument(op.name, ": ", rule, "; got (", join(ir::types_of(operands)), ") -> (",
                   join(result_types), ')', at(b.location));
}

void Site::require_results(const ir::Values& results) const {
  if (ir::types_of(results) == result_types) return;
  reject(cat("its results should be (", join(ir::types_of(results)), ')'));
}

void Site::unsupported(std::string_view what) const {
  unimplemented(op.name, ": ", what, " is not supported", at(b.location));
}

ir::Value Site::operand(int64_t i) const { return operand_range(i, i + 1)[0]; }

ir::Values Site::operand_range(int64_t begin, int64_t end) const {
  require(begin <= end && end <= std::ssize(operands), "too few operands");
  return {operands.begin() + begin, operands.begin() + end};
}

ir::Values Site::promoted_operands(int64_t first) const {
  ir::Values values;
  for (tree::Value result : op.results) {
    require(first < std::ssize(op.operands), "too few operands");
    const tree::Type& type = *op.operands[first].type;
    require(operand(first).type() == type.tensor && !result.type->tuple, "it takes no tuples");
    values.push_back(convert_quantized(*this, operand(first++), type, *result.type));
  }
  return values;
}

const ir::Type& Site::result_type(int64_t i) const {
  require(i < std::ssize(result_types), "too few results");
  return result_types[i];
}

void Site::set_dims(std::string_view name, ir::Dims dims) {
  if (!std::ranges::all_of(dims, is_in_range)) reject(cat(name, " is out of range"));
  replaced_dims_.emplace_back(name, std::move(dims));
}

ir::Dims Site::dims(std::string_view name) const {
  for (const auto& [replaced, dims] : replaced_dims_) {
    if (replaced == name) return dims;
  }
  const auto* list = tree::find<tree::Tensor>(op.attributes, name);
  if (!list) return {};
  if (ir::is_float(ir::real_type(list->type.element)) || list->type.size() > kMaxListSize) {
    reject(cat(name, " must be a short list of integers"));
  }
  ir::Dims dims;
  for (int64_t i = 0; i < list->type.size(); ++i) {
    int64_t entry = dims.emplace_back((*list)[i].as_integer());
    if (!is_in_range(entry)) reject(cat(name, " is out of range"));
  }
  return dims;
}

int64_t Site::dimension(std::string_view name, int64_t rank) const {
  int64_t dim = integer(name);
  if (dim < 0 || dim >= rank) reject(cat(name, ' ', dim, " does not exist"));
  return dim;
}

const tree::Block& Site::body_of(std::string_view function) const {
  auto found = translation_.functions.find(function);
  if (found == translation_.functions.end()) reject(cat("there is no function ", function));
  return found->second->regions[0];
}

ir::Values Site::inline_call(std::string_view function) {
  return translate_block(translation_, b, body_of(function), operands, {});
}

ir::Values Site::inline_text(std::string_view module) {
  std::unique_ptr<tree::Module> read = text::read_module({module});
  const auto& functions = read->root.regions[0].ops;
  require(functions.size() == 1 && functions[0].regions.size() == 1, "it needs one function");
  return translate_block(translation_, b, functions[0].regions[0], operands, {});
}

ir::Values Site::translate_in(ir::Builder& inner, const tree::Block& block,
                              const ir::Values& arguments, Bindings bindings,
                              ir::Value seed) const {
  inner.location = b.location;
  ir::Value outer = std::exchange(translation_.seed, seed);
  ir::Values results = translate_block(translation_, inner, block, arguments, std::move(bindings));
  translation_.seed = outer;
  return results;
}

ir::RegionPtr Site::finish_static(ir::Builder& inner, ir::Values results) const {
  if (bounded::any_has_sizes(results)) unsupported("a region that returns a run-time size");
  return inner.finish(std::move(results));
}

ir::RegionPtr Site::function(std::string_view name) const {
  ir::Builder inner;
  ir::Values arguments =
      inner.parameters(flat_types(body_of(name).parameters, op.name, b.location));
  return finish_static(inner, translate_in(inner, body_of(name), arguments, {}, {}));
}

ir::Values Site::inline_region() {
  return translate_block(translation_, b, block(0), operands, {});
}

ir::Values Site::inline_manual_region(const ir::Values& arguments) {
  ++translation_.manual;
  ir::Values results = translate_block(translation_, b, block(0), arguments, {});
  --translation_.manual;
  return results;
}

void Site::add_check(Check check, const ir::Values& values) {
  if (!translation_.checks) unsupported("a check outside the kermes command");
  if (&b != translation_.main) unsupported("a check inside a loop, a branch or a combiner");
  check.location = b.location;
  translation_.checks->push_back(std::move(check));
  translation_.checked.insert(translation_.checked.end(), values.begin(), values.end());
}

const tree::Block& Site::block(size_t i) const {
  require(i < op.regions.size(), "a region is missing");
  return op.regions[i];
}

// What a region defines itself is not bound yet, so whatever is bound comes from around it.
void Site::for_each_capture(const tree::Block& block,
                            const std::function<void(int64_t)>& visit) const {
  for (const tree::Op& inner : block.ops) {
    for (tree::Value operand : inner.operands) {
      if (bindings_.contains(operand.id)) visit(operand.id);
    }
    for (const tree::Block& nested : inner.regions) for_each_capture(nested, visit);
  }
}

ir::Values Site::captures() const {
  ir::Values captured;
  std::unordered_set<ir::Value> seen;
  for (const tree::Block& region : op.regions) {
    for_each_capture(region, [&](int64_t id) {
      for (ir::Value value : bindings_.at(id)) {
        if (!value.is(ir::Opcode::Constant) && seen.insert(value).second) captured.push_back(value);
      }
    });
  }
  return captured;
}

ir::Values Site::translate_region(size_t i, ir::Builder& inner, const ir::Values& arguments,
                                  const ir::Values& captured, const ir::Values& inside,
                                  ir::Value seed) const {
  std::unordered_map<ir::Value, ir::Value> copies;
  for (size_t k = 0; k < captured.size(); ++k) copies[captured[k]] = inside[k];
  inner.location = b.location;

  Bindings bindings;
  for_each_capture(block(i), [&](int64_t id) {
    ir::Values& values = bindings[id] = bindings_.at(id);
    for (ir::Value& value : values) {
      ir::Value& copy = copies[value];
      if (!copy) copy = inner.constant(*ir::constant_value(value), value.dims());
      value = copy;
    }
  });
  return translate_in(inner, block(i), arguments, std::move(bindings), seed);
}

ir::RegionPtr Site::region(size_t i, const ir::Values& captured) const {
  ir::Builder inner;
  ir::Values arguments = inner.parameters(flat_types(block(i).parameters, op.name, b.location));
  ir::Values inside = inner.parameters(ir::types_of(captured));
  return finish_static(inner, translate_region(i, inner, arguments, captured, inside));
}

ir::RegionPtr Site::scalar_region(size_t i, const ir::Values& captured) const {
  if (captures() != captured) unsupported("a region that uses a computed value from around it");
  ir::RegionPtr scalars = region(i, captured);
  for (ir::Value value : ir::joined(scalars->parameters, scalars->results)) {
    require(value.rank() == 0, "its region must take and return scalars");
  }
  // Applying it to scalars drops dead ops, and reports any that is not element-wise.
  require(!scalars->parameters.empty(), "its region takes nothing");
  ir::Builder inner;
  ir::Values parameters = inner.parameters(ir::types_of(scalars->parameters));
  return inner.finish(ir::map_scalars(inner, *scalars, parameters));
}

}  // namespace kermes::import
