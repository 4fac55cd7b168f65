#include "expand/sort_keys.h"

#include <algorithm>
#include <unordered_map>

#include "ir/printer.h"
#include "ir/rewrite.h"
#include "ir/term.h"
#include "support/text.h"

namespace kermes::expand {

using namespace ir;

namespace {

constexpr int kLeft = 1, kRight = 2, kBoth = kLeft | kRight;

// One of the comparator's ops.
struct Node {
  int sides = 0;  // Those that it depends on.
  Value whole;    // Unless that is both, its value for every element.
};

// Where both sides do the same thing, they get the same tensor.
std::vector<Node> evaluate_sides(Builder& b, const Values& operands, const Region& comparator) {
  std::vector<Node> nodes(comparator.ops.size());
  std::unordered_map<std::string, Value> formulas;
  for (const auto& op : comparator.ops) {
    Node& node = nodes[op->id];
    if (op->opcode == Opcode::Parameter) {
      int64_t number = op->get<Position>().index;
      node = {number % 2 == 0 ? kLeft : kRight, operands[number / 2]};
      continue;
    }
    for (Value x : op->operands) node.sides |= nodes[x.op->id].sides;
    if (node.sides == kBoth) continue;
    Op whole{op->opcode, {}, {{op->type().element, operands[0].dims()}}, op->attribute};
    std::string formula = cat(op->opcode, op->type(), op->attribute);
    for (Value x : op->operands) {
      Value operand = whole.operands.emplace_back(nodes[x.op->id].whole);
      formula += cat(' ', operand.op->id, '.', operand.index);
    }
    Value& known = formulas[formula];
    if (!known) known = b.add(std::move(whole)).result();
    node.whole = known;
  }
  return nodes;
}

bool is_one_sided(const Node& node) { return node.sides == kLeft || node.sides == kRight; }

Values find_keys(const Region& comparator, const std::vector<Node>& nodes) {
  Values keys;
  auto read = [&](Value x) {
    const Node& node = nodes[x.op->id];
    if (is_one_sided(node) && std::ranges::count(keys, node.whole) == 0) keys.push_back(node.whole);
  };
  for (const auto& op : comparator.ops) {
    if (nodes[op->id].sides == kBoth) std::ranges::for_each(op->operands, read);
  }
  read(comparator.results[0]);
  return keys;
}

// The rest of the comparator, given each side's keys.
Value compare(Builder& b, const Region& comparator, const std::vector<Node>& nodes,
              const Values& keys, const Values& left, const Values& right) {
  Values values(nodes.size());
  for (const auto& op : comparator.ops) {
    const Node& node = nodes[op->id];
    if (is_one_sided(node)) {
      size_t key = std::ranges::find(keys, node.whole) - keys.begin();
      if (key < keys.size()) values[op->id] = (node.sides == kLeft ? left : right)[key];
      continue;
    }
    Op copy = *op;
    for (Value& x : copy.operands) x = values[x.op->id];
    values[op->id] = b.add(std::move(copy)).result();
  }
  return values[comparator.results[0].op->id];
}

// Without dead ops. Throws unless all the others are scalar arithmetic.
RegionPtr checked(const Region& comparator) {
  Builder b;
  return b.finish(map_scalars(b, comparator, b.parameters(types_of(comparator.parameters))));
}

}  // namespace

SortKeys make_sort_keys(Builder& b, const Values& operands, const Region& comparator) {
  RegionPtr less = checked(comparator);
  std::vector<Node> nodes = evaluate_sides(b, operands, *less);
  Values keys = find_keys(*less, nodes);

  std::vector<Type> scalars{{kPosition}};
  for (Value key : keys) scalars.push_back({key.element()});
  Builder c;
  Values x = c.parameters(scalars), y = c.parameters(scalars), earlier, later;
  Term x_is_earlier = Term(c, x[0]) < Term(c, y[0]);
  for (size_t i = 1; i < scalars.size(); ++i) {
    earlier.push_back(x_is_earlier.select({c, x[i]}, {c, y[i]}));
    later.push_back(x_is_earlier.select({c, y[i]}, {c, x[i]}));
  }
  Term overtakes = Term(c, compare(c, *less, nodes, keys, later, earlier)) &
                   (max(Term(c, x[0]), Term(c, y[0])) != kPaddingPosition);
  return {keys, rewrite(*c.finish({x_is_earlier ^ overtakes}))};
}

}  // namespace kermes::expand
