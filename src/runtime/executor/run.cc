#include "runtime/executor/run.h"

#include "runtime/executor/executor.h"
#include "runtime/executor/run_time_sizes.h"
#include "runtime/executor/seeds.h"
#include "runtime/memory/allocator.h"
#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

using Kind = plan::Buffer::Kind;

}  // namespace

Run::Run(const Executable& program, std::span<const Buffer> arguments)
    : program_(program),
      device_(program.device_),
      isolated_(device_->allocator().isolates()),
      temporaries_(device_, isolated_ ? 0 : program.temporary_bytes()),
      addresses_(program.loaded_->plan.buffers.size()) {
  check(arguments);
  const plan::Plan& plan = program.loaded_->plan;
  if (program.seeded_) {
    const std::optional<uint64_t>& sequence = program.seed_sequence_;
    seed_ = upload_copy(*device_, sequence ? next_repeatable_seed(*sequence) : next_seed());
  }
  auto argument = [&](int64_t i) -> const Buffer& {
    if (i < std::ssize(arguments)) return arguments[i];
    return seed_ && i == std::ssize(arguments) ? *seed_ : program.rank_;
  };

  auto constant = program.constants_.begin();
  for (plan::BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    const plan::Buffer& buffer = plan.buffers[id];
    if (buffer.kind == Kind::Argument) bind(id, argument(buffer.parameter));
    if (buffer.kind == Kind::Constant) bind(id, *constant++);
    if (buffer.kind == Kind::Temporary) place_temporary(id, buffer);
    if (buffer.kind == Kind::Offloaded) addresses_[id] = offloaded_block() + buffer.offset;
  }

  results_.reserve(plan.results.size());
  for (plan::BufferId id : plan.results) {
    const plan::Buffer& buffer = plan.buffers[id];
    if (buffer.kind == Kind::Result) {
      results_.push_back({allocate(id, buffer.bytes)});
    } else if (const Buffer& donor = arguments[buffer.parameter];
               donor.memory.use_count() == 1 && !donor.memory->is_borrowed()) {
      donor.memory->follow_downloads();
      results_.push_back(donor);
    } else {
      bind(id, results_.emplace_back(device_->copy(donor)));
    }
  }
}

Execution Run::start(HostChannels* channels, const Participant& participant) {
  if (program_.has_effects() && !channels) {
    invalid_argument("execute ", program_.name(),
                     ": it sends or receives, and there are no host callbacks");
  }
  log(LogLevel::Debug, "running ", program_.name());
  Execution execution{std::move(results_), program_.has_effects() ? run_here(*channels, participant)
                                                                  : submit(participant)};
  if (participant.rendezvous) {
    execution.done.on_ready([participant](const Error* error) {
      participant.rendezvous->leave(participant.rank, error);
    });
  }
  for (Buffer& result : execution.results) result.ready = execution.done;
  if (!program_.sizes_.empty()) {
    apply_sizes(*device_, program_.sizes_, program_.result_types(), execution);
  }
  return execution;
}

void Run::check(std::span<const Buffer> arguments) const {
  const std::string& name = program_.name();
  const std::vector<ir::Type>& types = program_.parameter_types();
  if (arguments.size() != types.size()) {
    invalid_argument("execute ", name, ": got ", arguments.size(), " arguments, but it takes ",
                     types.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Memory* memory = arguments[i].memory.get();
    if (!memory) invalid_argument("execute ", name, ": argument ", i, " was deleted or donated");
    if (&memory->device() != device_.get()) {
      invalid_argument("execute ", name, ": argument ", i, " is on device ",
                       memory->device().info().hardware_id, ", but the program is for device ",
                       device_->info().hardware_id);
    }
    if (memory->bytes() != types[i].bytes()) {
      invalid_argument("execute ", name, ": argument ", i, " has ", memory->bytes(),
                       " bytes, but the parameter is ", types[i]);
    }
  }
}

void Run::bind(plan::BufferId id, const Buffer& buffer) {
  addresses_[id] = buffer.memory->address();
  if (!buffer.ready.is_ready() || buffer.ready.wait()) inputs_.push_back(buffer.ready);
}

std::shared_ptr<Memory> Run::allocate(plan::BufferId id, int64_t bytes) {
  auto memory = std::make_shared<Memory>(device_, bytes);
  addresses_[id] = memory->address();
  return memory;
}

void Run::place_temporary(plan::BufferId id, const plan::Buffer& buffer) {
  if (isolated_) {
    isolated_temporaries_.push_back(allocate(id, buffer.bytes));
  } else {
    addresses_[id] = static_cast<char*>(temporaries_.address()) + buffer.offset;
  }
}

// Runs that wait for the client may overlap, so those have a block each.
char* Run::offloaded_block() {
  const LoadedPlan& loaded = *program_.loaded_;
  if (!offloaded_) {
    std::lock_guard lock(loaded.offloading);
    offloaded_ = program_.has_effects() ? nullptr : loaded.offloaded;
    if (!offloaded_)
      loaded.offloaded = offloaded_ =
          device_->backend().allocate_pinned(loaded.plan.offloaded_bytes);
  }
  return static_cast<char*>(offloaded_.get());
}

// A run with a rendezvous never runs on the caller's thread, which has yet to start its peers.
Event Run::submit(const Participant& participant) {
  const auto& loaded = program_.loaded_;
  bool is_brief = loaded->was_brief && !participant.rendezvous;
  auto run = [loaded, addresses = std::move(addresses_), device = device_.get(), participant] {
    run_plan(*loaded, addresses, *device, participant);
  };
  return device_->stream().submit(
      std::move(inputs_), is_brief ? Stream::Length::Brief : Stream::Length::Long, std::move(run));
}

Event Run::run_here(HostChannels& channels, const Participant& participant) {
  const auto& loaded = program_.loaded_;
  Event done;
  try {
    done = run_plan_here(*loaded, addresses_, *device_, participant, std::move(inputs_), channels);
  } catch (const Error& error) {
    done = Event::failed(error);
  }
  device_->stream().after_all(
      [loaded, block = offloaded_] {});  // Its kernels may still be running.
  return done;
}

}  // namespace kermes::runtime
