#include "runtime/executor/executor.h"

#include <algorithm>
#include <chrono>

#include "plan/guards.h"
#include "plan/overlap.h"
#include "runtime/join.h"
#include "runtime/profile/profile.h"
#include "runtime/stream.h"
#include "runtime/stream_lock.h"

namespace kermes::runtime {
namespace {

// For a longer run than this, waking two threads in turn costs no more than a few percent.
constexpr std::chrono::milliseconds kBriefRun{2};

constexpr int64_t kFirstTripsAhead = 4;

using StepRange = std::span<const plan::Step>;

bool is_command(const plan::Step& step) {
  return std::holds_alternative<plan::Launch>(step.action) ||
         std::holds_alternative<plan::Copy>(step.action);
}

class Executor {
 public:
  Executor(const LoadedPlan& loaded, std::span<void* const> addresses, Device& device,
           const Participant& participant)
      : loaded_(loaded),
        addresses_(addresses),
        participant_(participant),
        backend_(device.backend()),
        stream_(device.stream()),
        profile_(device.profile()),
        trace_(Trace::current()),
        queues_(backend_.copy_queues()),
        replays_(profile_ || trace_ || queues_ || backend_.takes_batches()) {}

  void run_all() {
    try {
      run(loaded_.plan.steps);
    } catch (...) {
      // The run's memory is about to be given up, and engines may still be at work on it.
      for (UnderWay& exchange : under_way_) {
        auto await = [queues = queues_, copies = std::move(exchange.copies)] {
          queues->await(copies);
        };
        if (channels_) {
          stream_lock_.reset();
          stream_.transfer({}, Stream::Length::Long, await);
        } else {
          await();
        }
      }
      throw;
    }
  }

  Event run_here(std::vector<Event> inputs, HostChannels& channels) {
    channels_ = &channels;
    inputs_ = inputs;
    stream_lock_.emplace(stream_, std::move(inputs));
    run_all();
    Event done = Event::pending(&stream_);
    inputs_.push_back(stream_lock_->done());
    finish_after(inputs_, done);
    return done;
  }

 private:
  struct UnderWay {
    const plan::Exchange* exchange;
    Signals copies;
    std::shared_ptr<Trace::Scope> traced;
  };

  void run(const plan::Steps& steps) {
    if (!replays_) return run_singly(steps);
    for (StepRange rest = steps; !rest.empty();) {
      finish_exchanges(&rest.front());
      auto joins = [&](const plan::Step& step) {
        return is_command(step) && std::ranges::none_of(under_way_, [&](const UnderWay& x) {
                 return waits_for(step, *x.exchange);
               });
      };
      StepRange next = rest.first(std::min<size_t>(rest.size(), Replay::kLongestBatch));
      size_t commands = std::ranges::find_if_not(next, joins) - next.begin();
      next = next.first(std::max<size_t>(commands, 1));
      replay(next, 1);
      rest = rest.subspan(next.size());
    }
    finish_exchanges(nullptr);
  }

  // Makes the device wait for those that `step` needs, or with none, for all.
  void finish_exchanges(const plan::Step* step) {
    std::erase_if(under_way_, [&](UnderWay& x) {
      if (step && !waits_for(*step, *x.exchange)) return false;
      queues_->await(x.copies);
      if (x.traced) backend_.when_done([traced = std::move(x.traced)](const Error*) {});
      return true;
    });
  }

  void run_singly(StepRange steps) {
    stream_.throw_if_stopped();
    for (const plan::Step& step : steps) {
      std::visit([this](const auto& action) { run(action); }, step.action);
      stream_.throw_if_stopped();
    }
  }

  void replay(StepRange steps, int64_t times) {
    stream_.throw_if_stopped();
    if ((profile_ || trace_) && is_command(steps.front())) return time(steps, times);
    if (Batch* batch =
            loaded_.replay.batch(backend_, loaded_.plan, loaded_.kernels, steps, times)) {
      return batch->submit(addresses_);
    }
    while (times-- > 0) run_singly(steps);
  }

  void time(StepRange steps, int64_t times) {
    auto commands = loaded_.replay.commands(loaded_.plan, loaded_.kernels, steps, times);
    if (trace_) return trace_->run(backend_, loaded_.labels, steps, commands, addresses_);
    profile_->record(loaded_.profiled_as, steps, backend_.time(commands, addresses_));
  }

  // Several trips of a short body go in one batch.
  void repeat(const plan::Steps& body, int64_t trips) {
    int64_t together = body.empty() ? 0 : Replay::kLongestBatch / std::ssize(body);
    if (replays_ && together > 0 && std::ranges::all_of(body, is_command)) {
      for (; trips > 0; trips -= together) replay(body, std::min(trips, together));
    } else {
      for (; trips > 0; --trips) run(body);
    }
  }

  void run(const plan::Launch& launch) {
    size_t count = launch.arguments.size();
    if (arguments_.size() < count) arguments_.resize(2 * count);
    for (size_t i = 0; i < count; ++i) arguments_[i] = addresses_[launch.arguments[i]];
    backend_.launch(*loaded_.kernels[launch.fusion], {arguments_.data(), count});
  }

