// The programs that `kermes bench` measures, each at any size and with a way to check it.
#pragma once

#include <functional>

#include "commands/array.h"

namespace kermes::commands {

// One element of a result, worked out on the host in f64.
struct Expected {
  double value = 0;
  double tolerance = 0;
};

struct Problem {
  std::string shape;    // For people.
  std::string program;  // StableHLO, with one result.
  double work = 0;      // Bytes or operations, for a rate.
  std::function<Expected(const std::vector<Array>& inputs, int64_t element)> expected;
};

struct Workload {
  enum class Measure {
    Bandwidth,
    Operations,
    Launch,  // The time for each of a run's kernels.
    Call,    // The time of a run that is waited for.
  };

  std::string name;
  Measure measure;
  ir::ElementType element;
  int64_t smallest, largest;  // The size doubles from one to the other.
  Problem (*at_size)(ir::ElementType element, int64_t size);
};

std::vector<Workload> workloads();

// As frameworks send it: plain dots, and a softmax in f32.
Problem attention(ir::ElementType element, int64_t tokens);
// Tiny kernels, each of which needs the one before.
Problem chain(ir::ElementType element, int64_t length);

}  // namespace kermes::commands
