// A product of blocks on matrix cores. The waves share out one operand, which is held in registers,
// and each reads all of the other from shared memory. The held one takes the side of the
// instruction whose lanes the sums keep, so that these can be the held operand of a next product as
// they lie.

#include <algorithm>
#include <bit>

#include "ir/dot.h"
#include "schedule/gpu/block/stage.h"
#include "schedule/gpu/block/sums.h"
#include "schedule/gpu/grid.h"

namespace kermes::schedule::gpu::block {

using kernel::Step;
using kernel::Value;

namespace {

int bit_of(int64_t power) { return std::countr_zero<uint64_t>(power); }

// One operand. Its lists of steps pair off with the result's and with the other operand's.
struct Side {
  Side(const ir::Op& dot, int index, const Dims& own, const Dims& summed)
      : value(dot.operands[index]), in_result(steps_of(dot.type().dims, own)) {
    const auto& labels =
        index == 0 ? dot.get<ir::Contraction>().lhs : dot.get<ir::Contraction>().rhs;
    auto steps = [&](Dims chosen) {
      for (int64_t& label : chosen) label = ir::position(labels, label);
      return steps_of(value.dims(), chosen);
    };
    outer = steps(own);
    depth = steps(summed);
  }

  ir::Value value;
  Steps in_result, outer, depth;
};

class Product {
 public:
  Product(Workgroup& group, Scope& scope, const ir::Op& dot, const ir::DotLabels& labels)
      : group_(group),
        scope_(scope),
        b_(group.b),
        x_(matrix_instruction(group.gpu, dot.operands[0].element(), ir::accumulator_type(dot))),
        holds_right_(std::ranges::equal(x_.sums.lane_bits, x_.right.lane_bits, {}, &Step::column,
                                        &Step::row)),
        held_(dot, 0, labels.lhs_only, labels.summed),
        staged_(dot, 1, labels.rhs_only, labels.summed) {
    if (worth_holding(staged_) > worth_holding(held_)) std::swap(held_, staged_);
    if (!x_.uses_matrix_core() || labels.extent(labels.batch) > 1 ||
        held_.value.element() != staged_.value.element() ||
        std::ssize(held_.outer) < unit_bits(true) || std::ssize(staged_.outer) < unit_bits(false) ||
        std::ssize(held_.depth) < bit_of(x_.depth)) {
      throw Unfit();
    }
    order_staged_side();
    order_depth();
    share_among_waves();
  }

  Share write() {
    Layout sums = sums_layout(), held = operand_layout(true), staged = operand_layout(false);
    require_room(group_, sums, x_.sum);
    group_.spend(int64_t{sums.size() / x_.sums.elements()} * (1 << held_.depth.size()) / x_.depth);
    Share own = held_operand(held).changed([&](Value v) { return b_.convert(v, x_.operand); });
    Layout loaded =
        scope_.facts(staged_.value)
            .home.value_or(Layout::coalesced(scope_.facts(staged_.value).order, group_.threads(),
                                             byte_size(x_.operand), staged.elements));
    Stage stage(group_, scope_.at(staged_.value, loaded).changed([&](Value v) {
      return b_.convert(v, x_.operand);
    }),
                staged);

    Steps own_fragments = fragments(true), fragments_read = fragments(false);
    Steps own_vector = first_of(held.elements, instruction(true).element_bits.size());
    size_t vector_bits = instruction(false).element_bits.size();
    Steps line = without(staged.elements, fragments_read), vector = first_of(line, vector_bits);
    Steps turns = without(line, vector);
    Renaming to_held{staged_.depth, held_.depth};
    Renaming to_result{held_.outer, held_.in_result};
    std::map<int64_t, Value> results;
    for (int i = 0; i < 1 << fragments_read.size(); ++i) {
      Share read = Share::of(b_, {{}, line}, line.size(), [&](int64_t, const Steps& steps) {
        return stage.read(offset_of(fragments_read, i), steps);
      });
      int64_t first = offset_of(Renaming{staged_.outer, staged_.in_result}(fragments_read), i);
      for (int turn = 0; turn < 1 << turns.size(); ++turn) {
        Value other = read.vector(b_, offset_of(turns, turn), vector);
        for (int j = 0; j < 1 << own_fragments.size(); ++j) {
          Value mine = own.vector(b_, offset_of(own_fragments, j) + offset_of(to_held(turns), turn),
                                  own_vector);
          Value& sum = results[first + offset_of(to_result(own_fragments), j)];
          sum = b_.multiply(x_, holds_right_ ? other : mine, holds_right_ ? mine : other,
                            sum ? sum : b_.constant(x_.sum, 0, x_.sums.elements()));
        }
      }
    }
    return Share::of(b_, sums, x_.sums.element_bits.size(),
                     [&](int64_t offset, const Steps&) { return results.at(offset); });
  }

 private:
  // What is in registers already, and then what a loop would otherwise read again.
  int worth_holding(const Side& side) const {
    const Scope::Facts& facts = scope_.facts(side.value);
    return facts.home && !facts.is_invariant ? 2 : facts.is_invariant;
  }

  const kernel::Layout& instruction(bool is_held) const {
    return is_held == holds_right_ ? x_.right : x_.left;
  }
  int unit_bits(bool is_held) const {
    return bit_of(is_held == holds_right_ ? x_.columns : x_.rows);
  }
  int along(bool is_held, Step in_sums) const {
    return is_held == holds_right_ ? in_sums.column : in_sums.row;
  }

