// Other ways to write a dot_general: einsum, and CHLO's ragged_dot.
#include <algorithm>

#include "import/rules/rules.h"
#include "ir/term.h"

namespace kermes::import {
namespace {

using ir::Dims;
using ir::Term;
using ir::Value;
using ir::Values;

bool has(std::string_view letters, char letter) { return letters.find(letter) != letters.npos; }

// Sums over the dimensions whose letters are not `wanted`, and drops those from `letters`.
Value sum_unless(Site& site, Value x, std::string& letters, const std::string& wanted) {
  site.require(std::ssize(letters) == x.rank(), "each dimension needs one letter");
  Dims summed;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (letters.rfind(letters[dim]) != size_t(dim)) site.unsupported("a diagonal");
    if (!has(wanted, letters[dim])) summed.push_back(dim);
  }
  std::erase_if(letters, [&](char letter) { return !has(wanted, letter); });
  x = site.b.convert(x, site.result_type().element);
  return summed.empty() ? x : site.b.reduce(x, ir::Opcode::Add, summed);
}

// "ab,bc->ac", or "ab->a", where the missing operand is a scalar 1.
Values einsum(Site& site) {
  const ir::Type& type = site.result_type();
  std::string config(site.text("einsum_config"));
  std::erase(config, ' ');
  if (has(config, '.')) site.unsupported("an ellipsis");
  size_t arrow = config.find("->"), comma = std::min(config.find(','), arrow);
  site.require(arrow != config.npos && std::ssize(config.substr(arrow + 2)) == type.rank(),
               "an arrow must lead to one letter for each dimension of the result");
  std::string left = config.substr(0, comma), result = config.substr(arrow + 2);
  std::string right = comma == arrow ? "" : config.substr(comma + 1, arrow - comma - 1);

  Value rhs = comma == arrow ? site.b.constant(ir::Scalar::of(type.element, 1)) : site.operand(1);
  Value lhs = sum_unless(site, site.operand(0), left, result + right);
  rhs = sum_unless(site, rhs, right, result + left);
  auto labels_of = [all = result + left](const std::string& letters) {
    Dims labels;
    for (char letter : letters) labels.push_back(all.find(letter));
    return labels;
  };
  return {site.b.dot(lhs, rhs, {labels_of(left), labels_of(right)}, type)};
}

// `x` with one more dimension, of groups, and zero where its index along `ragged` is not in the
// group. Before their own last dimension, `sizes` may have the dimensions `outer` of `x`.
Value split_into_groups(Site& site, Value x, int64_t ragged, Dims outer, Value sizes) {
  ir::Builder& b = site.b;
  site.require(sizes.rank() > 0 && ir::is_integer(sizes.element()), "the sizes must be integers");
  int64_t last = sizes.rank() - 1, groups = sizes.dims()[last];
  constexpr ir::ElementType kIndex = ir::ElementType::I64;
  sizes = b.convert(sizes, kIndex);

  ir::Type pairs{kIndex, ir::joined(sizes.dims(), {groups})};
  Term each(b, b.broadcast(sizes, pairs.dims, ir::sequence(0, last + 1)));
  Term is_before = Term(b, b.iota(pairs, last)) < Term(b, b.iota(pairs, last + 1));
  Value starts = b.reduce(is_before.select(each, each.like(0)), ir::Opcode::Add, {last});

  Dims dims = ir::joined(x.dims(), {groups});
  Dims mapping = ir::joined(last == 0 ? Dims{} : std::move(outer), {x.rank()});
  Term offset =
      Term(b, b.iota({kIndex, dims}, ragged)) - Term(b, b.broadcast(starts, dims, mapping));
  Term copies(b, b.broadcast(x, dims, ir::sequence(0, x.rank())));
  return ((offset >= 0) & (offset < Term(b, b.broadcast(sizes, dims, mapping))))
      .select(copies, copies.like(0));
}

// One dense product for each group, as in CHLO's own decomposition.
Values ragged_dot(Site& site) {
  Value lhs = site.operand(0), sizes = site.operand(2);
  site.operands.resize(2);
  Dims batch = site.dims("lhs_batching_dimensions"), ragged = site.dims("lhs_ragged_dimensions");
  Dims summed = site.dims("lhs_contracting_dimensions");
  site.require(ragged.size() == 1 && ragged[0] >= 0 && ragged[0] < lhs.rank(),
               "one dimension must be ragged");
  if (ir::contains(batch, ragged[0])) return apply_rule("dot_general", site);

  Dims free = ir::complement(ir::joined(batch, summed), lhs.rank());
  bool is_summed = ir::contains(summed, ragged[0]);
  Dims before = is_summed ? summed : free;
  before.resize(ir::position(before, ragged[0]));
  Value grouped = split_into_groups(site, lhs, ragged[0], ir::joined(batch, before), sizes);
  site.operands[0] = grouped;
  if (!is_summed) {
    site.set_dims("lhs_contracting_dimensions", ir::joined(summed, {lhs.rank()}));
    site.set_dims("rhs_contracting_dimensions", ir::joined(site.dims("rhs_contracting_dimensions"),
                                                           site.dims("rhs_group_dimensions")));
    return apply_rule("dot_general", site);
  }
  // The groups come first in the result, but dot_general puts them after the rest of `lhs`.
  ir::Type result = site.result_type();
  int64_t place = std::ssize(batch) + std::ssize(free);
  site.require(place < result.rank(), "the result must have a dimension of groups");
  Dims order = ir::joined({place}, ir::complement({place}, result.rank()));
  site.result_types[0].dims = ir::pick(result.dims, ir::inverse(order));
  Value product = apply_rule("dot_general", site)[0];
  site.result_types[0] = result;
  return {site.b.transpose(product, order)};
}

constexpr NamedRule kRules[] = {
    {"chlo.ragged_dot", ragged_dot},
    {"einsum", einsum},
    {"unary_einsum", einsum},
};

}  // namespace

Rules product_rules() { return kRules; }

}  // namespace kermes::import
