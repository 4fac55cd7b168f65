// The part of one operand that a workgroup multiplies at a time, as [outer, k], where "outer" is m
// for the left operand and n for the right. It goes from global memory to registers, along
// whichever axis is contiguous there; then to shared memory, transposed if need be so that k is
// contiguous; and from there to each wave, as the fragments that its matrix instruction takes.
#pragma once

#include "schedule/gpu/tile/span.h"
#include "schedule/gpu/tile/swizzle.h"
#include "schedule/gpu/tile/tiling.h"

namespace kermes::schedule::gpu {

// A wave's operands for one step: by fragment, then by instruction within the step. Lanes that the
// instruction sets apart along k hold consecutive runs of Tiling::lane_step elements. That need not
// be the instruction's own order, but it is the same for both operands.
using Fragments = std::vector<kernel::Values>;

// The vectors in which a panel of `size` rows is read from global memory.
struct Reading {
  bool along_depth = true;
  int lanes = 1;
};
Reading choose_reading(const kernel::Gpu& gpu, const Tiling& tiling, int size,
                       const OperandShape& shape);

class Panel {
 public:
  enum class Role { Left, Right };
  // Gives elements whose loads have been started. To compute with them is to wait for those.
  using Pending = std::function<kernel::Value()>;
  struct Operand {
    // One of the two indices may have lanes.
    std::function<Pending(const Index& outer, const Index& k)> load;
    OperandShape shape;
    std::optional<ir::ElementType> stored;  // Its type, if it is an array in memory as it is.
  };
  // A part of the operand, and the buffer that it goes to.
  struct Block {
    Span outer, k;
    Index buffer;
  };

  Panel(kernel::Builder& b, const kernel::Gpu& gpu, const Tiling& tiling, Role role,
        Operand operand, Index thread);

  // Starts the loads. With two buffers it may also write the block's, which must be free.
  void fetch(const Block& block);
  // Writes the block, which need not have been fetched, with zeros for each k that the block does
  // not own. It may be read after Builder::await_copies and a barrier.
  void store_to_shared(const Block& block);
  Fragments read(const Index& step, const Index& buffer) const;

 private:
  int outer_lanes() const { return reading_.along_depth ? 1 : reading_.lanes; }
  int depth_lanes() const { return reading_.along_depth ? reading_.lanes : 1; }
  int cell() const { return kVectorBytes / byte_size(t_.instruction.operand); }
  int choose_piece_depth() const;
  kernel::Layout deal_pieces() const;
  kernel::Steps readers(Role role) const;
  std::vector<Pending> load(const Block& block) const;
  void write(const Block& block, const std::vector<Pending>& loaded);
  kernel::Value operand(const kernel::Values& runs, int instruction) const;

  kernel::Builder& b_;
  const Tiling& t_;
  const Tiling::Side& side_;
  const kernel::Layout& layout_;  // Of the instruction's operand.
  Operand operand_;
  Index thread_;
  Reading reading_;
  // A thread moves pieces of outer_lanes() rows and this much of k, and writes each row at once.
  int piece_depth_;
  kernel::Layout pieces_;  // By thread, and by that thread's turn.
  kernel::Steps readers_;
  Swizzle swizzle_;
  kernel::ArrayRef shared_;
  bool is_copied_;
  std::vector<Pending> fetched_;
};

}  // namespace kermes::schedule::gpu
