#include "plan/rematerialise.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "ir/rewrite.h"
#include "plan/roots.h"

namespace kermes::plan {

using namespace ir;

namespace {

constexpr int64_t kWorthRepeatingBytes = 1 << 20;
constexpr int kLongestChain = 512;  // Of ops that are computed again, which recursion walks.

int64_t footprint(const Plan& plan) {
  int64_t bytes = plan.temporary_bytes;
  for (const Buffer& buffer : plan.buffers)
    bytes += buffer.kind == Buffer::Kind::Temporary || buffer.kind == Buffer::Kind::Offloaded
                 ? 0
                 : buffer.bytes;
  return bytes;
}

bool may_repeat(const Op& op) {
  OpKind of = kind(op.opcode);
  if (of == OpKind::Anchor) return op.opcode == Opcode::Dot || op.opcode == Opcode::Reduce;
  return !is_step(op.opcode) && op.opcode != Opcode::Parameter && op.opcode != Opcode::Literal;
}

// Which arrays are stored, and when they are needed. Time is counted in ops.
class Lives {
 public:
  Lives(const Region& region, const Options& options)
      : region_(region),
        roots_(region, options),
        last_read_(region.ops.size()),
        is_pinned_(region.ops.size()) {
    for (const auto& op : region.ops) {
      if (!roots_.contains(*op)) continue;
      for (const Cone::Read& read : roots_.cone(op->operands, Cone::kAnywhere).reads) {
        last_read_[read.root.op->id] = op->id;
        // Its scores must be those of the forward pass to the bit, which another tiling might not
        // give.
        if (op->opcode == Opcode::AttentionGradient) is_pinned_[read.root.op->id] = true;
      }
    }
    for (Value result : region.results) is_pinned_[storage_of(result).op->id] = true;
    std::vector<int64_t> live(region.ops.size() + 1);
    for (const auto& op : region.ops) {
      if (!roots_.contains(*op) || op->opcode == Opcode::Parameter || last_read_[op->id] == 0)
        continue;
      for (const Type& type : op->types) {
        live[op->id] += type.bytes();
        live[last_read_[op->id] + 1] -= type.bytes();
      }
    }
    std::partial_sum(live.begin(), live.end(), live.begin());
    peak = static_cast<int>(std::ranges::max_element(live) - live.begin());
  }

  // For each op up to the peak, whether it is computed again if it is read after that. An array
  // that would come at the end of more than `most_arrays` in a row is kept, and later ones start
  // from it. One that would not be kept otherwise waits for twice as many.
  std::vector<bool> repeated(int most_arrays) const {
    std::vector<bool> repeats(peak + 1);
    std::vector<int> arrays(peak + 1), chains(peak + 1);
    for (int id = 0; id <= peak; ++id) {
      const Op& op = *region_.ops[id];
      bool is_stored = roots_.contains(op),
           is_large = !op.types.empty() && op.type().bytes() >= kWorthRepeatingBytes;
      int in_a_row = is_stored, chain = 0;
      for (Value operand : op.operands) {
        in_a_row = std::max(in_a_row, is_stored + arrays[operand.op->id]);
        chain = std::max(chain, chains[operand.op->id] + 1);
      }
      bool is_kept = is_stored && (!is_large || is_pinned_[id] ||
                                   in_a_row > most_arrays * (last_read_[id] > peak ? 1 : 2));
      repeats[id] = may_repeat(op) && !is_kept && chain < kLongestChain;
      arrays[id] = repeats[id] ? in_a_row : 0;
      chains[id] = repeats[id] ? chain : 0;
    }
    return repeats;
  }

  int peak = 0;

 private:
  const Region& region_;
  Roots roots_;
  std::vector<int> last_read_;
  std::vector<bool> is_pinned_;
};

// Ops after the peak read second copies, each made just before its first reader.
RegionPtr with_repeats(const Region& region, const std::vector<bool>& repeats) {
  Builder b;
  std::unordered_map<Value, Value> firsts, seconds;
  Value newest;
  std::function<Value(Value)> late = [&](Value x) -> Value {
    if (x.op->id >= std::ssize(repeats) || !repeats[x.op->id]) return firsts.at(x);
    if (!seconds.contains(x)) {
      Op op = *x.op;
      // The barrier keeps the copy from moving up to join the first.
      for (Value& operand : op.operands)
        operand =
            repeats[operand.op->id] ? late(operand) : b.barrier({firsts.at(operand), newest})[0];
      for (Value result : b.add(std::move(op)).results())
        seconds[x.op->result(result.index)] = result;
    }
    return seconds.at(x);
  };
  for (const auto& old : region.ops) {
    Op op = *old;
    for (Value& operand : op.operands)
      operand = old->id < std::ssize(repeats) ? firsts.at(operand) : late(operand);
    for (Value result : b.add(std::move(op)).results())
      newest = firsts[old->result(result.index)] = result;
  }
  Values results;
  for (Value result : region.results) results.push_back(firsts.at(result));
  return rewrite(*b.finish(results));
}

}  // namespace

Plan make_plan_within(int64_t memory_bytes, const Program& program, const Options& options) {
  Plan best = make_plan(program, options);
  if (footprint(best) <= memory_bytes) return best;
  Lives lives(*program.main, options);
  for (int most_arrays : {1, 2, 3, 5, 8, 13, 21}) {
    Program leaner = program;
    leaner.main = with_repeats(*program.main, lives.repeated(most_arrays));
    Plan plan = make_plan(leaner, options);
    if (footprint(plan) < footprint(best)) best = std::move(plan);
    if (footprint(best) <= memory_bytes) break;
  }
  return best;
}

}  // namespace kermes::plan
