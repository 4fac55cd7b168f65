#include "runtime/executor/multi_device_executable.h"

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
  auto rendezvous =
      parts_[0]->collectives().empty() ? nullptr : std::make_shared<Rendezvous>(group_);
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
  return executions;
}

}  // namespace kermes::runtime
