#include "passes/keep_loops_resident.h"

#include <algorithm>

#include "ir/grid.h"
#include "ir/resident.h"
#include "ir/rewrite.h"
#include "ir/term.h"
#include "ir/uses.h"
#include "passes/in_place.h"

namespace kermes::passes {

using namespace ir;

namespace {

// They become one kernel, which one thread compiles.
constexpr int64_t kMaxHostOps = 2000, kMaxCardOps = 6000;
constexpr size_t kMaxArrays = 400;  // NVIDIA's kernels take 4 KiB of arguments.
// Of shared memory, beside what the plan's buffers take.
constexpr int64_t kMaxPartialBytes = 24 << 10;
// One workgroup would take longer to copy a larger array than a wait on the host does.
constexpr int64_t kMaxCopied = 4 * kResidentElements;
// A kernel pauses only between the trips of loops that have no count, so inner ones that keep
// theirs must be short beside a launch.
constexpr int64_t kMaxInnerSteps = kStepsPerLaunch / 64;

bool is_one_item(const Op& op) {
  return op.opcode == Opcode::Resident && items_of(op) == 1 && !is_grid(op);
}

// A small factorisation is a Resident already, and becomes a part of the larger one.
Values inline_item(Builder& b, Op op) {
  if (!is_one_item(op)) return keep(b, std::move(op));
  const Region& body = *op.regions[0];
  for (size_t i = 0; Value& x : op.operands) x = b.reshape(x, body.parameters[i++].dims());
  Values results = inline_region(b, body, op.operands);
  for (size_t i = 0; Value& x : results) x = b.reshape(x, op.types[i++].dims);
  return results;
}

bool fits_in_a_kernel(const Op& op) {
  auto is_empty = [](const Type& type) { return type.size() == 0; };
  if (std::ranges::any_of(joined(op.types, types_of(op.operands)), is_empty)) return false;
  bool is_known = may_be_resident(op.opcode) || op.opcode == Opcode::BitonicSort ||
                  op.opcode == Opcode::Send || op.opcode == Opcode::Recv;
  return is_known && elements_touched(op) <= kResidentElements;
}

// At most what the waves of a workgroup leave for each other in shared memory.
int64_t partial_bytes(const Op& op) {
  constexpr int64_t kWave = 32, kTermsPerThread = 8, kMostPartials = 256;
  int64_t bytes = 0;
  if (op.opcode == Opcode::BitonicSort) {
    for (const Type& type : op.types) bytes += 2 * type.bytes();  // A tile is a power of two.
  }
  bool combines =
      op.opcode == Opcode::Reduce || op.opcode == Opcode::Dot || op.opcode == Opcode::Scan;
  if (!combines || elements_touched(op) <= kWave) return bytes;
  int64_t partials = std::min(
      {elements_touched(op) / kTermsPerThread, kMostPartials, kTermsPerThread * op.type().size()});
  for (const Type& type : op.types) bytes += partials * std::max(byte_size(type.element), 4);
  return bytes;
}

struct Survey {
  // Whether all within an op's regions is small.
  bool admits(const Op& outer) {
    for (const RegionPtr& region : outer.regions) {
      for (const auto& op : region->ops) {
        if (op->opcode != Opcode::Parameter) --ops_left;
        partials += partial_bytes(*op);
        if (!fits_in_a_kernel(*op) || ops_left < 0 || partials > kMaxPartialBytes) return false;
        if (op->opcode == Opcode::Literal) add_literal(*op);
        if (kind(op->opcode) == OpKind::Control && !admits(*op)) return false;
      }
    }
    return true;
  }

  void add_literal(const Op& op) {
    auto is_same = [&](const Op* other) {
      return other->attribute == op.attribute && other->types == op.types;
    };
    if (std::ranges::none_of(literals, is_same)) literals.push_back(&op);
  }

