#include "runtime/executable.h"

#include <utility>

#include "ir/effects.h"
#include "runtime/allocator.h"
#include "runtime/compiler.h"
#include "runtime/executor.h"
#include "runtime/profile.h"
#include "runtime/run_time_sizes.h"
#include "runtime/seeds.h"
#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

using Kind = plan::Buffer::Kind;

// The memory of one run, gathered before any of the run is submitted. Temporaries are released
// with it: in stream order, that is safe as soon as the run has been submitted.
class Frame {
 public:
  Frame(const std::shared_ptr<Device>& device, const plan::Plan& plan)
      : device_(device),
        isolated_(device->allocator().isolates()),
        temporaries_(device, isolated_ ? 0 : plan.temporary_bytes),
        addresses_(plan.buffers.size()) {}

  void bind(plan::BufferId id, const Buffer& buffer) {
    addresses_[id] = buffer.memory->address();
    if (!buffer.ready.is_ready() || buffer.ready.wait()) inputs_.push_back(buffer.ready);
  }

  std::shared_ptr<Memory> allocate(plan::BufferId id, int64_t bytes) {
    auto memory = std::make_shared<Memory>(device_, bytes);
    addresses_[id] = memory->address();
    return memory;
  }

  void place_temporary(plan::BufferId id, const plan::Buffer& buffer) {
    if (isolated_) {
      isolated_temporaries_.push_back(allocate(id, buffer.bytes));
    } else {
      addresses_[id] = static_cast<char*>(temporaries_.address()) + buffer.offset;
    }
  }

  Event submit(const std::shared_ptr<const LoadedPlan>& loaded) {
    auto length = loaded->was_brief ? Stream::Length::Brief : Stream::Length::Long;
    auto run = [loaded, addresses = std::move(addresses_), device = device_.get()] {
      run_plan(*loaded, addresses, *device);
    };
    return device_->stream().submit(std::move(inputs_), length, std::move(run));
  }

  Event run_here(const std::shared_ptr<const LoadedPlan>& loaded, HostChannels& channels) {
    Event done;
    try {
      done = run_plan_here(*loaded, addresses_, *device_, std::move(inputs_), channels);
    } catch (const Error& error) {
      done = Event::failed(error);
    }
    device_->stream().after_all([loaded] {});  // Its kernels may still be running.
    return done;
  }

 private:
  const std::shared_ptr<Device>& device_;
  const bool isolated_;
  Memory temporaries_;
  std::vector<std::shared_ptr<Memory>> isolated_temporaries_;
  std::vector<void*> addresses_;
  std::vector<Event> inputs_;  // Those that are pending or have failed.
};

Buffer fresh_seed(Device& device) {
  auto seed = std::make_shared<const uint64_t>(next_seed());
  Buffer buffer = device.upload(seed.get(), sizeof(*seed));
  buffer.ready.on_ready([seed](const Error*) {});
  return buffer;
}

}  // namespace

Executable::Executable(const std::shared_ptr<Device>& device, std::string_view program,
                       const MachineCode* known)
    : Executable(device, compile(*device, program, known)) {}

Executable::Executable(std::shared_ptr<Device> device, Compiled compiled)
    : device_(std::move(device)) {
  name_ = compiled.program.name;
  parameter_types_ = ir::types_of(compiled.program.main->parameters);
  result_types_ = ir::types_of(compiled.program.main->results);
  sizes_ = compiled.program.sizes;
  seeded_ = compiled.program.seeded;
  result_types_.resize(result_types_.size() - sizes_.size());
  if (seeded_) parameter_types_.pop_back();
  has_effects_ = ir::has_effects(*compiled.program.main);
  donated_.resize(parameter_types_.size());
  for (const ir::Donation& donation : compiled.program.donations) {
    donated_[donation.parameter] = true;
  }

  for (plan::Buffer& buffer : compiled.plan.buffers) {
    if (buffer.kind != Kind::Constant || !device_) continue;
    constants_.push_back(device_->upload(buffer.data->data(), buffer.bytes));
    constants_.back().ready.on_ready([data = std::move(buffer.data)](const Error*) {});
  }
  code_ = std::make_shared<const MachineCode>(std::move(compiled.code));
  Profile* profile = device_ ? device_->profile() : nullptr;
  int profiled_as =
      profile ? profile->add_program(name_, compiled.plan.fusions, device_->info()) : 0;
  Replay replay(std::exchange(compiled.plan.fusions, {}));
  loaded_.reset(new LoadedPlan{std::move(compiled.plan), std::move(compiled.kernels),
                               std::move(replay), profiled_as});
}

int64_t Executable::temporary_bytes() const { return loaded_->plan.temporary_bytes; }

void Executable::check(std::span<const Buffer> arguments) const {
  if (arguments.size() != parameter_types_.size()) {
    invalid_argument("execute ", name_, ": got ", arguments.size(), " arguments, but it takes ",
                     parameter_types_.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Memory* memory = arguments[i].memory.get();
    if (!memory) invalid_argument("execute ", name_, ": argument ", i, " was deleted or donated");
    if (&memory->device() != device_.get()) {
      invalid_argument("execute ", name_, ": argument ", i, " is on device ",
                       memory->device().info().hardware_id, ", but the program is for device ",
                       device_->info().hardware_id);
    }
    if (memory->bytes() != parameter_types_[i].bytes()) {
      invalid_argument("execute ", name_, ": argument ", i, " has ", memory->bytes(),
                       " bytes, but the parameter is ", parameter_types_[i]);
    }
  }
}

Execution Executable::execute(std::span<const Buffer> arguments, HostChannels* channels) const {
  check(arguments);
  if (has_effects_ && !channels) {
    invalid_argument("execute ", name_, ": it sends or receives, and there are no host callbacks");
  }
  log(LogLevel::Debug, "running ", name_);
  const plan::Plan& plan = loaded_->plan;
  Frame frame(device_, plan);
  std::optional<Buffer> seed;
  if (seeded_) seed = fresh_seed(*device_);

  auto constant = constants_.begin();
  for (plan::BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    const plan::Buffer& buffer = plan.buffers[id];
    if (buffer.kind == Kind::Argument) {
      frame.bind(id,
                 buffer.parameter < std::ssize(arguments) ? arguments[buffer.parameter] : *seed);
    }
    if (buffer.kind == Kind::Constant) frame.bind(id, *constant++);
    if (buffer.kind == Kind::Temporary) frame.place_temporary(id, buffer);
  }

  Execution execution;
  execution.results.reserve(plan.results.size());
  for (plan::BufferId id : plan.results) {
    const plan::Buffer& buffer = plan.buffers[id];
    if (buffer.kind == Kind::Result) {
      execution.results.push_back({frame.allocate(id, buffer.bytes)});
    } else if (const Buffer& donor = arguments[buffer.parameter];
               donor.memory.use_count() == 1 && !donor.memory->is_borrowed()) {
      execution.results.push_back(donor);
    } else {
      frame.bind(id, execution.results.emplace_back(device_->copy(donor)));
    }
  }

  execution.done = has_effects_ ? frame.run_here(loaded_, *channels) : frame.submit(loaded_);
  for (Buffer& result : execution.results) result.ready = execution.done;
  if (!sizes_.empty()) apply_sizes(*device_, sizes_, result_types_, execution);
  return execution;
}

}  // namespace kermes::runtime
