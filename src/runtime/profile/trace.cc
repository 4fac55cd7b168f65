#include "runtime/profile/trace.h"

#include <atomic>

#include "support/log.h"

namespace kermes::runtime {
namespace {

constexpr size_t kMostActivities = 2'000'000;  // Some hundreds of megabytes.

struct Current {
  std::atomic<bool> is_on = false;
  std::mutex mutex;
  std::shared_ptr<Trace> trace;
};

Current& the_current() {
  static auto* current = new Current;  // A device's threads may outlast static destructors.
  return *current;
}

Trace::Activity activity_on(const DeviceInfo& device, Trace::Kind kind, Trace::Program program) {
  return {kind, device.hardware_id, device.is_host, std::move(program)};
}

}  // namespace

ProgramLabels::ProgramLabels(std::string name, const std::vector<plan::Fusion>& fusions,
                             const compiler::MachineCode& code)
    : name(std::move(name)) {
  static std::atomic<int64_t> programs = 0;
  id = ++programs;
  for (size_t i = 0; i < std::min(fusions.size(), code.kernels.size()); ++i) {
    const compiler::Binary& binary = code.kernels[i]->binary;
    kernels.push_back({fusions[i].name, fusions[i].location, binary.groups, binary.threads});
  }
}

Trace::Scope::Scope(const DeviceInfo& device, Kind kind, int64_t bytes, const Program& program,
                    std::string_view collective)
    : trace_(current()) {
  if (!trace_) return;
  activity_ = activity_on(device, kind, program);
  activity_.collective = collective;
  activity_.bytes = bytes;
  activity_.start = Clock::now();
}

Trace::Scope::~Scope() {
  if (!trace_) return;
  activity_.end = Clock::now();
  trace_->add(std::move(activity_));
}

std::shared_ptr<Trace> Trace::start() {
  Current& current = the_current();
  std::lock_guard lock(current.mutex);
  if (current.trace) fail(ErrorCode::FailedPrecondition, "another profiler is tracing them");
  current.trace = std::make_shared<Trace>();
  current.is_on = true;
  return current.trace;
}

std::shared_ptr<Trace> Trace::current() {
  Current& current = the_current();
  if (!current.is_on.load(std::memory_order_relaxed)) return nullptr;
  std::lock_guard lock(current.mutex);
  return current.trace;
}

std::vector<Trace::Activity> Trace::stop() {
  Current& current = the_current();
  std::scoped_lock lock(current.mutex, mutex_);
  current.is_on = false;
  current.trace = nullptr;
  if (dropped_ > 0) {
    log(LogLevel::Warning, "the trace is full, and lacks its last ", dropped_,
        " events. Take a shorter one");
  }
  return std::exchange(activities_, {});
}

void Trace::add(Activity activity) {
  std::lock_guard lock(mutex_);
  if (activities_.size() < kMostActivities) return activities_.push_back(std::move(activity));
  ++dropped_;
}

void Trace::run(Backend& backend, const Program& program, std::span<const plan::Step> steps,
                const std::vector<Command>& commands, std::span<void* const> addresses) {
  std::vector<Activity> activities;
  for (const Command& command : commands) {
    const auto* launch = std::get_if<plan::Launch>(&steps[activities.size() % steps.size()].action);
    Activity& activity = activities.emplace_back(
        activity_on(backend.info(), launch ? Kind::Kernel : Kind::Copy, program));
    activity.fusion = launch ? launch->fusion : 0;
    activity.bytes = command.bytes;
  }
  backend.when_done(
      [trace = shared_from_this(), activities = std::move(activities),
       timings = backend.start_timing(commands, addresses)](const Error* error) mutable {
        if (error) return;
        try {
          std::vector<Interval> intervals = timings();
          auto at = [now = Clock::now()](double seconds) {
            return now + duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
          };
          for (size_t i = 0; Activity& activity : activities) {
            activity.start = at(intervals[i].start);
            activity.end = at(intervals[i++].end);
            trace->add(std::move(activity));
          }
        } catch (const Error& failure) {
          log(LogLevel::Warning, "the trace lacks some kernels: ", failure.what());
        }
      });
}

}  // namespace kermes::runtime
