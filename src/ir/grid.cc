#include "ir/grid.h"

#include <numeric>

#include "ir/rewrite.h"
#include "ir/term.h"

namespace kermes::ir {

Op make_grid(Builder& b, Values operands, RegionPtr body, int64_t items) {
  // A table is uploaded with the program. An Iota would take a launch.
  std::vector<int32_t> numbers(items);
  std::iota(numbers.begin(), numbers.end(), 0);
  auto bytes = std::make_shared<const std::string>(reinterpret_cast<const char*>(numbers.data()),
                                                   items * sizeof(int32_t));
  operands.push_back(b.literal({ElementType::I32, {items}}, std::move(bytes)));
  return {Opcode::Resident, std::move(operands), types_of(body->results), {}, {body}};
}

bool is_grid(const Op& op) {
  if (op.opcode != Opcode::Resident || op.operands.empty() || op.types.empty()) return false;
  const Region& body = *op.regions[0];
  return op.types == types_of(body.results) && !body.parameters.empty() &&
         op.operands.back().rank() == body.parameters.back().rank() + 1;
}

bool takes_its_operands(const Op& grid) {
  std::vector<Type> parameters = types_of(grid.regions[0]->parameters),
                    given = types_of(grid.operands);
  size_t kept = targets_of_grid(grid);
  if (kept > grid.types.size() || kept >= given.size()) return false;
  given.insert(given.begin() + kept, grid.types.begin() + kept, grid.types.end());
  given.back().dims.erase(given.back().dims.begin());
  return given == parameters && given.back() == Type{ElementType::I32} &&
         std::equal(grid.types.begin(), grid.types.end(), given.begin());
}

size_t targets_of_grid(const Op& grid) {
  return grid.types.size() + grid.operands.size() - grid.regions[0]->parameters.size();
}

bool accumulates(const Op& op) {
  if (op.opcode != Opcode::Scatter) return false;
  const Region& combiner = *op.regions[0];
  return combiner.results !=
         Values(combiner.parameters.begin() + op.types.size(), combiner.parameters.end());
}

Values grid_as_loop(Builder& b, const Op& grid) {
  int64_t items = grid.operands.back().dims()[0];
  Values state(grid.operands.begin(), grid.operands.end() - 1);
  for (size_t i = targets_of_grid(grid); i < grid.types.size(); ++i) {
    state.insert(state.begin() + i, b.constant({grid.types[i].element}, grid.types[i].dims));
  }
  state.insert(state.begin(), b.constant({ElementType::I32}));

  Builder condition, body;
  Term count(condition, condition.parameters(types_of(state))[0]);
  Values inner = body.parameters(types_of(state));
  Values results = inline_region(body, *grid.regions[0],
                                 joined(Values(inner.begin() + 1, inner.end()), {inner[0]}));
  state = b.while_loop(state, condition.finish({count < items}),
                       body.finish(joined({Term(body, inner[0]) + 1}, results)), items);
  return {state.begin() + 1, state.end()};
}

}  // namespace kermes::ir
