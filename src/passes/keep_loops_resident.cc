#include "passes/keep_loops_resident.h"

#include <algorithm>

#include "ir/dot.h"
#include "ir/rewrite.h"
#include "ir/term.h"
#include "support/arithmetic.h"

namespace kermes::passes {

using namespace ir;

namespace {

// One workgroup gets through this many elements in less than a launch's time.
constexpr int64_t kMaxElements = 4096;
constexpr int64_t kElementsPerStep = 256;
constexpr int64_t kMaxOps = 2000;  // They become one function, which one thread compiles.
// Some tens of milliseconds on a card, at the most.
constexpr int64_t kStepsPerLaunch = 1 << 20;
// A launch copies what the loop carries, so it makes at least one trip for so many elements.
constexpr int64_t kCarriedPerTrip = 16;

// How many elements an op touches each time that it runs.
int64_t elements_of(const Op& op) {
  switch (op.opcode) {
    case Opcode::Parameter:
    case Opcode::Literal:
    case Opcode::Reshape:
    case Opcode::While:
      return 0;
    case Opcode::Update:
      return op.operands[1].type().size();
    case Opcode::Scatter:
      return op.operands.back().type().size();
    case Opcode::Reduce:
    case Opcode::Scan:
      return op.operands[0].type().size();
    case Opcode::Dot:
      return product(DotLabels(op).sizes);
    default:
      return std::ranges::max(op.types, {}, &Type::size).size();
  }
}

bool fits_in_a_kernel(const Op& op) {
  auto is_empty = [](const Type& type) { return type.size() == 0; };
  if (op.types.empty() || std::ranges::any_of(op.types, is_empty)) return false;
  return may_be_resident(op.opcode) && elements_of(op) <= kMaxElements;
}

struct Survey {
  // The steps that one run of an op's regions takes, if all in them is small and bounded.
  std::optional<int64_t> steps_within(const Op& outer) {
    int64_t steps = 0;
    for (const RegionPtr& region : outer.regions) {
      for (const auto& op : region->ops) {
        if (!fits_in_a_kernel(*op) || ++ops > kMaxOps) return std::nullopt;
        if (op->opcode == Opcode::Literal) literals.push_back(op.get());
        steps += ceil_div(elements_of(*op), kElementsPerStep);
        if (kind(op->opcode) != OpKind::Control) continue;
        std::optional<int64_t> trips = op->opcode == Opcode::While ? op->get<Trips>().count : 1;
        std::optional<int64_t> inner = steps_within(*op);
        if (!inner || !trips) return std::nullopt;
        steps += *inner * std::min(*trips, kStepsPerLaunch);
        if (steps > kStepsPerLaunch) return std::nullopt;
      }
    }
    return steps;
  }

  int64_t ops = 0;
  std::vector<const Op*> literals;  // A kernel holds no data, so they must become operands.
};

// A While or a Case whose regions take `literals` as further parameters, and hold none.
Op with_literals_passed(Op op, const std::vector<const Op*>& literals, const Values& values) {
  for (RegionPtr& region : op.regions) {
    Builder b;
    Values arguments = b.parameters(types_of(region->parameters));
    Values passed = b.parameters(types_of(values));
    region = b.finish(inline_region(b, *region, arguments, [&](Builder&, Op inner) -> Values {
      if (kind(inner.opcode) == OpKind::Control) {
        return keep(b, with_literals_passed(std::move(inner), literals, passed));
      }
      if (inner.opcode != Opcode::Literal) return keep(b, std::move(inner));
      auto is_same = [&](const Op* literal) {
        return literal->attribute == inner.attribute && literal->types == inner.types;
      };
      return {passed[std::ranges::find_if(literals, is_same) - literals.begin()]};
    }));
  }
  op.operands = joined(op.operands, values);
  return op;
}

// Runs `write` on the operands inside a Resident of one item.
Values in_one_kernel(Builder& b, const Values& operands,
                     const std::function<Values(Builder&, Values)>& write) {
  Builder inner;
  inner.location = b.location;
  Values stacked, arguments;
  for (Value x : operands) {
    if (x.is(Opcode::Constant) && !stacked.empty()) {
      arguments.push_back(inner.constant(x.op->get<Scalar>(), x.dims()));
    } else {
      stacked.push_back(b.reshape(x, joined({1}, x.dims())));
      arguments.push_back(inner.parameter(x.type()));
    }
  }
  Values results = b.resident(stacked, inner.finish(write(inner, arguments)));
  for (Value& x : results) x = b.reshape(x, {x.dims().begin() + 1, x.dims().end()});
  return results;
}

// At most `limit` trips of a loop.
Values some_trips(Builder& b, const Op& loop, const Values& operands, int64_t limit) {
  Values state = joined({b.constant({ElementType::I64})}, operands);
  auto with_counter = [&](const Region& region, const std::function<Values(Term, Values)>& finish) {
    Builder inner;
    Values parameters = inner.parameters(types_of(state));
    Values results = inline_region(inner, region, {parameters.begin() + 1, parameters.end()});
    return inner.finish(finish({inner, parameters[0]}, results));
  };
  RegionPtr condition = with_counter(*loop.regions[0], [&](Term count, const Values& results) {
    return Values{Term(count.builder(), results[0]) & (count < limit)};
  });
  RegionPtr body = with_counter(*loop.regions[1], [](Term count, const Values& results) {
    return joined({count + 1}, results);
  });
  state = b.while_loop(state, condition, body);
  return {state.begin() + 1, state.end()};
}

std::optional<Values> resident(Builder& b, const Op& op) {
  Survey survey;
  std::optional<int64_t> steps = survey.steps_within(op);
  if (!steps || op.types.empty()) return std::nullopt;
  std::optional<int64_t> trips = op.get<Trips>().count;
  int64_t carried = 0;
  for (const Type& type : op.types) carried += type.size();
  // With too few trips, copying a large array would cost one workgroup more than they save.
  if (ceil_div(carried, kMaxElements) > (trips ? *trips : kCarriedPerTrip)) return std::nullopt;

  Values literals;
  for (const Op* literal : survey.literals) literals.push_back(b.add(*literal).result());
  Op loop = with_literals_passed(op, survey.literals, literals);
  int64_t limit = std::max(kStepsPerLaunch / (*steps + 1), carried / kCarriedPerTrip) + 1;
  if (trips && *trips <= limit) {
    return in_one_kernel(b, loop.operands, [&](Builder& inner, Values operands) {
      return inner.while_loop(std::move(operands), loop.regions[0], loop.regions[1], trips);
    });
  }
  Builder outer;
  outer.location = b.location;
  RegionPtr body = outer.finish(in_one_kernel(
      outer, outer.parameters(types_of(loop.operands)),
      [&](Builder& inner, const Values& state) { return some_trips(inner, loop, state, limit); }));
  return b.while_loop(loop.operands, loop.regions[0], body,
                      trips ? std::optional((*trips - 1) / limit + 1) : std::nullopt);
}

}  // namespace

// From the outside in, so that a nest of small loops is one kernel.
RegionPtr keep_loops_resident(const Region& region) {
  return rewrite(region, [](Builder& b, Op op) {
    if (op.opcode == Opcode::While) {
      if (std::optional<Values> results = resident(b, op)) return *results;
    }
    if (op.opcode == Opcode::While || op.opcode == Opcode::Case) {
      for (RegionPtr& inner : op.regions) inner = keep_loops_resident(*inner);
    }
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