  // A lane's sums are made neighbours, since any order of the staged side will do.
  void order_staged_side() {
    Dims order;
    for (Step step : x_.sums.element_bits) {
      if (along(false, step)) order.push_back(bit_of(along(false, step)));
    }
    order = ir::inverse(ir::joined(order, ir::complement(order, std::ssize(staged_.outer))));
    staged_.outer = ir::pick(staged_.outer, order);
    staged_.in_result = ir::pick(staged_.in_result, order);
  }

  // So will any order of the terms. The lanes take those that they have, or else whole vectors.
  void order_depth() {
    const kernel::Layout& operand = instruction(true);
    const Scope::Facts& facts = scope_.facts(held_.value);
    Steps wanted = ir::joined(facts.home ? facts.home->elements : Steps{}, facts.order), rest;
    for (int64_t step : wanted) {
      if (ir::contains(held_.depth, step) && !ir::contains(rest, step)) rest.push_back(step);
    }
    Steps depth(held_.depth.size());
    auto take = [&](int64_t& place, int64_t step) {
      place = step;
      std::erase(rest, step);
    };
    for (size_t bit = 0; Step step : operand.lane_bits) {
      int64_t had = facts.home ? facts.home->threads[bit++] : 0;
      if (step.column && ir::contains(rest, had)) take(depth[bit_of(step.column)], had);
    }
    size_t cell_bits = bit_of(kVectorBytes / byte_size(x_.operand));
    for (Step step : operand.lane_bits) {
      if (!step.column || depth[bit_of(step.column)]) continue;
      size_t open = std::ranges::count_if(
          operand.lane_bits, [&](Step s) { return s.column && !depth[bit_of(s.column)]; });
      take(depth[bit_of(step.column)], rest[std::min(cell_bits, rest.size() - open)]);
    }
    for (int64_t& step : depth) {
      if (step == 0) take(step, rest.front());
    }
    staged_.depth = Renaming{held_.depth, staged_.depth}(depth);
    held_.depth = depth;
  }

  // Waves that the held side is too short for share out the other, or else hold copies.
  void share_among_waves() {
    int waves = bit_of(group_.threads() / group_.gpu.wave_size);
    held_waves_ = std::min<int>(waves, std::ssize(held_.outer) - unit_bits(true));
    staged_waves_ =
        std::min<int>(waves - held_waves_, std::ssize(staged_.outer) - unit_bits(false));
  }

  // From a list that pairs off with a side's outer steps.
  Steps waves(bool is_held, const Steps& steps) const {
    return {steps.end() - (is_held ? held_waves_ : staged_waves_), steps.end()};
  }
  Steps fragments(bool is_held, const Steps& steps) const {
    return without({steps.begin() + unit_bits(is_held), steps.end()}, waves(is_held, steps));
  }
  Steps fragments(bool is_held) const {
    return fragments(is_held, (is_held ? held_ : staged_).outer);
  }

  Layout with_all_threads(Layout layout) const {
    layout.threads.resize(bit_of(group_.threads()));
    return layout;
  }

  Layout operand_layout(bool is_held) const {
    const Side& side = is_held ? held_ : staged_;
    auto steps = [&](const kernel::Steps& moves) {
      Steps found;
      for (auto [row, k] : moves)
        found.push_back(row ? side.outer[bit_of(row)] : k ? side.depth[bit_of(k)] : 0);
      return found;
    };
    Steps threads =
        ir::joined(steps(instruction(is_held).lane_bits), Steps(is_held ? 0 : held_waves_));
    Steps turns(side.depth.begin() + bit_of(x_.depth), side.depth.end());
    return with_all_threads({ir::joined(threads, waves(is_held, side.outer)),
                             ir::joined(ir::joined(steps(instruction(is_held).element_bits), turns),
                                        fragments(is_held))});
  }

  Layout sums_layout() const {
    auto steps = [&](const kernel::Steps& moves) {
      Steps found;
      for (Step step : moves) {
        bool is_held = along(true, step) > 0;
        found.push_back((is_held ? held_ : staged_).in_result[bit_of(along(is_held, step))]);
      }
      return found;
    };
    return with_all_threads(
        {ir::joined(ir::joined(steps(x_.sums.lane_bits), waves(true, held_.in_result)),
                    waves(false, staged_.in_result)),
         ir::joined(ir::joined(steps(x_.sums.element_bits), fragments(false, staged_.in_result)),
                    fragments(true, held_.in_result))});
  }

  // One that memory has the other way round is read in whole vectors, and turned in shared memory.
  Share held_operand(const Layout& wanted) {
    const Scope::Facts& facts = scope_.facts(held_.value);
    if (facts.home || facts.is_invariant || ir::contains(wanted.elements, facts.order[0]))
      return scope_.at(held_.value, wanted);
    Layout loaded = Layout::coalesced(facts.order, group_.threads(),
                                      byte_size(held_.value.element()), wanted.elements);
    return moved(group_, scope_.at(held_.value, loaded), wanted);
  }

  Workgroup& group_;
  Scope& scope_;
  kernel::Builder& b_;
  kernel::MatrixInstruction x_;
  bool holds_right_;
  Side held_, staged_;
  int held_waves_ = 0, staged_waves_ = 0;  // Bits of a wave's number.
};

}  // namespace

Share product(Workgroup& group, Scope& scope, const ir::Op& dot) {
  for (ir::Value operand : dot.operands) scope.natural_layout(operand);
  Share sums = Product(group, scope, dot, ir::DotLabels(dot)).write();
  return sums.changed([&](Value x) { return group.b.convert(x, dot.type().element); });
}

}  // namespace kermes::schedule::gpu::block
