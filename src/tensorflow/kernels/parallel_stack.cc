#include "tensorflow/kernels/parallel_stack.h"

#include <algorithm>

#include "tensorflow/internals.h"
#include "tensorflow/program.h"
#include "tensorflow/registry.h"

namespace kermes::tensorflow {
namespace {

Kernel make_start(const Node& node) {
  return [type = Type{node.type("dtype"), node.shape("shape")}](const Call& call) {
    if (type.element == DataType::Int32) return call.set_output(0, type, nullptr);
    Program p(call);
    p.finish(p.zeros(type));
  };
}

// Only the change to the first input counts: nothing reads the output.
Kernel make_update(const Node& node) {
  return [row = node.integer("loc")](const Call& call) {
    static std::mutex mutex;  // The rows of one tensor arrive on different threads.
    std::lock_guard lock(mutex);
    Program p(call);
    std::vector operands{p.input(0), p.input(1), p.upload({DataType::Int64, {}}, &row)};
    Type type = operands[0].type;
    operands.resize(2 + type.dims.size(), p.zeros({DataType::Int64, {}}));
    if (type.size() != 0) {
      Buffer filled = p.run(p.op("dynamic_update_slice", operands, type));
      internals::set_buffer(internals::input(call.context(), 0), filled.release());
    }
    call.set_output(0, {type.element, {0}}, nullptr);
  };
}

}  // namespace

void register_parallel_stack_kernels() {
  std::vector<DataType> types = number_types();
  std::ranges::replace(types, DataType::Int32, DataType::Bool);
  register_kernel({.op = "_ParallelConcatStart", .types = {{"dtype", types}}}, make_start);
  register_kernel({.op = "_ParallelConcatUpdate", .types = {{"T", types}}}, make_update);
  // An int32 is used in host memory, so it is made there. The CPU's kernel fills it.
  register_kernel({.op = "_ParallelConcatStart",
                   .types = {{"dtype", {DataType::Int32}}},
                   .host_arguments = {"output"}},
                  make_start);
}

}  // namespace kermes::tensorflow
