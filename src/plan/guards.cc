#include "plan/guards.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "ir/term.h"

namespace kermes::plan {

using namespace ir;

namespace {

// What steps cost even if they do nothing: each is a packet, and starts all its workgroups.
struct Waste {
  double commands = 0, elements = 0;

  bool is_within(Waste most) const {
    return commands <= most.commands && elements <= most.elements;
  }
};

// Beyond these, a branch that is not taken costs about as much as a wait on the host,
constexpr Waste kMostInBranches{16, 1 << 24};
// and a trip takes so long that one wait hardly shows.
constexpr Waste kMostInTrip{128, 1 << 27};

using Guard = std::optional<BufferId>;

class Guarder {
 public:
  explicit Guarder(Draft& draft) : draft_(draft) {}

  // With a guard, all the steps must have a known Waste.
  void add(const Steps& steps, Guard guard, Steps& out) {
    for (const Step& step : steps) {
      if (const auto* loop = std::get_if<While>(&step.action)) {
        add(*loop, guard, out);
      } else if (const auto* choice = std::get_if<Case>(&step.action)) {
        add(*choice, guard, out);
      } else if (const auto* launch = std::get_if<Launch>(&step.action)) {
        add_launch(draft_.plan.fusions[launch->fusion], launch->arguments, guard, out);
      } else if (const auto* copy = std::get_if<Copy>(&step.action); copy && guard) {
        add_launch(copy_fusion(draft_.plan.buffers[copy->to].bytes), {copy->from, copy->to}, guard,
                   out);
      } else {
        out.push_back(step);
      }
    }
  }

 private:
  // The condition needs no guard: after a trip that did nothing, it finds the same again.
  void add(const While& loop, Guard guard, Steps& out) {
    While added{.trip_count = loop.trip_count, .predicate = loop.predicate};
    Waste waste;
    if (!loop.trip_count && !loop.body.empty() && measure(loop.condition, 1, waste) &&
        measure(loop.body, 1, waste) && waste.is_within(kMostInTrip)) {
      add(loop.condition, std::nullopt, out);
      add(loop.body, loop.predicate, added.body);
      add(loop.condition, std::nullopt, added.body);
    } else {
      add(loop.condition, guard, added.condition);
      add(loop.body, guard, added.body);
    }
    out.push_back({std::move(added)});
  }

  void add(const Case& choice, Guard guard, Steps& out) {
    if (Waste waste; !measure(choice, 1, waste)) {
      Case added{choice.index};
      for (const Steps& branch : choice.branches) add(branch, guard, added.branches.emplace_back());
      out.push_back({std::move(added)});
      return;
    }
    std::vector<BufferId> guards = choose(choice, guard, out);
    for (size_t next = 0; const Steps& branch : choice.branches) {
      if (!branch.empty()) add(branch, guards[next++], out);
    }
  }

  // A guard for each branch that has steps.
  std::vector<BufferId> choose(const Case& choice, Guard outer, Steps& out) {
    Builder b;
    // As an unsigned number, a negative index is too large.
    Term index = Term(b, b.parameter({ElementType::I32})).bitcast(ElementType::U32);
    Term taken = min(index, choice.branches.size() - 1);
    std::vector<BufferId> inputs{choice.index}, guards;
    Value is_reached = outer ? b.parameter({ElementType::Bool}) : Value{};
    if (outer) inputs.push_back(*outer);
    Values results;
    for (size_t i = 0; i < choice.branches.size(); ++i) {
      if (choice.branches[i].empty()) continue;
      results.push_back(outer ? (taken == i) & Term(b, is_reached) : taken == i);
      guards.push_back(add_buffer(draft_, {ElementType::Bool}, {Buffer::Kind::Temporary}));
    }
    if (guards.empty()) return guards;
    add_launch(
        {.body = b.finish(results), .reused = std::vector<std::optional<int>>(guards.size())},
        joined(inputs, guards), std::nullopt, out);
    return guards;
  }

