// Writes a kernel. Addresses are index expressions, so a load finds out by itself whether it is
// one scalar, one vector or a gather. Equal pure instructions are emitted once, and a scalar that
// meets a vector is splatted.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/index.h"
#include "kernel/kernel.h"
#include "support/error.h"

namespace kermes::kernel {

struct MatrixInstruction;

using ir::Index;
using ir::Indices;
using Values = std::vector<Value>;

// An array, or the part of it from `base` on.
struct ArrayRef {
  int id = -1;
  Index base;
};

// Thrown when the range of an index expression, or of a part of one, does not fit the index type.
struct IndexOverflow : Error {
  IndexOverflow() : Error(ErrorCode::Internal, "an index does not fit the kernel's index type") {}
};

class Builder {
 public:
  Builder(std::string name, ir::ElementType index_type);
  Kernel finish();

  ArrayRef argument(std::string name, ir::ElementType element, int64_t size);
  ArrayRef shared(std::string name, ir::ElementType element, int64_t size);
  const Array& array(const ArrayRef& ref) const { return kernel_.arrays[ref.id]; }

  // Each sets the kernel's launch size, and is called at most once.
  Index group_id(int64_t groups);
  Index thread_id(int threads);

  // The index 0, 1, ... count - 1 across the lanes of a vector. An expression that uses it is a
  // vector; it may use lanes of one count only.
  Index lanes(int count);
  int lanes_of(const Index& index) const;
  // An integer computed at run time, which the caller knows to lie in [min, max].
  Index index_of(Value value, int64_t min, int64_t max);
  Value value_of(const Index& index);
  // Folded to a constant where the ranges decide it.
  Value less(const Index& a, const Index& b);

  Value constant(ir::Scalar value, int lanes = 1);
  Value constant(ir::ElementType element, double value, int lanes = 1);
  // Any element-wise op but Convert and Bitcast. F16 and BF16 are computed in F32 and rounded.
  Value math(ir::Opcode opcode, Values operands);
  Value convert(Value x, ir::ElementType to);
  Value bitcast(Value x, ir::ElementType to);  // The lanes change if the element's size does.
  Value mul_add(Value a, Value b, Value c);
  Value both(Value a, Value b);     // Logical and, where null stands for true.
  Value splat(Value x, int lanes);  // `x` is a scalar or already has those lanes.
  Value shuffle(Value a, Value b, std::vector<int> picks);
  Value extract(Value vector, int first, int count = 1);
  Value join(const Values& parts);

  // Where `mask` is false the offset may lie outside the array, and the value is arbitrary.
  Value load(const ArrayRef& array, const Index& offset, Value mask = nullptr);
  void store(const ArrayRef& array, const Index& offset, Value value);
  void prefetch(const ArrayRef& array, const Index& offset);

  Value variable(Value initial);
  Value get(Value variable);
  void set(Value variable, Value value);

  void loop(const Index& count, const std::function<void(Index)>& body);
  // A constant condition emits one side alone, and null stands for true.
  void when(Value condition, const std::function<void()>& body,
            const std::function<void()>& otherwise = nullptr);
  void repeat(const std::function<Value()>& body);  // Again while it returns true.

  void subroutine(const std::function<void()>& body);
  // Each array is taken from its base.
  void multiply(const Microkernel& tile, const ArrayRef& left, const ArrayRef& right,
                const Index& trips, const ArrayRef& sums, Value adds);

  void barrier();
  void full_barrier();
  Value exchange_lanes(Value x, int lane_xor);
  Value larger(Value a, Value b);
  Value exp2(Value x);
  Value compare_exchange(const ArrayRef& array, const Index& offset, Value expected, Value desired);
  Value atomic_exchange(const ArrayRef& array, const Index& offset, Value value);
  void atomic_add(const ArrayRef& array, const Index& offset, Value value);
  // Every lane of the wave must reach this together.
  Value multiply(const MatrixInstruction& instruction, Value left, Value right, Value sums);
  // A store to a shared array that may be unfinished until `await_copies`. It is a Copy if `value`
  // comes straight from an argument, as 4, 8 or 16 bytes that are aligned at both ends.
  void copy(const ArrayRef& array, const Index& offset, Value value);
  void await_copies();
  void fence();

  // Whether `value` may be used at the point being written.
  bool is_visible(Value value) const;

 private:
  Instruction* append(Instruction instruction);
  Value pure(Instruction instruction);
  void fill(Block& block, const std::function<void()>& body);
  Values with_equal_lanes(Values operands);
  int alignment(const ArrayRef& array, const Index& offset) const;
  void require_room(double magnitude) const;
  Value index_op(Op op, Value a, int64_t b);
  Value value_of(const Index::Atom& atom);

  Kernel kernel_;
  std::vector<Block*> open_;         // Outermost first.
  std::vector<const Block*> homes_;  // The block of each instruction, by id.
  std::unordered_multimap<size_t, Value> pure_;
  struct IndexVariable {
    Value value;  // Null for the lanes of a vector.
    int lanes;
  };
  std::vector<IndexVariable> variables_;  // By id.
  std::unordered_map<Value, int> variable_ids_;
  std::unordered_map<int, Index> lanes_;  // By count.
};

// The constant's value, if `value` is one.
std::optional<ir::Scalar> constant_value(Value value);

}  // namespace kermes::kernel
