// A GPU for tests: memory, the interpreter, and kernels made on the spot by LLVM's tools.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <span>
#include <string>
#include <vector>

#include "isa/dispatch.h"

namespace kermes::sim::isa {

// `text` with every `$name` replaced.
std::string fill_in(std::string text, const std::map<std::string, std::string>& values);

// Runs a shell command with the toolchain on its path, in a fresh folder that holds `source` as the
// file `in`. Returns the file `out`.
std::string run_tools(const std::string& command, const std::string& source);

struct Grid {
  uint32_t items = 64;
  uint32_t workgroup = 64;
};

class Card : public AddressSpace {
 public:
  // `name` is a target, with "_wave64" after it to ask that of one that has wave32.
  explicit Card(const std::string& name);

  bool is_rdna() const { return target_.starts_with("gfx1"); }
  // 9, 10, 11 or 12.
  int generation() const { return std::stoi(target_.substr(3, target_.size() - 5)); }
  uint32_t wave_size() const { return wave_size_; }

  void load(const std::string& code_object);

  // Loads LLVM IR, which may call ocml.
  void compile(const std::string& ir);

  // Loads the kernel "k". It starts with its arguments' address in s[0:1] and its lane in v0.
  void assemble(const std::string& body, uint32_t lds_bytes = 0, uint32_t scratch_bytes = 0);

  // GPU addresses are host addresses.
  template <typename T>
  std::span<T> upload(const std::vector<T>& values) {
    T* const copy = reinterpret_cast<T*>(allocate(values.size() * sizeof(T)));
    std::copy(values.begin(), values.end(), copy);
    return {copy, values.size()};
  }

  Dispatch prepare(const std::string& kernel, Grid grid, const std::vector<const void*>& arguments);
  std::optional<Fault> run(const Dispatch& dispatch) {
    return interpreter->run(dispatch, counters);
  }

  // Succeeds if the kernel ends without a fault.
  testing::AssertionResult runs(const std::string& kernel, Grid grid,
                                const std::vector<const void*>& arguments);

  std::optional<Allocation> find(uint64_t address) const override;

  std::unique_ptr<Interpreter> interpreter;
  Counters counters;
  Watcher* watcher = nullptr;  // of the allocations made while it is set
  bool keeps_history = false;  // likewise, for a RaceCheck

 private:
  std::byte* allocate(size_t bytes);

  std::string target_;
  uint32_t wave_size_;
  std::vector<std::vector<std::byte>> storage_;
  std::map<uint64_t, Allocation> allocations_;
  std::map<std::string, uint64_t> symbols_;
};

// A suite that runs on several cards.
class CardTest : public testing::TestWithParam<std::string> {
 protected:
  Card card_{GetParam()};
};

#define KERMES_TEST_ON(suite, ...)                                \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), \
                           [](const auto& test) { return test.param; })

// `usual`, or one card for each instruction set if the variable EVERY_FAMILY is set.
std::vector<std::string> families_to_test(std::vector<std::string> usual);

// For a suite that suits every card, and would take too long on all of them each time.
#define KERMES_TEST_ON_FAMILIES(suite, ...)                                             \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(families_to_test({__VA_ARGS__})), \
                           [](const auto& test) { return test.param; })

}  // namespace kermes::sim::isa
