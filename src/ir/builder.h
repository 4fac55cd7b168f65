// Builds one region. Each op is verified as it is added, so a bad shape or attribute throws
// InvalidArgument, naming the op and the current location.
#pragma once

#include "ir/op.h"

namespace kermes::ir {

class Builder {
 public:
  Location location;  // Given to the ops that follow.

  Value parameter(Type type);
  Values parameters(const std::vector<Type>& types);
  RegionPtr finish(Values results);

  Value constant(Scalar value, Dims dims = {});   // The same value everywhere.
  Value constant_like(Value like, double value);  // Of the type and shape of `like`.
  Value literal(Type type, Bytes data);           // Row-major; a Constant if all are equal.
  Value iota(Type type, int64_t dim);

  // Any element-wise op but Convert and Bitcast. Operands have one shape.
  Value apply(Opcode opcode, Values operands);
  Value convert(Value x, ElementType to);
  Value bitcast(Value x, ElementType to);  // Between types of one width.

  // Dimension i of `x` becomes dimension mapping[i]; one of size 1 may grow.
  Value broadcast(Value x, Dims dims, Dims mapping = {});
  Value transpose(Value x, Dims permutation);  // Result dimension i is x's permutation[i].
  Value reshape(Value x, Dims dims);
  Value slice(Value x, Dims starts, const Dims& limits, Dims strides = {});
  Value reverse(Value x, Dims dims);
  // The result has the shape [positions..., sizes...], twice the rank of `x`.
  Value windows(Value x, const Dims& sizes, Windowing windowing);
  Value pad(Value x, Value fill, Padding padding);
  Value concatenate(Values pieces, int64_t dim);
  Value dynamic_slice(Value x, const Values& starts, Dims sizes);
  Value gather(Value x, Value indices, Indexing indexing, Dims dims);

  Value update(Value x, Value patch, const Values& starts);  // dynamic_update_slice

  // A combiner takes N current scalars, then N new ones, and returns N. It holds only
  // element-wise ops and constants, all of rank 0.
  Values scatter(const Values& inputs, Value indices, const Values& updates, Indexing indexing,
                 RegionPtr combiner);
  // A scatter that adds floats, and that ends some of its running sums early. `slots` has an i32
  // for each index. Where that is not negative, the window's update is added as usual, and then the
  // window's sums move to that row of the second result, [partials, window...], and leave -0
  // behind. A row whose window is dropped is arbitrary.
  Values blocked_scatter(Value input, Value indices, Value slots, Value updates, Indexing indexing,
                         int64_t partials);
  // `dims` ascend. The combiner may be applied in any order.
  Values reduce(const Values& inputs, const Values& inits, Dims dims, RegionPtr combiner);
  Value reduce(Value x, Opcode opcode, Dims dims);  // From the opcode's identity.
  // Both operands have one element type. Sums are kept in at least 32 bits.
  Value dot(Value lhs, Value rhs, Contraction labels, Type type);
  // The same, but terms past a batch's element of `depths` may be left out. Its operands are
  // gathers, perhaps masked, which are far too large to store.
  Value ragged_dot(Value lhs, Value rhs, Value depths, Contraction labels, Type type);
  // The comparator takes a pair of elements from each operand, and says if the first precedes.
  Values sort(const Values& operands, Sorting sorting, RegionPtr comparator);

  // Returns its operands. What is computed from them is not merged with earlier work, nor run with
  // it.
  Values barrier(Values operands, Placement placement = {});
  // Both regions take all the operands. The body returns new values for the first N, which are
  // the results; the rest do not change. With a trip count, the condition need not be run.
  Values while_loop(Values operands, RegionPtr condition, RegionPtr body,
                    std::optional<int64_t> trip_count = std::nullopt);
  // Every branch takes all the operands. An i32 index out of range means the last branch.
  Values case_of(Value index, const Values& operands, std::vector<RegionPtr> branches);
  // Runs `body` for each index of the first operand's first dimension, and stacks its results.
  // Neighbouring runs share a slice of an operand that has fewer. All of it, loops included, is one
  // kernel, with a workgroup or a host thread for each index: for small problems and serial steps.
  Values resident(Values operands, RegionPtr body);

  // Adds an op as it is given. The methods above all end here.
  const Op& add(Op op);

 private:
  Value add(Opcode opcode, Values operands, Type type, Attribute attribute = {});

  Region region_;
};

// The combiner that applies one element-wise op.
RegionPtr binary_region(Opcode opcode, ElementType type);

}  // namespace kermes::ir
