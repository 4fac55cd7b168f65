// The code for one element of any value in a fusion, shared by every schedule. A schedule supplies
// the loops and the anchor; this supplies all that was fused around them. An index that uses
// Builder::lanes gives a vector of elements.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "kernel/builder.h"
#include "plan/plan.h"

namespace kermes::schedule {

using ir::Dims;
using ir::Index;
using ir::Indices;

// A fusion's parameters, then the results that reuse none of them.
using Arguments = std::vector<kernel::ArrayRef>;

// Declares them as the kernel's own, so it comes before any shared array.
Arguments declare_arguments(kernel::Builder& b, const plan::Fusion& fusion);

// An element-wise op, on elements of its operands.
kernel::Value apply(kernel::Builder& b, const ir::Op& op, kernel::Values operands);

class Elements {
 public:
  Elements(kernel::Builder& b, const plan::Fusion& fusion, const Arguments& arguments);
  // For a region whose parameters and anchors will all be supplied.
  Elements(kernel::Builder& b, const ir::Region& region) : b_(b), body_(region) {}

  // Gives the elements at some offsets, which are out of range only where the mask is false.
  using Source = std::function<kernel::Value(const Index& offset, kernel::Value mask)>;
  void supply(ir::Value value, Source source) { sources_[value] = std::move(source); }

  // The element at a row-major offset. It may be a scalar if all lanes would be equal.
  kernel::Value at(ir::Value value, const Index& offset);
  kernel::Value at(ir::Value value, const Indices& indices);
  kernel::Values at(const ir::Values& values, const Index& offset);

  // Emits the loads behind an element, and none of the work that would wait for them. `at` then
  // finds them done.
  void start_loads(ir::Value value, const Indices& indices);

  // Within `body`, elements are wanted only where `mask` holds, so memory is read only there.
  void only_where(kernel::Value mask, const std::function<void()>& body);

  // A copy that only prefetches what it would read, so its elements mean nothing.
  Elements prefetching() const;

  // Gives a value its element for the place being worked on. It is then that at any index, so
  // nothing may read the value elsewhere.
  void bind(ir::Value value, kernel::Value element) { bound_[value] = element; }
  void bind(const ir::Op& op, const kernel::Values& elements);

  // Computes and stores one element of each result that has `size` elements.
  void store_results(const Index& offset, int64_t size);
  const kernel::ArrayRef& result(int i) const { return results_[i]; }

  // For a Reduce: its inputs at an offset, and its initial values.
  kernel::Values inputs_at(const ir::Op& reduce, const Index& offset);
  kernel::Values initial_values(const ir::Op& reduce);
  // Applies a region of scalar arithmetic.
  kernel::Values evaluate(const ir::Region& region, const kernel::Values& arguments);
  // Applies a Reduce's or Scatter's combiner.
  kernel::Values combine(const ir::Op& op, const kernel::Values& current,
                         const kernel::Values& next);

  // Where an element of an Update's patch goes.
  Index patched(const ir::Op& update, const Index& offset);
  // Stores one element of each Update's patch in its place, and of each result of the same size.
  void store_patches(const Index& offset, int64_t size);

  struct Scattered {
    Index offset;          // In the results.
    kernel::Value inside;  // A scalar, if the lanes lie within one window. Null for always.
    kernel::Values updates;
  };
  Scattered scattered(const ir::Op& scatter, const Index& offset);
  // The same without the updates.
  Scattered destination(const ir::Op& scatter, const Index& offset);
  // Applies one of a Scatter's updates, which no other thread's may meet.
  void store_scattered(const ir::Op& scatter, const Index& offset);

  // For a BlockedScatter: runs `move` if this update's sum goes to the partial sums, with its
  // offset there, and else `stay`.
  void by_slot(const ir::Op& scatter, const Index& offset,
               const std::function<void(const Index& partial)>& move,
               const std::function<void()>& stay);

  // If set, receives every index that memory or a value depends on; see Probe.
  std::vector<Index>* trace = nullptr;

 private:
  using Compute = std::function<kernel::Value()>;

  kernel::Value compute(ir::Value value, const Indices& indices, const Index& offset);
  kernel::Value reduced(const ir::Op& op, const Indices& indices);
  kernel::Value padded(const ir::Op& op, const Indices& indices);
  std::optional<Indices> nearest_within(const ir::Op& pad, const Indices& indices,
                                        kernel::Value* inside);
  kernel::Value concatenated(const ir::Op& op, const Indices& indices, size_t first, size_t count,
                             int64_t start);
  kernel::Value choose(kernel::Value condition, kernel::Type type, const Compute& if_true,
                       const Compute& if_false);
  kernel::Type type_at(const ir::Op& op, const Indices& indices) const;
  Index clamped(kernel::Value start, int64_t limit, kernel::Value* inside = nullptr);
  Indices shifted(const ir::Op& op, size_t first_start, const Dims& window, Indices indices);
  Indices indexed(const ir::Op& op, ir::Value starts, const Dims& dims, const Indices& indices,
                  kernel::Value* inside);
  Index traced(Index index);
  std::optional<Indices> tamed(const Indices& indices, const ir::Type& type);

  struct Known {
    kernel::Value element;
    kernel::Value mask;  // The lanes that it is right for; null for all.
  };

  kernel::Builder& b_;
  const ir::Region& body_;
  std::vector<kernel::ArrayRef> parameters_, results_;
  std::unordered_map<ir::Value, kernel::Value> bound_;
  std::unordered_map<ir::Value, Source> sources_;
  std::unordered_map<ir::Value, std::unordered_map<Index, Known>> known_;
  bool prefetches_ = false;
  // Those whose loads were started early. They do not branch, which would wait for the loads.
  std::unordered_set<const ir::Op*> clamped_pads_;
  kernel::Value mask_ = nullptr;  // The lanes that matter; others' indices may be out of range.
};

}  // namespace kermes::schedule
