// One StableHLO op on its way into the IR, as its rule sees it. The program is not trusted, so
// every accessor checks, and throws InvalidArgument naming the op and the user's source line.
#pragma once

#include <functional>
#include <unordered_map>

#include "import/check.h"
#include "import/tree.h"
#include "ir/builder.h"

namespace kermes::import {

class Meshes;
struct DeviceConfig;

// What all the ops of a module share.
struct Translation {
  const DeviceConfig& device_config;
  const Meshes& meshes;
  std::unordered_map<std::string_view, const tree::Op*> functions;
  int64_t size = 0;  // Values made so far. Inlining could make exponentially many.
  int depth = 0;     // Calls and regions that are open.
  int manual = 0;    // Open regions that are written for one partition.
  ir::Value seed;    // Of the region being built, if it has one: see seed.h.

  std::vector<Check>* checks = nullptr;  // Null unless the program may be a test.
  const ir::Builder* main = nullptr;
  ir::Values checked;  // Values of `main`, two for each check.
};

// The tensors that stand for each value in reach, by its id.
using Bindings = std::unordered_map<int64_t, ir::Values>;

class Site {
 public:
  Site(Translation& translation, const Bindings& bindings, ir::Builder& builder,
       const tree::Op& source);

  ir::Builder& b;
  const tree::Op& op;

  // Tuples are flattened, both here and in what a rule returns.
  ir::Values operands;
  std::vector<ir::Type> result_types;

  ir::Value operand(int64_t i) const;
  ir::Values operand_range(int64_t begin, int64_t end) const;
  // One operand for each result, from `first` on, in that result's element type: a combiner may
  // work in a wider type than its inputs have.
  ir::Values promoted_operands(int64_t first) const;
  const ir::Type& result_type(int64_t i = 0) const;

  template <typename T>
  const T& attribute(std::string_view name) const {
    const T* value = tree::find<T>(op.attributes, name);
    if (!value) reject(std::string(name) + " is missing or of the wrong kind");
    return *value;
  }
  int64_t integer(std::string_view name) const { return attribute<int64_t>(name); }
  std::string_view text(std::string_view name) const { return attribute<std::string_view>(name); }
  ir::Dims dims(std::string_view name) const;           // Empty if the op has no such attribute.
  void set_dims(std::string_view name, ir::Dims dims);  // In place of the attribute.
  int64_t dimension(std::string_view name, int64_t rank) const;

  // Adds a function's ops, or a region's, in place of this op.
  ir::Values inline_call(std::string_view function);
  ir::Values inline_region();
  ir::Values inline_text(std::string_view module);  // StableHLO that has one function.
  ir::Values inline_manual_region(const ir::Values& arguments);

  // The values from around the op that its regions use, but for constants, which are copied in.
  ir::Values captures() const;
  // Adds the ops of region `i` to `inner`, where `inside` stands for `captured`.
  ir::Values translate_region(size_t i, ir::Builder& inner, const ir::Values& arguments,
                              const ir::Values& captured, const ir::Values& inside,
                              ir::Value seed = {}) const;
  // Region `i` on its own: it takes its parameters, and then `captured`.
  ir::RegionPtr region(size_t i, const ir::Values& captured) const;
  // The same, where it works on scalars.
  ir::RegionPtr scalar_region(size_t i, const ir::Values& captured = {}) const;
  ir::RegionPtr function(std::string_view name) const;

  // Makes the actual and the expected value results of the program, for its caller to compare.
  void add_check(Check check, const ir::Values& values);

  int64_t serial_number() const { return translation_.size; }  // No two sites share one.
  ir::Value seed() const { return translation_.seed; }
  const DeviceConfig& device_config() const { return translation_.device_config; }
  const Meshes& meshes() const { return translation_.meshes; }
  bool is_manual() const { return translation_.manual > 0; }

  void require(bool holds, std::string_view rule) const {
    if (!holds) reject(rule);
  }
  void require_results(const ir::Values& results) const;  // To be of `result_types`.
  [[noreturn]] void reject(std::string_view rule) const;
  [[noreturn]] void unsupported(std::string_view what) const;

 private:
  const tree::Block& block(size_t i) const;
  const tree::Block& body_of(std::string_view function) const;
  ir::Values translate_in(ir::Builder& inner, const tree::Block& block, const ir::Values& arguments,
                          Bindings bindings, ir::Value seed) const;
  ir::RegionPtr finish_static(ir::Builder& inner, ir::Values results) const;
  void for_each_capture(const tree::Block& block, const std::function<void(int64_t)>& visit) const;

  Translation& translation_;
  const Bindings& bindings_;
  std::vector<std::pair<std::string_view, ir::Dims>> replaced_dims_;
};

}  // namespace kermes::import