  void run(const plan::Copy& copy) {
    backend_.copy(addresses_[copy.to], addresses_[copy.from], loaded_.plan.buffers[copy.to].bytes);
  }

  void run(const plan::While& loop) {
    if (loop.trip_count) return repeat(loop.body, *loop.trip_count);
    if (plan::may_run_ahead(loop) && !profile_) return run_ahead(loop);
    for (run(loop.condition); read<uint8_t>(loop.predicate); run(loop.condition)) run(loop.body);
  }

  // Twice as many trips each time, so that few of them are in vain, up to one batch of them.
  void run_ahead(const plan::While& loop) {
    int64_t most = std::max<int64_t>(Replay::kLongestBatch / plan::count_commands(loop.body), 1);
    int64_t trips = std::min(kFirstTripsAhead, most);
    do {
      repeat(loop.body, trips);
      trips = std::min(2 * trips, most);
    } while (read<uint8_t>(loop.predicate));
  }

  void run(const plan::Case& choice) {
    // As an unsigned number, a negative index is too large.
    size_t index = read<uint32_t>(choice.index);
    run(choice.branches[std::min(index, choice.branches.size() - 1)]);
  }

  void run(const plan::HostTransfer& transfer) {
    void* address = addresses_[transfer.buffer];
    int64_t bytes = loaded_.plan.buffers[transfer.buffer].bytes;
    std::vector<char> array;
    if (transfer.direction == plan::HostTransfer::Direction::ToHost) {
      array.resize(bytes);
      if (bytes > 0) backend_.read(array.data(), address, bytes);
      if (queues_ && participant_.rendezvous) participant_.rendezvous->throw_if_any_stopped();
      while_unlocked([&] {
        // One that this device has finished may still fail with another device's part.
        for (const Event& input : std::exchange(inputs_, {})) {
          if (const Error* error = input.wait()) throw *error;
        }
        channels_->send(transfer.channel, std::move(array));
      });
    } else {
      while_unlocked([&] { array = channels_->receive(transfer.channel, bytes); });
      if (bytes > 0) backend_.write(address, array.data(), bytes);
    }
  }

  // A peer's host callback may need this device before the peer can come.
  void run(const plan::Exchange& exchange) {
    auto range = [&](plan::BufferId id) {
      return Range{addresses_[id], loaded_.plan.buffers[id].bytes};
    };
    const auto& [rendezvous, rank] = participant_;
    std::shared_ptr<Trace::Scope> traced;
    if (trace_) {
      traced = std::make_shared<Trace::Scope>(backend_.info(), Trace::Kind::Collective,
                                              range(exchange.to).bytes, loaded_.labels,
                                              exchange.routing->collective);
      // The host only starts the copies. They last from the work before them to the wait for them.
      if (queues_) backend_.when_done([traced](const Error*) { traced->restart(); });
    }
    auto start = std::chrono::steady_clock::now();
    Signals none;
    rendezvous->exchange(
        rank, {*exchange.routing, rank, range(exchange.from), range(exchange.to)},
        [this](const auto& wait) { stream_lock_ ? while_unlocked(wait) : wait(); },
        queues_ ? under_way_.emplace_back(&exchange, Signals(), traced).copies : none);
    if (profile_) {
      finish_exchanges(nullptr);
      finish_work(backend_);
      profile_->record(loaded_.profiled_as, exchange.routing->collective,
                       std::chrono::steady_clock::now() - start);
    }
  }

  void while_unlocked(const auto& action) {
    stream_lock_.reset();
    action();
    stream_lock_.emplace(stream_, std::vector<Event>());
  }

  template <typename T>
  T read(plan::BufferId buffer) {
    T value;
    backend_.read(&value, addresses_[buffer], sizeof value);
    return value;
  }

  const LoadedPlan& loaded_;
  std::span<void* const> addresses_;
  const Participant& participant_;
  Backend& backend_;
  Stream& stream_;
  Profile* const profile_;
  const std::shared_ptr<Trace> trace_;
  CopyQueues* const queues_;
  const bool replays_;
  std::vector<UnderWay> under_way_;  // Only with copy queues.
  std::vector<void*> arguments_;
  HostChannels* channels_ = nullptr;
  std::vector<Event> inputs_;
  std::optional<StreamLock> stream_lock_;
};

}  // namespace

void run_plan(const LoadedPlan& loaded, std::span<void* const> addresses, Device& device,
              const Participant& participant) {
  auto start = std::chrono::steady_clock::now();
  Executor(loaded, addresses, device, participant).run_all();
  bool brief = std::chrono::steady_clock::now() - start < kBriefRun;
  loaded.was_brief.store(brief, std::memory_order_relaxed);
}

Event run_plan_here(const LoadedPlan& loaded, std::span<void* const> addresses, Device& device,
                    const Participant& participant, std::vector<Event> inputs,
                    HostChannels& channels) {
  return Executor(loaded, addresses, device, participant).run_here(std::move(inputs), channels);
}

}  // namespace kermes::runtime