  int64_t ops_left;
  int64_t partials = 0;
  std::vector<const Op*> literals;  // A kernel holds no data, so they must become operands.
};

// The steps that an op takes, or more than a launch's if it may have to pause.
int64_t steps_taken(const Op& op) {
  constexpr int64_t kTooMany = kStepsPerLaunch + 1;
  if (traits(op.opcode).has_effects) return kTooMany;
  int64_t steps = steps_of(elements_touched(op));
  if (kind(op.opcode) != OpKind::Control) return steps;
  for (const RegionPtr& region : op.regions) {
    for (const auto& inner : region->ops) steps += steps_taken(*inner);
  }
  int64_t trips = op.opcode == Opcode::While ? op.get<Trips>().count.value_or(kTooMany) : 1;
  return std::min(std::clamp<int64_t>(steps, 1, kTooMany) * std::min(trips, kTooMany), kTooMany);
}

// A counted loop of more than `most_steps` carries its count, which then outlasts a pause.
Values pausable(Builder& b, Op op, int64_t most_steps) {
  if (op.opcode != Opcode::While || !op.get<Trips>().count || steps_taken(op) <= most_steps)
    return keep(b, std::move(op));
  Values state = joined({b.constant(Scalar::of_integer(ElementType::I64, *op.get<Trips>().count))},
                        op.operands);
  Builder test, body;
  Term left(test, test.parameters(types_of(state))[0]);
  Values parameters = body.parameters(types_of(state));
  Values next = inline_region(body, *op.regions[1], {parameters.begin() + 1, parameters.end()});
  Value one_less = Term(body, parameters[0]) - 1;
  state = b.while_loop(state, test.finish({left > 0}), body.finish(joined({one_less}, next)));
  return {state.begin() + 1, state.end()};
}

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

// The large carries come first, so that they are overwritten in place.
Values in_one_kernel(Builder& b, Op loop) {
  Dims order = sequence(0, std::ssize(loop.operands));
  auto is_target = [&](int64_t i) {
    return i < std::ssize(loop.types) && loop.types[i].size() > kResidentElements;
  };
  std::ranges::stable_partition(order, is_target);
  Dims carried(order.begin(), order.begin() + std::ssize(loop.types));

  Builder inner;
  inner.location = b.location;
  Values operands;
  for (int64_t i : order) {
    Value& x = loop.operands[i];
    if (x.is(Opcode::Constant) && !is_target(i) && !operands.empty()) {
      x = inner.constant(x.op->get<Scalar>(), x.dims());
    } else {
      x = inner.parameter(operands.emplace_back(x).type());
    }
  }
  RegionPtr body = inner.finish(pick(pausable(inner, std::move(loop), kStepsPerLaunch), carried));
  Values results = keep(b, {Opcode::Resident, operands, types_of(body->results), {}, {body}});
  return pick(results, inverse(carried));
}

std::optional<Values> resident(Builder& b, Op loop, int64_t most_ops) {
  if (loop.types.empty() || !fits_in_a_kernel(loop)) return std::nullopt;
  for (RegionPtr& region : loop.regions) {
    if (any_op(*region, is_one_item)) region = rewrite_nested(*region, inline_item);
  }
  Survey survey{most_ops};
  if (!survey.admits(loop) || !changes_in_place(loop, kMaxCopied) ||
      loop.operands.size() + survey.literals.size() + loop.types.size() > kMaxArrays) {
    return std::nullopt;
  }

  Values literals;
  for (const Op* literal : survey.literals) literals.push_back(b.add(*literal).result());
  loop = with_literals_passed(loop, survey.literals, literals);
  if (steps_taken(loop) > kStepsPerLaunch) {
    for (RegionPtr& region : loop.regions) {
      region = rewrite_nested(*region, [](Builder& inner, Op op) {
        return pausable(inner, std::move(op), kMaxInnerSteps);
      });
    }
  }
  return in_one_kernel(b, std::move(loop));
}

}  // namespace

// From the outside in, so that a nest of small loops is one kernel.
RegionPtr keep_loops_resident(const Region& region, bool is_card) {
  return rewrite(region, [=](Builder& b, Op op) {
    if (op.opcode == Opcode::While) {
      if (std::optional<Values> results = resident(b, op, is_card ? kMaxCardOps : kMaxHostOps))
        return *results;
    }
    if (op.opcode == Opcode::While || op.opcode == Opcode::Case) {
      for (RegionPtr& inner : op.regions) inner = keep_loops_resident(*inner, is_card);
    }
    return keep(b, std::move(op));
  });
}

}  // namespace kermes::passes
