#include "runtime/executor/multi_device_executable.h"

#include <algorithm>
#include <deque>
#include <future>

#include "runtime/executor/loader.h"
#include "runtime/executor/run.h"
#include "runtime/stream.h"

namespace kermes::runtime {

namespace {

// Found now, since a device may close while another is still in a run.
std::shared_ptr<const DeviceGroup> with_links(DeviceGroup group) {
  for (auto& [id, source, reached_by] : group.members) {
    for (int rank = 0; source && rank < std::ssize(group.members); ++rank) {
      const Device* other = group.members[rank].device;
      if (other && other != source && other->reaches(*source)) {
        reached_by.push_back(rank);
      }
    }
  }
  return std::make_shared<const DeviceGroup>(std::move(group));
}

// The same in every process that runs the program. It leaves out constants, which may hold the
// process's own number, and the order of ops, which may follow from that of a set in Python.
uint64_t fingerprint(const ir::Region& region) {
  uint64_t sum = 0;
  for (const auto& op : region.ops) {
    ir::OpKind of = kind(op->opcode);
    if (of == ir::OpKind::Source || of == ir::OpKind::View) continue;
    std::string text = to_string(op->opcode);
    for (const ir::Type& type : op->types) text += to_string(type);
    if (op->opcode == ir::Opcode::Exchange) text += to_string(op->attribute);
    for (const ir::RegionPtr& inner : op->regions) text += cat(' ', fingerprint(*inner));
    sum += std::hash<std::string>{}(text);
  }
  return sum;
}

// A card learns nothing of the failure of a peer whose signal it follows, so none of them has
// finished until all have.
void join(std::vector<Execution>& executions, std::span<Stream* const> streams) {
  std::vector<Event> parts;
  for (const Execution& execution : executions) parts.push_back(execution.done);
  for (size_t i = 0; Execution& execution : executions) {
    execution.done = streams[i++]->join(parts);
    for (Buffer& result : execution.results) result.ready = execution.done;
  }
}

}  // namespace

MultiDeviceExecutable::MultiDeviceExecutable(DeviceGroup group, std::string_view program,
                                             const import::DeviceConfig& device_config,
                                             bool deterministic, const compiler::MachineCode* known)
    : group_(with_links(std::move(group))) {
  std::map<std::string, compiler::Compiled> by_processor;
  for (int rank = 0; rank < std::ssize(group_->members); ++rank) {
    Device* device = group_->members[rank].device;
    if (!device) continue;
    auto [same, is_first] = by_processor.try_emplace(device->backend().target().processor());
    compiler::Request request{device_config, deterministic, parts_.empty() ? known : nullptr};
    LoadedProgram loaded =
        is_first ? compile(*device, program, request) : load(*device, same->second);
    if (parts_.empty() && group_->transport)
      fingerprint_ = fingerprint(*loaded.compiled.program.main);
    if (is_first && device_config.devices() > 1) same->second = loaded.compiled;
    parts_.push_back(
        std::make_shared<const Executable>(device->shared_from_this(), std::move(loaded), rank));
    ranks_.push_back(rank);
    streams_.push_back(&device->stream());
  }
}

std::vector<Execution> MultiDeviceExecutable::execute(
    std::span<const std::vector<Buffer>> arguments, std::span<HostChannels* const> channels) const {
  std::vector<Execution> executions;
  if (parts_.empty()) return executions;
  auto rendezvous = parts_[0]->collectives().empty()
                        ? nullptr
                        : std::make_shared<Rendezvous>(group_, fingerprint_);
  std::deque<Run> runs;
  try {
    for (const Part& part : parts_) runs.emplace_back(*part, arguments[runs.size()]);
  } catch (const Error& error) {
    if (rendezvous) rendezvous->leave(ranks_[0], &error);  // Other processes may have started.
    throw;
  }
  auto start = [&](size_t i) { return runs[i].start(channels[i], {rendezvous, ranks_[i]}); };

  if (parts_[0]->has_effects() && group_->members.size() > 1) {
    // Runs with effects hold a thread to the end, and their streams only while they do not wait.
    // None uses the caller's thread, whose context may hold a mesh that a callback's own work does
    // not fit.
    std::vector<std::future<Execution>> pending;
    pending.reserve(runs.size());
    for (size_t i = 0; i < runs.size(); ++i) {
      pending.push_back(std::async(std::launch::async, start, i));
    }
    for (auto& execution : pending) executions.push_back(execution.get());
  } else {
    std::optional<JointSubmission> joint;
    if (rendezvous) joint.emplace(streams_);
    for (size_t i = 0; i < runs.size(); ++i) executions.push_back(start(i));
  }
  auto has_queues = [](const Part& part) { return part->device().backend().copy_queues(); };
  if (rendezvous && std::ranges::any_of(parts_, has_queues)) join(executions, streams_);
  return executions;
}

}  // namespace kermes::runtime
