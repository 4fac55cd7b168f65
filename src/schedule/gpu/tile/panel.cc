#include "schedule/gpu/tile/panel.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace kermes::schedule::gpu {

using kernel::across;
using kernel::copies;
using kernel::down;
using kernel::Layout;
using kernel::Step;
using kernel::Steps;
using kernel::Value;
using kernel::Values;

namespace {

constexpr int kWordBytes = 4;
constexpr int kThreadsAlongLine = 8;  // With 16 bytes each, they read a whole cache line.

}  // namespace

Reading choose_reading(const kernel::Gpu& gpu, const Tiling& t, int size,
                       const OperandShape& shape) {
  auto [runs, outer, depth] = shape;
  // Threads follow k if they find longer runs there, counting only what lies within the panel.
  bool along_depth = runs.depth >= std::min<int64_t>(runs.outer, t.depth);
  int bytes = byte_size(t.instruction.operand), share = size * t.depth / t.threads();
  // A thread that transposes needs enough of k to write whole words.
  if (!along_depth) share /= std::max(kWordBytes / bytes, 1);
  int lanes = std::clamp(share, 1, kVectorBytes / bytes);
  // If a vector may lie at any address, an axis that is all one run may be of any length.
  int64_t run = along_depth ? runs.depth : runs.outer, extent = along_depth ? depth : outer;
  bool is_free =
      gpu.loads_unaligned_vectors && run == extent && extent >= (along_depth ? t.depth : size);
  return {along_depth, is_free ? lanes : static_cast<int>(std::gcd(run, lanes))};
}

Panel::Panel(kernel::Builder& b, const kernel::Gpu& gpu, const Tiling& t, Role role,
             Operand operand, Index thread)
    : b_(b),
      t_(t),
      side_(role == Role::Left ? t.rows : t.columns),
      layout_(role == Role::Left ? t.instruction.left : t.instruction.right),
      operand_(std::move(operand)),
      thread_(std::move(thread)),
      reading_(choose_reading(gpu, t, side_.size, operand_.shape)),
      piece_depth_(choose_piece_depth()),
      pieces_(deal_pieces()),
      readers_(readers(role)),
      swizzle_(side_.size, t.depth, byte_size(t.instruction.operand), readers_, pieces_.lane_bits,
               piece_depth_ * byte_size(t.instruction.operand)),
      shared_(b.shared(role == Role::Left ? "left" : "right", t.instruction.operand,
                       int64_t{t.buffers} * side_.size * t.depth)),
      is_copied_(gpu.has_async_copies && t.buffers == 2 && depth_lanes() == cell() &&
                 operand_.stored == t.instruction.operand) {}

int Panel::choose_piece_depth() const {
  if (reading_.along_depth) return reading_.lanes;
  return std::min(side_.size * t_.depth / t_.threads() / reading_.lanes, cell());
}

// Neighbouring threads read neighbouring vectors. Those that transpose also fill a cell between
// them, since its words are in different banks.
Layout Panel::deal_pieces() const {
  Steps order = across(t_.depth / piece_depth_, piece_depth_) + down(side_.size);
  if (!reading_.along_depth) {
    int line = std::min(kThreadsAlongLine * reading_.lanes, side_.size);
    order = down(line / reading_.lanes, reading_.lanes) +
            across(cell() / piece_depth_, piece_depth_) + down(side_.size / line, line) +
            across(t_.depth / cell(), cell());
  }
  auto turns = order.begin() + std::countr_zero<unsigned>(t_.threads());
  return {{order.begin(), turns}, {turns, order.end()}};
}

Steps Panel::readers(Role role) const {
  Steps steps;
  for (int k = t_.lane_step(); Step step : layout_.lane_bits) {
    steps.push_back({side_.spread(step.row), step.column > 0 ? std::exchange(k, 2 * k) : 0});
  }
  Steps waves = down(side_.waves, side_.wave_stride());
  return role == Role::Left ? steps + copies(t_.columns.waves) + waves
                            : steps + waves + copies(t_.rows.waves);
}

