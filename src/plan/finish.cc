#include "plan/finish.h"

#include <algorithm>
#include <unordered_map>

#include "ir/printer.h"
#include "plan/arena.h"
#include "support/text.h"

namespace kermes::plan {
namespace {

class Finisher {
 public:
  explicit Finisher(Draft draft) : draft_(std::move(draft)) {}

  Plan run() {
    plan_.steps = std::move(draft_.plan.steps);
    plan_.results = draft_.plan.results;
    for (BufferId id = 0; id < std::ssize(draft_.plan.buffers); ++id) {
      if (draft_.plan.buffers[id].kind == Buffer::Kind::Argument) renumber(id);
    }
    for (BufferId& result : plan_.results) result = renumber(result);
    for (Step& step : plan_.steps) std::visit(*this, step.action);
    place_temporaries(plan_);
    return std::move(plan_);
  }

  void operator()(Launch& launch) {
    Fusion& fusion = draft_.plan.fusions[launch.fusion];
    // An output that overwrites an input is not an argument of its own.
    size_t inputs = fusion.body->parameters.size();
    for (size_t output = fusion.reused.size(); output-- > 0;) {
      if (fusion.reused[output]) launch.arguments.erase(launch.arguments.begin() + inputs + output);
    }
    for (BufferId& argument : launch.arguments) argument = renumber(argument);
    auto [at, is_new] = fusions_.try_emplace(signature(fusion), std::ssize(plan_.fusions));
    launch.fusion = at->second;
    if (!is_new) return;
    fusion.name = cat(to_string(fusion.anchor), '_', launch.fusion);
    plan_.fusions.push_back(std::move(fusion));
  }

  void operator()(Copy& copy) { copy = {renumber(copy.from), renumber(copy.to)}; }

  void operator()(HostTransfer& transfer) { transfer.buffer = renumber(transfer.buffer); }

  void operator()(Exchange& exchange) {
    exchange.from = renumber(exchange.from);
    exchange.to = renumber(exchange.to);
  }

  void operator()(While& loop) {
    if (!loop.trip_count) loop.predicate = renumber(loop.predicate);
    for (Step& step : loop.condition) std::visit(*this, step.action);
    for (Step& step : loop.body) std::visit(*this, step.action);
  }

  void operator()(Case& choice) {
    choice.index = renumber(choice.index);
    for (Steps& branch : choice.branches) {
      for (Step& step : branch) std::visit(*this, step.action);
    }
  }

 private:
  BufferId renumber(BufferId id) {
    while (draft_.merged_into[id] != id) id = draft_.merged_into[id];
    auto [at, is_new] = buffers_.try_emplace(id, std::ssize(plan_.buffers));
    if (is_new) plan_.buffers.push_back(draft_.plan.buffers[id]);
    return at->second;
  }

  Draft draft_;
  Plan plan_;
  std::unordered_map<BufferId, BufferId> buffers_;
  std::unordered_map<std::string, int> fusions_;
};

}  // namespace

std::string signature(const Fusion& fusion) {
  std::string text = to_string(fusion.anchor);
  if (fusion.anchor == Anchor::RowReduction) text += cat(" of ", fusion.row_length);
  for (size_t i = 0; i < fusion.reused.size(); ++i) {
    if (fusion.reused[i]) text += cat(", result ", i, " over parameter ", *fusion.reused[i]);
  }
  return cat(text, ' ', *fusion.body);
}

BufferId add_buffer(Draft& draft, const ir::Type& type, Buffer buffer) {
  buffer.bytes = type.bytes();
  buffer.element = type.element;
  draft.plan.buffers.push_back(std::move(buffer));
  draft.merged_into.push_back(std::ssize(draft.merged_into));
  return draft.merged_into.back();
}

Plan finish(Draft draft) { return Finisher(std::move(draft)).run(); }

}  // namespace kermes::plan
