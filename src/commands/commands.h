// The entry point through which `kermes check`, `compile`, `explain`, `run`, `bench` and `selftest`
// use the library. As in doctor.h, only views and numbers pass between the two.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace kermes::commands {

struct File {
  std::string_view name, contents;
};

// A job has failed if it reports a problem. These must not throw.
class JobListener {
 public:
  virtual void output(std::string_view contents) = 0;
  virtual void problem(std::string_view message) = 0;

 protected:
  ~JobListener() = default;
};

// One line of `kermes bench`. Its numbers are NaN where they are unknown.
struct BenchResult {
  std::string_view name, shape, unit;
  double seconds, value, peak;  // The first is for one run, and the others are in `unit`.
  std::string_view problem;     // Empty if the results were right.
  double estimate;              // The cost model's `value`.
};

// These must not throw.
class BenchListener {
 public:
  virtual void device(std::string_view kind, int compute_units, double clock_hz) = 0;
  virtual void result(const BenchResult& result) = 0;

 protected:
  ~BenchListener() = default;
};

// What is not known is empty, as `kind` is if there is no device to test.
struct SelftestMachine {
  std::string_view driver, library, library_reason, host, kind;
  int compute_units = 0;
  int64_t memory_bytes = 0;
};

// These are called in this order, and must not throw.
class SelftestListener {
 public:
  virtual void machine(const SelftestMachine& machine) = 0;
  virtual void planned(std::string_view group, std::string_view name) = 0;
  // For each test in turn, until the device can do no more. `failure` is empty if it passed.
  virtual void ended(int runs, std::string_view failure) = 0;

 protected:
  ~SelftestListener() = default;
};

class Commands {
 public:
  virtual ~Commands() = default;

  // The first device that the options in the environment ask for. `check`, `run` and `bench` need
  // it.
  virtual void open_device(JobListener& listener) noexcept = 0;
  virtual void check(File program, JobListener& listener) noexcept = 0;
  // Each result is one output: a .npy file, or a line of text.
  virtual void run(File program, std::span<const File> inputs, bool as_npy,
                   JobListener& listener) noexcept = 0;
  // `emit` is ir, llvm, asm or object.
  virtual void compile(File program, std::string_view target, std::string_view emit,
                       JobListener& listener) noexcept = 0;
  // Its one output is JSON.
  virtual void explain(File program, std::string_view target, JobListener& listener) noexcept = 0;
  virtual void bench(BenchListener& report, JobListener& listener) noexcept = 0;
  // Its outputs are the diagnoses that do not stop it.
  virtual void selftest(bool is_quick, SelftestListener& report,
                        JobListener& listener) noexcept = 0;
};

}  // namespace kermes::commands

// The caller deletes it. Null if memory has run out.
extern "C" kermes::commands::Commands* kermes_commands() noexcept;