  static Fusion copy_fusion(int64_t bytes) {
    ElementType word = bytes % 4 == 0 ? ElementType::U32 : ElementType::U8;
    Builder b;
    Value all = b.parameter({word, {bytes / byte_size(word)}});
    return {.body = b.finish({all}), .reused = {std::nullopt}};
  }

  // A draft has a fusion for each launch.
  void add_launch(Fusion fusion, std::vector<BufferId> arguments, Guard guard, Steps& out) {
    if (guard) {
      const Region& body = *fusion.body;
      arguments.insert(arguments.begin() + std::ssize(body.parameters), *guard);
      Builder b;
      Values parameters = b.parameters(types_of(body.parameters)), all;
      b.parameter({ElementType::Bool});
      for (const auto& op : body.ops) all.push_back(op->result());
      fusion.body = b.finish(inline_region(b, body, parameters, keep, all));
    }
    out.push_back({Launch{static_cast<int>(draft_.plan.fusions.size()), std::move(arguments)}});
    draft_.plan.fusions.push_back(std::move(fusion));
  }

  // Adds to `waste`. False if the steps wait for the host, or hold a Case that is better left so.
  bool measure(const Steps& steps, double times, Waste& waste) const {
    auto add_command = [&](int64_t elements) {
      waste.commands += times;
      waste.elements += times * static_cast<double>(elements);
      return true;
    };
    return std::ranges::all_of(steps, [&](const Step& step) {
      if (const auto* launch = std::get_if<Launch>(&step.action))
        return add_command(elements_of(draft_.plan.fusions[launch->fusion]));
      if (const auto* copy = std::get_if<Copy>(&step.action))
        return add_command(draft_.plan.buffers[copy->to].flat_type().size());
      if (const auto* choice = std::get_if<Case>(&step.action))
        return measure(*choice, times, waste);
      const auto* loop = std::get_if<While>(&step.action);
      return loop && loop->trip_count &&
             measure(loop->body, times * static_cast<double>(*loop->trip_count), waste);
    });
  }

  bool measure(const Case& choice, double times, Waste& waste) const {
    Waste own;
    for (const Steps& branch : choice.branches) {
      if (!measure(branch, 1, own)) return false;
    }
    waste.commands += times * (own.commands + 1);
    waste.elements += times * own.elements;
    return own.is_within(kMostInBranches);
  }

  // What its grid is in proportion to, roughly.
  static int64_t elements_of(const Fusion& fusion) {
    int64_t elements = 0;
    for (const auto& op : fusion.body->ops) {
      if (op->opcode == Opcode::Parameter || op->opcode == Opcode::Reshape) continue;
      if (targets_of(*op) == 0) elements = std::max(elements, op->type().size());
      if (targets_of(*op) > 0 || op->opcode == Opcode::Reduce) {
        const Type& input = op->operands[op->opcode == Opcode::Reduce ? 0 : 1].type();
        elements = std::max(elements, input.size());
      }
    }
    return elements;
  }

  Draft& draft_;
};

}  // namespace

void add_guards(Draft& draft) {
  Steps steps;
  Guarder(draft).add(draft.plan.steps, std::nullopt, steps);
  draft.plan.steps = std::move(steps);
}

std::optional<size_t> guard_of(const Fusion& fusion) {
  const Region& body = *fusion.body;
  if (body.parameters.empty()) return std::nullopt;
  Value last = body.parameters.back();
  auto holds_it = [&](const Values& values) { return std::ranges::count(values, last) > 0; };
  bool is_read = holds_it(body.results) ||
                 std::ranges::any_of(body.ops, [&](auto& op) { return holds_it(op->operands); });
  if (is_read || last.type() != Type{ElementType::Bool}) return std::nullopt;
  return body.parameters.size() - 1;
}

int64_t count_commands(std::span<const Step> steps) {
  int64_t count = 0;
  for (const Step& step : steps) {
    const auto* loop = std::get_if<While>(&step.action);
    count += loop ? loop->trip_count.value_or(1) * count_commands(loop->body) : 1;
  }
  return count;
}

}  // namespace kermes::plan
