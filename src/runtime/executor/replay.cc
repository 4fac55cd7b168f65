#include "runtime/executor/replay.h"

#include <bitset>

namespace kermes::runtime {
namespace {

constexpr int64_t kShortestBatch = 4;

using CommandSet = std::bitset<Replay::kLongestBatch>;

// Who last touched each byte of a run's memory. Temporaries share a block, so different buffers
// may be the same bytes. Any other buffer that is written overlaps none, and counts as one byte
// beyond that block.
class Accesses {
 public:
  explicit Accesses(const plan::Plan& plan) : plan_(plan) {}

  // Returns the commands that this access must wait for.
  CommandSet add(int command, plan::BufferId id, bool is_write) {
    const plan::Buffer& buffer = plan_.buffers[id];
    bool is_offloaded = buffer.kind == plan::Buffer::Kind::Offloaded;
    bool is_placed = is_offloaded || buffer.kind == plan::Buffer::Kind::Temporary;
    int64_t begin = is_placed ? is_offloaded * plan_.temporary_bytes + buffer.offset
                              : plan_.temporary_bytes + plan_.offloaded_bytes + id;
    auto end = split(begin + (is_placed ? buffer.bytes : 1));
    CommandSet earlier;
    for (auto at = split(begin); at != end; ++at) {
      Users& users = at->second;
      earlier |= is_write ? users.writer | users.readers : users.writer;
      if (is_write) users = {};
      (is_write ? users.writer : users.readers).set(command);
    }
    return earlier.reset(command);
  }

 private:
  struct Users {
    CommandSet writer, readers;  // The last to write, and those that have read since.
  };

  std::map<int64_t, Users>::iterator split(int64_t offset) {
    return ranges_.try_emplace(offset, std::prev(ranges_.upper_bound(offset))->second).first;
  }

  const plan::Plan& plan_;
  std::map<int64_t, Users> ranges_{{0, {}}};  // Each lasts until the next begins.
};

}  // namespace

Replay::Replay(const std::vector<plan::Fusion>& fusions) {
  for (const plan::Fusion& fusion : fusions) {
    auto& only_read = only_read_.emplace_back(fusion.body->parameters.size(), true);
    for (std::optional<int> parameter : fusion.reused) {
      if (parameter) only_read[*parameter] = false;
    }
  }
}

bool Replay::writes(const plan::Launch& launch, size_t argument) const {
  const std::vector<bool>& only_read = only_read_.at(launch.fusion);
  return argument >= only_read.size() || !only_read[argument];
}

std::vector<Command> Replay::commands(const plan::Plan& plan, std::span<const KernelPtr> kernels,
                                      std::span<const plan::Step> steps, int64_t times) const {
  std::vector<Command> commands(steps.size() * times);
  KERMES_CHECK(commands.size() <= kLongestBatch);
  std::vector<CommandSet> ancestors(commands.size());
  Accesses accesses(plan);
  for (int i = 0; i < std::ssize(commands); ++i) {
    Command& command = commands[i];
    const auto& action = steps[i % steps.size()].action;
    const auto* launch = std::get_if<plan::Launch>(&action);
    if (launch) {
      command = {.kernel = kernels[launch->fusion].get(), .buffers = launch->arguments};
    } else {
      auto [from, to] = std::get<plan::Copy>(action);
      command = {.buffers = {to, from}, .bytes = plan.buffers[to].bytes};
    }

    CommandSet needed;
    for (size_t at = 0; at < command.buffers.size(); ++at) {
      needed |= accesses.add(i, command.buffers[at], launch ? writes(*launch, at) : at == 0);
    }
    for (int earlier = i - 1; earlier >= 0; --earlier) {
      if (!needed[earlier] || ancestors[i][earlier]) continue;
      command.after.insert(command.after.begin(), earlier);
      (ancestors[i] |= ancestors[earlier]).set(earlier);
    }
  }
  return commands;
}

Batch* Replay::batch(Backend& backend, const plan::Plan& plan, std::span<const KernelPtr> kernels,
                     std::span<const plan::Step> steps, int64_t times) {
  if (std::ssize(steps) * times < kShortestBatch) return nullptr;
  auto [at, is_new] = batches_.try_emplace({steps.data(), times});
  Entry& entry = at->second;
  if (is_new || entry.batch || entry.was_refused) return entry.batch.get();
  try {
    entry.batch = backend.prepare(commands(plan, kernels, steps, times));
  } catch (const Error& error) {
    // If it is the device that has failed, the first launch will say so.
    entry.was_refused = true;
    log(LogLevel::Info, "launching kernels singly: ", error.what());
  }
  return entry.batch.get();
}

}  // namespace kermes::runtime
