// Buffer assignment. Loop carries, donated arguments and the targets of updates are written in
// place wherever the old value is no longer needed; a Copy is the fallback.

#include "plan/plan.h"

#include <algorithm>
#include <climits>
#include <unordered_map>

#include "ir/uses.h"
#include "plan/finish.h"
#include "plan/guards.h"
#include "plan/overlap.h"
#include "plan/roots.h"
#include "plan/tasks.h"

namespace kermes::plan {

using namespace ir;

namespace {

using BufferIds = std::vector<BufferId>;

Bytes bytes_of(const Op& op) {
  if (op.opcode == Opcode::Literal) return op.get<Bytes>();
  const char* element = reinterpret_cast<const char*>(&op.get<Scalar>().bits);
  std::string data;
  for (int64_t i = 0; i < op.type().size(); ++i) data.append(element, byte_size(op.type().element));
  return std::make_shared<const std::string>(std::move(data));
}

// The array that `x` is, or is made of in place.
Value origin_of(Value x) {
  while (true) {
    x = storage_of(x);
    if (x.is(Opcode::While) || x.is(Opcode::Barrier) || targets_of(*x.op) > size_t(x.index)) {
      x = x.operand(x.index);
    } else if (Value inner = x.is(Opcode::Case) ? origin_of(x.op->regions[0]->results[x.index]) : x;
               inner != x && inner.is(Opcode::Parameter)) {
      x = x.operand(1 + static_cast<int>(inner.op->get<Position>().index));
    } else {
      return x;
    }
  }
}

// Plans one region, whose results are to end up in `destinations`. It may overwrite those, and no
// other buffer that it is given. Time is counted in tasks.
class RegionPlanner {
 public:
  RegionPlanner(Draft& draft, const Region& region, const BufferIds& parameters,
                BufferIds destinations)
      : draft_(draft),
        program_(region, draft.options.offloads),
        region_(*program_.region),
        destinations_(std::move(destinations)) {
    for (size_t i = 0; i < parameters.size(); ++i) buffers_[region_.parameters[i]] = parameters[i];
    Overwrites overwrites;
    std::unordered_map<BufferId, Value> holders;
    for (size_t i = 0; i < parameters.size(); ++i)
      holders.try_emplace(parameters[i], region_.parameters[i]);
    for (size_t i = 0; i < destinations_.size(); ++i) {
      if (auto holder = holders.find(destinations_[i]); holder != holders.end())
        overwrites.emplace_back(region_.results[i], holder->second);
    }
    tasks_ = make_tasks(program_, overwrites, draft.options);
    for (BufferId destination : destinations_) owned_[destination] = {};
    for (int time = 0; time < std::ssize(tasks_); ++time) {
      for (Value input : tasks_[time].inputs) last_use_[input] = time;
    }
    for (Value result : region_.results) last_use_[storage_of(result)] = INT_MAX;
  }

  Steps run() {
    for (now_ = 0; now_ < std::ssize(tasks_); ++now_) {
      const Task& task = tasks_[now_];
      if (!task.control) {
        launch(task);
      } else if (task.control->opcode == Opcode::While) {
        loop(task);
      } else if (task.control->opcode == Opcode::Case) {
        branch(task);
      } else if (task.control->opcode == Opcode::Exchange) {
        steps_.push_back({Exchange{task.control->get<RoutingPtr>(), read(task.inputs[0]),
                                   bind_outputs(task)[0]}});
      } else {
        transfer(task);
      }
    }
    deliver_results();
    return std::move(steps_);
  }

 private:
  struct Life {
    int born = -1;  // -1 for a destination.
    int last_used = -1;
    std::optional<int> fusion, output;  // Who first wrote it, if that was a kernel.
  };

  BufferId read(Value value) {
    auto [at, is_new] = buffers_.try_emplace(value);
    if (is_new) {
      at->second = add_buffer(draft_, value.type(),
                              {.kind = Buffer::Kind::Constant, .data = bytes_of(*value.op)});
    }
    if (auto life = owned_.find(at->second); life != owned_.end()) life->second.last_used = now_;
    return at->second;
  }

  BufferId fresh(const Type& type) {
    BufferId buffer = add_buffer(draft_, type, {Buffer::Kind::Temporary});
    owned_[buffer] = {now_, now_};
    return buffer;
  }

  void copy(BufferId from, BufferId to) {
    if (draft_.plan.buffers[from].bytes > 0) steps_.push_back({Copy{from, to}});
  }

  bool may_overwrite(const Task& task, Value value) {
    return last_use_[value] == now_ && std::ranges::count(task.inputs, value) == 1 &&
           owned_.contains(read(value));
  }

