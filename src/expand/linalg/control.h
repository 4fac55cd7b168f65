// Loops over arrays, written as imperative code. A body is traced once: it assigns to the
// variables that its loop names, and may read any other array from around it.
#pragma once

#include <functional>
#include <unordered_map>

#include "expand/linalg/array.h"

namespace kermes::expand::linalg {

using Variables = std::vector<Array*>;

// Calls `body` with 0, 1, ... up to `count`.
void loop(int64_t count, const Variables& carried, const std::function<void(Array)>& body);

// Runs `body`, which returns a new `is_done`, until that is true or for `limit` times at most.
// Returns the last `is_done`.
Array loop_until(Array is_done, int64_t limit, const Variables& carried,
                 const std::function<Array()>& body);

// One kernel for the whole of `body`, in which each input stands for one matrix of its batch.
// Afterwards each output is a batch of what the body assigned to it. The body runs once for each
// matrix of the first input, and runs that are neighbours share one of a smaller batch.
void for_each_matrix(const Variables& inputs, const Variables& outputs,
                     const std::function<void()>& body);

// A region that is being built.
class Scope {
 public:
  explicit Scope(ir::Builder& b, bool launches_are_costly = false)
      : launches_are_costly(launches_are_costly), b_(b) {}
  // With a `batch`, this is the body of a Resident.
  Scope(ir::Builder& b, Scope& outer, std::optional<int64_t> batch = {});
  Scope(const Scope&) = delete;
  ~Scope();

  ir::Builder& builder() const { return b_; }
  Scope& innermost() { return inner_ ? inner_->innermost() : *this; }

  Array parameter(ir::Value operand);
  ir::Value capture(const Scope& home, ir::Value value);
  const ir::Values& operands() const { return operands_; }  // One for each parameter.

  const bool launches_are_costly;  // As in passes::Options.

 private:
  ir::Value add_parameter(ir::Value operand);

  ir::Builder& b_;
  Scope* outer_ = nullptr;
  Scope* inner_ = nullptr;
  std::optional<int64_t> batch_;
  ir::Values operands_;
  std::unordered_map<ir::Value, ir::Value> captured_;
};

}  // namespace kermes::expand::linalg
