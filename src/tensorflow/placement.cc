#include "tensorflow/placement.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "tensorflow/checks.h"
#include "tensorflow/internals.h"
#include "tensorflow/kernels/arc_cosine.h"
#include "tensorflow/kernels/eigenvalues.h"
#include "tensorflow/kernels/extrema.h"
#include "tensorflow/kernels/gradients.h"
#include "tensorflow/kernels/images.h"
#include "tensorflow/kernels/leniency.h"
#include "tensorflow/kernels/optimisers.h"
#include "tensorflow/kernels/parallel_stack.h"
#include "tensorflow/kernels/pooling.h"
#include "tensorflow/kernels/random.h"
#include "tensorflow/kernels/segments.h"
#include "tensorflow/kernels/shapes.h"
#include "tensorflow/kernels/shifts.h"
#include "tensorflow/kernels/slices.h"
#include "tensorflow/kernels/variable_rows.h"
#include "tensorflow/misses.h"
#include "tensorflow/registry.h"
#include "tensorflow/shortcuts.h"
#include "tensorflow/type.h"

namespace kermes::tensorflow {
namespace {

using enum DataType;
using internals::Registration;

// No device has this type. It is given all of XLA's kernels, and the device borrows those it wants.
constexpr char kOnDemand[] = "KERMES_ON_DEMAND";

constexpr DataType kTypes[] = {Bool,   Int8,      Int16,      Int32,      Int64,
                               Uint8,  Uint16,    Uint32,     Uint64,     Qint8,
                               Quint8, Qint32,    Half,       Bfloat16,   Float,
                               Double, Complex64, Complex128, Float8E5M2, Float8E4M3FN};

// clang-format off
// Ops that are not compiled one by one, though XLA could. Under jit_compile they are.
constexpr std::string_view kNotCompiled[] = {
    // These would check nothing.
    "Assert", "CheckNumerics",
    // This would read an int32 in host memory as if that were on the device.
    "_EagerConst",
    // These would compile whole functions, in which no op could fall back to the CPU.
    "Case", "If", "While", "StatelessCase", "StatelessIf", "StatelessWhile",
    "PartitionedCall", "StatefulPartitionedCall", "SymbolicGradient",
    // These would refuse arguments that are in common use.
    "Dequantize", "NonMaxSuppressionV3", "NonMaxSuppressionV4",
    "TridiagonalSolve",
    // TensorFlow's own kernels need no program.
    "DeviceIndex", "VarIsInitializedOp",
};

// These are not compiled one by one either, but are in a cluster.
constexpr std::string_view kOnlyInClusters[] = {
    // These would be compiled again for each value of their inputs.
    "BroadcastArgs", "BroadcastGradientArgs", "ConcatOffset", "InvertPermutation", "ListDiff",
    "DynamicStitch", "ParallelDynamicStitch",
    // These would copy a tensor that TensorFlow's own kernels just pass on or look at.
    "EnsureShape", "PlaceholderWithDefault", "PreventGradient", "StopGradient",
};

// A cluster may also hold these, which XLA lowers only within a program.
constexpr std::string_view kStructural[] = {
    "AssignVariableOp", "Const", "FakeParam", "Identity", "IdentityN", "Rank", "ReadVariableOp",
    "Shape", "ShapeN", "Size", "VariableShape",
};

// What the gradient of a loop, or a TensorArray of fixed size, needs.
constexpr std::string_view kListOps[] = {
    "EmptyTensorList", "TensorListElementShape", "TensorListFromTensor", "TensorListGetItem",
    "TensorListLength", "TensorListPopBack", "TensorListPushBack", "TensorListReserve",
    "TensorListSetItem", "TensorListStack",
};

constexpr std::string_view kNotInClusters[] = {
    // The shapes of their results depend on values.
    "DynamicPartition", "Unique", "UniqueV2", "Where",
    // Only the adapter's kernels take every slice.
    "ResourceStridedSliceAssign", "TensorStridedSliceUpdate",
};

// TensorFlow has these for GPUs only, though they just pass tensors along. With them, a dataset
// can be prefetched to the device.
constexpr std::string_view kDatasetOps[] = {
    "GeneratorDataset", "PrefetchDataset", "OptionsDataset", "FinalizeDataset", "GetOptions",
    "AnonymousIterator", "AnonymousIteratorV2", "AnonymousIteratorV3", "IteratorV2",
    "MakeIterator", "DeleteIterator", "IteratorToStringHandle", "IteratorFromStringHandleV2",
    "IteratorGetNext", "IteratorGetNextSync", "IteratorGetNextAsOptional",
    "OptionalFromValue", "OptionalNone", "OptionalHasValue", "OptionalGetValue",
};
// clang-format on

bool contains(std::span<const std::string_view> ops, std::string_view op) {
  return std::ranges::find(ops, op) != ops.end();
}

bool has(std::string_view op, std::string_view part) { return op.find(part) != op.npos; }

// Lists, stacks and TensorFlow 1's arrays exist in XLA only within one program.
bool is_container_op(std::string_view op) {
  return has(op, "TensorList") || op.starts_with("TensorArray") || op.starts_with("Stack");
}

// XLA's forms ignore their seeds, or make other numbers of them.
bool is_random_op(std::string_view op) {
  return has(op, "Random") || has(op, "Normal") || has(op, "Multinomial") ||
         op.starts_with("StatefulUniform");
}

// XLA's forms would each run alone, and TensorFlow's own would take a tensor's handle for its
// address. tf.distribute needs neither: see kermes/_tensorflow/reduction.py.
bool is_collective_op(std::string_view op) {
  return op.starts_with("Collective") && op != "CollectiveAssignGroupV2";
}

// With no kernel, each member of a group would fall back to the one CPU, and wait for the others.
void refuse_collective(const std::string& op) {
  register_kernel({.op = op, .priority = -1}, [](const Node& node) -> Kernel {
    unimplemented(node.op(), " does not run on a KERMES device. Use the all_reduce or all_gather ",
                  "of tf.distribute.get_replica_context(), or put this op on the CPU");
  });
}

void borrow(const Registration& kernel, Definition definition) {
  definition.device_type = kDeviceType;
  internals::register_kernel(definition.serialize(), kernel.factory);
}

void borrow_on_demand(const Registration& kernel, Definition definition) {
  definition.device_type = kDeviceType;
  Wrapper wrap = find_shape_kernel(definition.op);
  if (!wrap) wrap = find_slice_kernel(definition.op);
  register_kernel(definition, [wrap, make = borrowed(kernel.factory)](const Node& node) {
    Kernel kernel = shortcuts::add(make(node));
    return lenient(node, wrap ? wrap(node, kernel) : kernel);
  });
}

void adopt_on_demand(const Registration& kernel, Definition definition) {
  const std::string op = definition.op;
  if (contains(kListOps, op)) return allow_in_clusters(std::move(definition));
  if (contains(kNotCompiled, op) || is_container_op(op) || is_random_op(op)) return;
  if (op == "AddN" || op == "ZerosLike") allow_in_clusters({.op = op, .types = {{"T", {Variant}}}});
  auto is_array = [](DataType type) { return std::ranges::count(kTypes, type) > 0; };
  if (!definition.keep_types(is_array)) return;
  for (const Definition& part : without_misses(std::move(definition))) {
    if (!contains(kNotInClusters, op)) allow_in_clusters(part);
    if (!contains(kOnlyInClusters, op)) borrow_on_demand(kernel, part);
  }
}

// A DEFAULT kernel serves every device that has none of its own for the op.
void adjust_default(const Registration& kernel, Definition definition) {
  bool is_list_op = has(definition.op, "TensorList");
  if (is_list_op && definition.types.contains("element_dtype")) {
    // The kernel would take a tensor's handle for its address, and crash. So lists live on the CPU.
    definition.types["element_dtype"] = {Unused};
    internals::redefine_kernel(kernel, definition.serialize());
  } else if (definition.op == "VarHandleOp" && definition.allows(Float)) {
    // An int32 variable must be on the device, for a compiled function to use it.
    definition.types["dtype"] = {Int32};
    borrow(kernel, std::move(definition));
  } else if (definition.op == "AssignVariableOp" && !definition.allows(Variant)) {
    definition.device_type = kDeviceType;  // So that it waits for the checks of its value.
    register_kernel(definition, borrowed(kernel.factory));
  } else if (is_list_op || (definition.allows(Variant) && !definition.op.starts_with('_') &&
                            definition.types.contains("T"))) {
    // Prefer the CPU, or each turn of a loop would copy its lists to the device and back.
    definition.priority = -1;
    borrow(kernel, std::move(definition));
  }
}

}  // namespace

void register_kernels() {
  internals::register_on_demand_kernels(kOnDemand, kTypes);
  std::set<std::string> collectives;
  for (const Registration& kernel : start_registering()) {
    Definition definition = Definition::parse(kernel.definition);
    if (is_collective_op(definition.op)) {
      collectives.insert(definition.op);
    } else if (definition.device_type == kOnDemand) {
      adopt_on_demand(kernel, std::move(definition));
    } else if (definition.device_type == "DEFAULT") {
      adjust_default(kernel, std::move(definition));
    } else if (definition.device_type == "CPU" && definition.op == "_ParallelConcatUpdate" &&
               definition.allows(Int32)) {
      definition.host_arguments = {"value", "update", "output"};  // See parallel_stack.cc.
      borrow(kernel, std::move(definition));
    } else if (definition.device_type == "GPU" && contains(kDatasetOps, definition.op)) {
      borrow(kernel, std::move(definition));
    }
  }
  std::ranges::for_each(collectives, refuse_collective);
  for (std::string_view op : kStructural) allow_in_clusters({.op = std::string(op)});
  register_arc_cosine_kernel();
  register_check_op();
  register_eigenvalue_lowerings();
  register_extremum_kernels();
  register_gradient_kernels();
  register_image_kernels();
  register_optimiser_kernels();
  register_parallel_stack_kernels();
  register_pooling_kernels();
  register_random_kernels();
  register_segment_kernels();
  register_shift_kernels();
  register_variable_row_kernels();
}

}  // namespace kermes::tensorflow
