// What every device of the process does while a framework's profiler is on.
#pragma once

#include <chrono>
#include <mutex>

#include "compiler/machine_code.h"
#include "runtime/backend.h"

namespace kermes::runtime {

// What a trace says of a program. Each keeps its own, since a trace may start at any time.
struct ProgramLabels {
  struct Kernel {
    std::string name;
    ir::Location source;
    int64_t groups = 1, threads = 1;
  };

  ProgramLabels(std::string name, const std::vector<plan::Fusion>& fusions,
                const compiler::MachineCode& code);

  std::string name;
  int64_t id;
  std::vector<Kernel> kernels;  // For each fusion.
};

// Safe to use from any thread.
class Trace : public std::enable_shared_from_this<Trace> {
 public:
  using Clock = std::chrono::system_clock;
  using Program = std::shared_ptr<const ProgramLabels>;

  enum class Kind { Kernel, Copy, Upload, Download, Fetch, Collective };

  struct Activity {
    Kind kind = Kind::Kernel;
    int device = 0;
    bool is_on_host = false;
    Program program;         // Null for a transfer.
    int fusion = 0;          // Of a kernel.
    std::string collective;  // Its name.
    int64_t bytes = 0;       // Of all but a kernel.
    Clock::time_point start, end;
  };

  // Records the time from its making to its end, by the host's clock.
  class Scope {
   public:
    Scope(const DeviceInfo& device, Kind kind, int64_t bytes, const Program& program = nullptr,
          std::string_view collective = {});
    Scope(const Scope&) = delete;
    ~Scope();

    void restart() { activity_.start = Clock::now(); }

   private:
    std::shared_ptr<Trace> trace_;
    Activity activity_;
  };

  static std::shared_ptr<Trace> start();    // Throws FailedPrecondition if another is on.
  static std::shared_ptr<Trace> current();  // Null if none is, which costs one load.
  std::vector<Activity> stop();             // Without what the devices have yet to finish.

  // Gives the device `commands`, which are `steps` over and over, and does not wait for them.
  void run(Backend& backend, const Program& program, std::span<const plan::Step> steps,
           const std::vector<Command>& commands, std::span<void* const> addresses);

 private:
  void add(Activity activity);

  std::mutex mutex_;
  std::vector<Activity> activities_;
  int64_t dropped_ = 0;
};

}  // namespace kermes::runtime
