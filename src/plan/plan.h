// What to run, as plain data: kernels, the buffers that they use, and the steps that launch them.
// The same planner serves every device.
#pragma once

#include <functional>

#include "ir/op.h"

namespace kermes::plan {

using ir::Anchor;

// One kernel. Its arguments are the body's parameters, then the results that reuse none of them.
struct Fusion {
  std::string name;  // A valid symbol, unique in the plan.
  Anchor anchor = Anchor::Loop;
  ir::RegionPtr body;
  int64_t row_length = 0;
  std::vector<std::optional<int>> reused;  // For each result, the parameter that it overwrites.
  ir::Location location;
};

// Everything that decides the generated code: fusions with equal signatures may share a kernel.
std::string signature(const Fusion& fusion);

struct Buffer {
  enum class Kind {
    Argument,   // The caller's; `parameter` says which. Written only if it is also a result.
    Result,     // Allocated for each run, and handed to the caller.
    Constant,   // `data`, uploaded once.
    Temporary,  // At `offset` in one block of Plan::temporary_bytes.
    Offloaded,  // The same, in one of Plan::offloaded_bytes of the host's memory that kernels
                // reach.
  };
  Kind kind = Kind::Temporary;
  int64_t bytes = 0;  // May be 0, and then only a HostTransfer names it.
  int parameter = 0;
  ir::Bytes data;
  int64_t offset = 0;
  ir::ElementType element = ir::ElementType::U8;  // Of the first value that it was meant for.

  ir::Type flat_type() const { return {element, {bytes / byte_size(element)}}; }
};

using BufferId = int;
struct Step;
using Steps = std::vector<Step>;

struct Launch {
  int fusion = 0;
  std::vector<BufferId> arguments;
};

struct Copy {
  BufferId from = 0, to = 0;  // Of one size.
};

// With a trip count, `body` runs that often, and `condition` and `predicate` are unused.
struct While {
  std::optional<int64_t> trip_count;
  Steps condition;
  BufferId predicate = 0;  // One Bool, valid after `condition`.
  Steps body;
};

struct Case {
  BufferId index = 0;  // One I32; out of range means the last branch.
  std::vector<Steps> branches;
};

// Hands an array to the client, or fills one from it. The run waits for the client.
struct HostTransfer {
  enum class Direction { ToHost, FromHost };
  Direction direction = Direction::ToHost;
  int64_t channel = 0;
  BufferId buffer = 0;
};

// Fills `to` from the other devices' `from`. The run waits for them.
struct Exchange {
  std::shared_ptr<const ir::Routing> routing;
  BufferId from = 0, to = 0;
};

// Steps run in order: each sees all that earlier ones wrote.
struct Step {
  std::variant<Launch, Copy, While, Case, HostTransfer, Exchange> action;
};

struct Plan {
  std::vector<Fusion> fusions;  // No two have one signature.
  std::vector<Buffer> buffers;
  Steps steps;
  std::vector<BufferId> results;  // All distinct; each a Result or a donated Argument.
  int64_t temporary_bytes = 0, offloaded_bytes = 0;
};

inline constexpr int64_t kBufferAlignment = 256;  // Of each temporary's offset.

struct Options {
  // Put independent loops in one kernel. That pays where a launch is expensive.
  bool bundle_small_loops = false;
  // Keep in the host's memory what the program asks to have there.
  bool offloads = false;
  // Let a convolution read its input through the padding, in place of a padded copy.
  bool pads_in_products = false;
  // A card's cost model: the seconds of a loop that moves so many bytes and does so many simple
  // instructions, with its launch. Without it, fusion follows fixed budgets.
  std::function<double(double bytes, double instructions)> loop_seconds;
  // Whether a card runs a Resident with no plan of its own, and so with no workspace.
  std::function<bool(const ir::Op& resident)> stays_in_registers;
};

Plan make_plan(const ir::Program& program, Options options = {});

std::string to_string(const Plan& plan);

}  // namespace kermes::plan
