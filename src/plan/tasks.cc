#include "plan/tasks.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "ir/builder.h"
#include "plan/bundles.h"

namespace kermes::plan {

using namespace ir;

namespace {

// Depth first from the roots, so that equal work is written alike, and shares a kernel, wherever
// the program has put what it has in common with other work.
std::vector<const Op*> in_canonical_order(const Group& group) {
  std::vector<const Op*> order;
  std::unordered_set<const Op*> seen;
  std::function<void(const Op*)> visit = [&](const Op* op) {
    if (!group.ops.contains(op->id) || !seen.insert(op).second) return;
    for (size_t i = targets_of(*op); i < op->operands.size(); ++i) visit(op->operands[i].op);
    order.push_back(op);
  };
  std::ranges::for_each(group.roots, visit);
  return order;
}

// Copies the group's ops into a region of their own.
Task fusion_task(const Group& group, const std::unordered_set<Value>& in_memory) {
  const Op& first = *group.roots[0];
  Task task{.fusion = {.anchor = *group.anchor,
                       .row_length = group.anchor == Anchor::RowReduction ? group.row_length : 0,
                       .location = first.location}};
  Builder b;
  std::vector<const Op*> roots = group.roots;
  std::ranges::stable_partition(roots, [](const Op* root) { return targets_of(*root) > 0; });
  std::unordered_map<const Op*, Values> targets;
  std::unordered_map<Value, Value> copies;
  // Targets have parameters of their own, so that the array may also be read as it was.
  for (const Op* root : roots) {
    for (size_t i = 0; i < targets_of(*root); ++i) {
      task.inputs.push_back(storage_of(root->operands[i]));
      targets[root].push_back(b.parameter(root->types[i]));
      task.overwritable.push_back(false);
    }
  }
  size_t target_count = task.inputs.size();
  for (const Op* op : in_canonical_order(group)) {
    Op copy = *op;
    for (size_t i = 0; i < copy.operands.size(); ++i) {
      Value& operand = copy.operands[i];
      if (i < targets_of(*op)) {
        operand = targets.at(op)[i];
        continue;
      }
      auto [at, is_input] = copies.try_emplace(operand);
      if (is_input) {
        at->second = b.parameter(operand.type());
        task.inputs.push_back(operand);
        task.overwritable.push_back(
            group.anchor != Anchor::RowReduction &&
            std::ranges::find(group.reads, operand, &Cone::Read::root)->repeat == 1);
      }
      operand = at->second;
    }
    for (Value result : b.add(std::move(copy)).results()) copies[op->result(result.index)] = result;
  }
  Values results;
  for (const Op* root : roots) {
    for (Value value : root->results()) {
      if (targets_of(*root) == 0 && !in_memory.contains(value)) continue;
      task.outputs.push_back(value);
      results.push_back(copies.at(value));
    }
  }
  task.fusion.body = b.finish(results);
  task.fusion.reused.resize(results.size());
  for (size_t i = 0; i < target_count; ++i) task.fusion.reused[i] = i;
  return task;
}

Task control_task(const Op& op, const Options& options) {
  Task task{.control = &op, .outputs = op.results()};
  for (Value operand : op.operands) task.inputs.push_back(storage_of(operand));
  if (op.opcode != Opcode::Resident && op.opcode != Opcode::Lapack) return task;
  task.control = nullptr;
  task.overwritable.resize(task.inputs.size());
  Builder b;
  Op inner{op.opcode, b.parameters(types_of(op.operands)), op.types, op.attribute, op.regions};
  task.fusion = {.anchor = traits(op.opcode).anchor,
                 .body = b.finish(b.add(std::move(inner)).results()),
                 .reused = std::vector<std::optional<int>>(op.types.size()),
                 .location = op.location};
  if (op.opcode == Opcode::Lapack) return task;
  for (size_t i = 0; i < targets_of(op); ++i) task.fusion.reused[i] = i;
  if (options.stays_in_registers && options.stays_in_registers(op)) return task;
  task.resident = std::make_shared<const ResidentPlan>(op);
  task.workspaces = task.resident->workspaces();
  return task;
}

}  // namespace

std::vector<Task> make_tasks(const Unbarred& program, const Overwrites& overwrites,
                             const Options& options) {
  const Region& region = *program.region;
  std::vector<Group> groups = ordered(make_groups(program, options), region, overwrites);
  if (options.bundle_small_loops) groups = bundled(std::move(groups), region);
  std::unordered_set<Value> in_memory;
  for (Value result : region.results) in_memory.insert(storage_of(result));
  for (const Group& group : groups) {
    for (const Cone::Read& read : group.reads) in_memory.insert(read.root);
  }
  std::vector<Task> tasks;
  for (const Group& group : groups) {
    tasks.push_back(group.anchor ? fusion_task(group, in_memory)
                                 : control_task(*group.roots[0], options));
  }
  return tasks;
}

}  // namespace kermes::plan