  // A buffer that holds `value`, and that the task may overwrite.
  BufferId take(const Task& task, Value value) {
    BufferId buffer = read(value);
    if (may_overwrite(task, value)) return buffer;
    BufferId duplicate = fresh(value.type());
    copy(buffer, duplicate);
    return duplicate;
  }

  // The buffers of the task's inputs. The first `overwritten` become those of its outputs.
  BufferIds bind_inputs(const Task& task, size_t overwritten) {
    BufferIds buffers;
    for (size_t i = 0; i < task.inputs.size(); ++i) {
      buffers.push_back(i < overwritten ? take(task, task.inputs[i]) : read(task.inputs[i]));
      if (i < overwritten) buffers_[task.outputs[i]] = buffers.back();
    }
    return buffers;
  }

  BufferIds bind_outputs(const Task& task) {
    BufferIds buffers;
    for (Value output : task.outputs) buffers.push_back(buffers_[output] = fresh(output.type()));
    return buffers;
  }

  void launch(const Task& task) {
    int fusion = std::ssize(draft_.plan.fusions);
    draft_.plan.fusions.push_back(task.fusion);
    size_t targets =
        task.outputs.size() - std::ranges::count(task.fusion.reused, std::optional<int>());
    BufferIds arguments = bind_inputs(task, targets);
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      BufferId& buffer = buffers_[task.outputs[i]];
      if (i >= targets) {
        buffer = fresh(task.outputs[i].type());
        owned_[buffer] = {now_, now_, fusion, i};
      }
      if (program_.offloaded.contains(task.outputs[i])) offload(buffer);
      arguments.push_back(buffer);
    }
    for (const Type& type : task.workspaces) arguments.push_back(fresh(type));
    Launch step{fusion, std::move(arguments)};
    if (task.resident && task.resident->can_pause()) return resume_to_end(task, std::move(step));
    steps_.push_back({std::move(step)});
  }

  // Launches a Resident's kernel for as long as it pauses, with the transfers that it pauses for.
  void resume_to_end(const Task& task, Launch launch) {
    BufferId point = launch.arguments.end()[-2], has_paused = launch.arguments.back();
    auto zero = std::make_shared<const std::string>(sizeof(int32_t), '\0');
    copy(add_buffer(draft_, {ElementType::I32}, {.kind = Buffer::Kind::Constant, .data = zero}),
         point);
    While loop{.predicate = has_paused};
    Case transfers{point, {Steps{}}};
    bool has_transfers = false;
    for (std::optional<HostTransfer> transfer : task.resident->pauses) {
      Steps& steps = transfers.branches.emplace_back();
      if (!transfer) continue;
      transfer->buffer = launch.arguments[task.resident->argument_of(transfer->buffer)];
      steps.push_back({*transfer});
      has_transfers = true;
    }
    if (has_transfers) loop.body.push_back({std::move(transfers)});
    loop.condition.push_back({std::move(launch)});
    steps_.push_back({std::move(loop)});
  }

  void offload(BufferId id) {
    Buffer::Kind& kind = draft_.plan.buffers[id].kind;
    if (kind == Buffer::Kind::Temporary) kind = Buffer::Kind::Offloaded;
  }

  void loop(const Task& task) {
    const Op& op = *task.control;
    BufferIds parameters = bind_inputs(task, task.outputs.size());
    While step;
    step.trip_count = op.get<Trips>().count;
    if (!step.trip_count) {
      step.predicate = fresh({ElementType::Bool});
      step.condition = RegionPlanner(draft_, *op.regions[0], parameters, {step.predicate}).run();
    }
    BufferIds carried(parameters.begin(), parameters.begin() + task.outputs.size());
    step.body = RegionPlanner(draft_, *op.regions[1], parameters, carried).run();
    steps_.push_back({std::move(step)});
  }

  // The buffer of an operand that is given up, if a branch passes it on as this result, or changes
  // it in place.
  std::optional<BufferId> inheritance(const Task& task, int result) {
    for (const RegionPtr& region : task.control->regions) {
      Value x = origin_of(region->results[result]);
      if (!x.is(Opcode::Parameter)) continue;
      Value operand = task.inputs[1 + x.op->get<Position>().index];
      if (may_overwrite(task, operand)) return read(operand);
    }
    return std::nullopt;
  }

  void branch(const Task& task) {
    BufferIds inputs = bind_inputs(task, 0), outputs;
    for (Value output : task.outputs) {
      std::optional<BufferId> inherited = inheritance(task, output.index);
      if (inherited && std::ranges::count(outputs, *inherited) > 0) inherited.reset();
      outputs.push_back(buffers_[output] = inherited ? *inherited : fresh(output.type()));
    }
    Case step{inputs[0]};
    for (const RegionPtr& region : task.control->regions) {
      step.branches.push_back(
          RegionPlanner(draft_, *region, {inputs.begin() + 1, inputs.end()}, outputs).run());
    }
    steps_.push_back({std::move(step)});
  }