std::vector<Panel::Pending> Panel::load(const Block& block) const {
  std::vector<Pending> loaded;
  for (int turn = 0; turn < pieces_.elements(); ++turn) {
    Layout::Place piece = pieces_.place(thread_, turn);
    if (piece.row.min() >= side_.covered()) break;
    for (int k = 0; k < piece_depth_; k += depth_lanes()) {
      loaded.push_back(operand_.load(block.outer.at(piece.row, outer_lanes()),
                                     block.k.at(piece.column + k, depth_lanes())));
    }
  }
  return loaded;
}

void Panel::fetch(const Block& block) {
  if (is_copied_) return write(block, load(block));
  fetched_ = load(block);
}

void Panel::store_to_shared(const Block& block) {
  if (!is_copied_) write(block, fetched_.empty() ? load(block) : std::exchange(fetched_, {}));
}

void Panel::write(const Block& block, const std::vector<Pending>& loaded) {
  auto next = loaded.begin();
  ir::ElementType type = t_.instruction.operand;
  for (int turn = 0; turn < pieces_.elements(); ++turn) {
    Layout::Place piece = pieces_.place(thread_, turn);
    if (piece.row.min() >= side_.covered()) break;
    Values vectors;
    for (int k = 0; k < piece_depth_; k += depth_lanes()) {
      Value x = b_.convert((*next++)(), type);
      // Both operands are zeroed: zero times a stray infinity would be NaN.
      if (Value is_owned = block.k.owns(piece.column + k, depth_lanes()))
        x = b_.math(ir::Opcode::Select, {is_owned, x, b_.constant(ir::Scalar{type})});
      vectors.push_back(b_.splat(x, reading_.lanes));
    }
    for (int row = 0; row < outer_lanes(); ++row) {
      Values parts;
      for (Value vector : vectors) parts.push_back(b_.extract(vector, row, depth_lanes()));
      Index offset = swizzle_.offset(
          b_,
          {{pieces_.lane_bits, thread_}, {pieces_.element_bits, turn}, {down(outer_lanes()), row}},
          piece_depth_);
      offset = offset + block.buffer * side_.size * t_.depth;
      is_copied_ ? b_.copy(shared_, offset, b_.join(parts))
                 : b_.store(shared_, offset, b_.join(parts));
    }
  }
}

// One instruction's share of a lane's `runs` along k, which are one for each of the lane's rows.
Value Panel::operand(const Values& runs, int instruction) const {
  int first = instruction * t_.lane_depth();
  if (runs.size() == 1) return b_.extract(runs[0], first, t_.lane_depth());
  std::vector<int> taken(runs.size());
  Values elements;
  for (int element = 0; element < layout_.elements(); ++element) {
    int run = 0;
    for (int bit = std::ssize(layout_.element_bits); bit-- > 0;) {
      if (layout_.element_bits[bit].row > 0) run = 2 * run + (element >> bit & 1);
    }
    elements.push_back(b_.extract(runs[run], first + taken[run]++));
  }
  return b_.join(elements);
}

Fragments Panel::read(const Index& step, const Index& buffer) const {
  int interleave = side_.interleave, cells = t_.lane_step() / cell();
  Steps lane_rows;
  for (Step bit : layout_.element_bits) {
    if (bit.row > 0) lane_rows.push_back({side_.spread(bit.row), 0});
  }
  Steps by_fragment =
      down(interleave, side_.turn) + down(side_.fragments() / interleave, side_.fragment_stride());
  Fragments fragments(side_.fragments());
  for (int fragment = 0; fragment < side_.fragments(); ++fragment) {
    Values runs;
    for (int row = 0; row < 1 << lane_rows.size(); ++row) {
      Values parts;
      for (int part = 0; part < cells; ++part) {
        Index offset = swizzle_.offset(b_,
                                       {{readers_, thread_},
                                        {across(t_.steps(), t_.step_depth()), step},
                                        {by_fragment, fragment},
                                        {lane_rows, row},
                                        {across(cells, cell()), part}},
                                       cell());
        parts.push_back(b_.load(shared_, offset + buffer * side_.size * t_.depth));
      }
      runs.push_back(b_.join(parts));
    }
    for (int i = 0; i < t_.lane_step() / t_.lane_depth(); ++i) {
      fragments[fragment].push_back(operand(runs, i));
    }
  }
  return fragments;
}

}  // namespace kermes::schedule::gpu
