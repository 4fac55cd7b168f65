#include "runtime/executor/executable.h"

#include <utility>

#include "ir/effects.h"
#include "runtime/backend.h"
#include "runtime/executor/executor.h"
#include "runtime/executor/loader.h"
#include "runtime/executor/run.h"
#include "runtime/profile/profile.h"

namespace kermes::runtime {
namespace {

using Kind = plan::Buffer::Kind;

void list_collectives(const plan::Steps& steps, std::vector<std::string>& names) {
  for (const auto& [action] : steps) {
    if (const auto* exchange = std::get_if<plan::Exchange>(&action)) {
      names.push_back(exchange->routing->collective);
    } else if (const auto* loop = std::get_if<plan::While>(&action)) {
      list_collectives(loop->condition, names);
      list_collectives(loop->body, names);
    } else if (const auto* choice = std::get_if<plan::Case>(&action)) {
      for (const plan::Steps& branch : choice->branches) list_collectives(branch, names);
    }
  }
}

// The same in every process, but different for each program and device.
uint64_t seed_sequence(const compiler::MachineCode& code, const Device& device, int rank) {
  std::string identity = cat(device.info().hardware_id, ' ', rank);
  for (const compiler::KernelCodePtr& kernel : code.kernels) identity += kernel->signature;
  return std::hash<std::string>{}(identity);
}

}  // namespace

Executable::Executable(std::shared_ptr<Device> device, LoadedProgram program, int rank)
    : device_(std::move(device)) {
  compiler::Compiled& compiled = program.compiled;
  name_ = compiled.program.name;
  parameter_types_ = ir::types_of(compiled.program.main->parameters);
  result_types_ = ir::types_of(compiled.program.main->results);
  sizes_ = compiled.program.sizes;
  seeded_ = compiled.program.seeded;
  if (seeded_ && compiled.deterministic && device_) {
    seed_sequence_ = seed_sequence(compiled.code, *device_, rank);
  }
  result_types_.resize(result_types_.size() - sizes_.size());
  parameter_types_.resize(parameter_types_.size() - seeded_ - (compiled.program.devices > 1));
  if (compiled.program.devices > 1) {
    parameter_shardings_ = compiled.program.parameter_shardings;
    parameter_shardings_.resize(parameter_types_.size());
    result_shardings_ = compiled.program.result_shardings;
    list_collectives(compiled.plan.steps, collectives_);
    if (device_) rank_ = upload_copy(*device_, int32_t{rank});
  }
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
  code_ = std::make_shared<const compiler::MachineCode>(std::move(compiled.code));
  Profile* profile = device_ ? device_->profile() : nullptr;
  int profiled_as =
      profile ? profile->add_program(name_, compiled.plan.fusions, device_->info()) : 0;
  auto labels = std::make_shared<const ProgramLabels>(name_, compiled.plan.fusions, *code_);
  Replay replay(std::exchange(compiled.plan.fusions, {}));
  loaded_.reset(new LoadedPlan{std::move(compiled.plan), std::move(program.kernels),
                               std::move(replay), profiled_as, std::move(labels)});
}

Footprint Executable::footprint() const {
  Footprint bytes{.temporaries = temporary_bytes()};
  for (size_t i = 0; const ir::Type& type : parameter_types_) {
    bytes.arguments += type.bytes();
    if (donated_[i++]) bytes.aliased += type.bytes();
  }
  for (const ir::Type& type : result_types_) bytes.results += type.bytes();
  bytes.aliased = std::min(bytes.aliased, bytes.results);
  return bytes;
}

compiler::Target Executable::target() const {
  const std::string& processor = code_->processor;
  return device_ ? device_->backend().target()
                 : compiler::Target::named(processor.substr(0, processor.find(' ')));
}

int64_t Executable::temporary_bytes() const { return loaded_->plan.temporary_bytes; }

int64_t Executable::offloaded_bytes() const { return loaded_->plan.offloaded_bytes; }

Execution Executable::execute(std::span<const Buffer> arguments, HostChannels* channels) const {
  return Run(*this, arguments).start(channels);
}

}  // namespace kermes::runtime