  void transfer(const Task& task) {
    using enum HostTransfer::Direction;
    bool is_send = task.control->opcode == Opcode::Send;
    BufferId buffer = is_send ? read(task.inputs[0]) : bind_outputs(task)[0];
    steps_.push_back(
        {HostTransfer{is_send ? ToHost : FromHost, task.control->get<Channel>().id, buffer}});
  }

  // Whether the kernel that fills a buffer can write over `destination` as it reads it.
  bool overwrite(const Life& life, BufferId destination) {
    if (!life.fusion) return false;
    const Task& task = tasks_[life.born];
    for (size_t i = 0; i < task.inputs.size(); ++i) {
      if (buffers_[task.inputs[i]] != destination) continue;
      if (!task.overwritable[i] || task.inputs[i].element() != task.outputs[*life.output].element())
        break;
      draft_.plan.fusions[*life.fusion].reused[*life.output] = i;
      return true;
    }
    return false;
  }

  // Makes `source` the destination itself, if their lives allow it.
  bool merge(BufferId source, BufferId destination) {
    auto found = owned_.find(source);
    if (found == owned_.end() || found->second.born < 0 || draft_.merged_into[source] != source)
      return false;
    const Life& life = found->second;
    int busy_until = owned_[destination].last_used;
    if (busy_until > life.born || (busy_until == life.born && !overwrite(life, destination)))
      return false;
    draft_.merged_into[source] = destination;
    return true;
  }

  void deliver_results() {
    BufferIds sources;
    for (Value result : region_.results) sources.push_back(read(storage_of(result)));
    std::vector<Copy> copies;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] != destinations_[i] && !merge(sources[i], destinations_[i])) {
        copies.push_back({sources[i], destinations_[i]});
      }
    }
    // Carries may swap places, so save each source that another copy will overwrite.
    for (Copy& pending : copies) {
      if (std::ranges::count(copies, pending.from, &Copy::to) == 0) continue;
      BufferId saved = fresh(draft_.plan.buffers[pending.from].flat_type());
      copy(pending.from, saved);
      pending.from = saved;
    }
    for (const auto& [from, to] : copies) copy(from, to);
  }

  Draft& draft_;
  Unbarred program_;
  const Region& region_;
  std::vector<Task> tasks_;
  BufferIds destinations_;
  std::unordered_map<Value, BufferId> buffers_;
  std::unordered_map<Value, int> last_use_;
  std::unordered_map<BufferId, Life> owned_;  // The buffers that this region may write.
  Steps steps_;
  int now_ = 0;
};

// For each result, the parameter whose memory it takes. Named pairs come first.
std::vector<std::optional<int>> match_donations(const Program& program) {
  const Region& main = *program.main;
  std::vector<std::optional<int>> donors(main.results.size());
  for (bool named : {true, false}) {
    for (const auto& [parameter, result] : program.donations) {
      for (int i = 0; result.has_value() == named && i < std::ssize(donors); ++i) {
        if (donors[i] || result.value_or(i) != i) continue;
        if (main.results[i].type().bytes() != main.parameters[parameter].type().bytes()) continue;
        donors[i] = parameter;
        break;
      }
    }
  }
  return donors;
}

}  // namespace

Plan make_plan(const Program& program, Options options) {
  const Region& main = *program.main;
  options.offloads = options.offloads && any_op(main, [](const Op& op) {
                       return op.attribute == Attribute(Placement{Placement::Memory::Host});
                     });
  Draft draft{.options = options};
  BufferIds arguments;
  for (int i = 0; i < std::ssize(main.parameters); ++i) {
    arguments.push_back(add_buffer(draft, main.parameters[i].type(),
                                   {.kind = Buffer::Kind::Argument, .parameter = i}));
  }
  for (int i = 0; const auto& donor : match_donations(program)) {
    const Type& type = main.results[i++].type();
    draft.plan.results.push_back(donor ? arguments[*donor]
                                       : add_buffer(draft, type, {Buffer::Kind::Result}));
  }
  draft.plan.steps = RegionPlanner(draft, main, arguments, draft.plan.results).run();
  if (!options.loop_seconds) return finish(std::move(draft));
  // A card works apart from the host, and its copy engines apart from its kernels.
  add_guards(draft);
  Plan plan = finish(std::move(draft));
  overlap_exchanges(plan);
  return plan;
}

}  // namespace kermes::plan
