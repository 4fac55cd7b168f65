#include "partition/combine.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "ir/collectives.h"
#include "ir/effects.h"
#include "ir/rewrite.h"
#include "ir/uses.h"

namespace kermes::partition {

using namespace ir;

namespace {

// Of a result. A larger one keeps the links busy for longer than it takes to start.
constexpr int64_t kMaxSmallBytes = 1 << 20;
constexpr int64_t kMaxCombinedBytes = 4 << 20;
constexpr size_t kMaxCombined = 16;  // They are operands of one kernel.
constexpr size_t kMaxHeld = 4096;    // Ops. Each is looked at again for every exchange ahead of it.

bool is_small_exchange(const Op& op) {
  return op.opcode == Opcode::Exchange &&
         std::max(op.type().bytes(), op.operands[0].type().bytes()) <= kMaxSmallBytes;
}

// Such an op is not put off, since the device might have nothing else to do.
bool is_major(const Op& op) {
  return op.opcode == Opcode::Dot || has_effects(op) ||
         (is_step(op.opcode) && op.opcode != Opcode::Exchange && op.opcode != Opcode::Barrier);
}

// Copies ops in order, but holds back small exchanges, and the minor ops that need them, while
// others may yet join.
class Combiner {
 public:
  explicit Combiner(const Region& region) : region_(region), copies_(region.ops.size()) {}

  RegionPtr run() {
    Values parameters = b_.parameters(types_of(region_.parameters));
    for (size_t i = 0; Value x : region_.parameters) copies_[x.op->id] = {parameters[i++]};
    std::vector<bool> needed = needed_by(region_, region_.results);
    for (const auto& op : region_.ops) {
      if (needed[op->id] && op->opcode != Opcode::Parameter) left_.push_back(op.get());
    }
    while (!left_.empty() || !buckets_.empty()) {
      if (left_.empty() || !take(*left_.front())) {
        flush();
      } else {
        left_.pop_front();
      }
    }
    return b_.finish(copied(region_.results));
  }

 private:
  using Bucket = std::vector<const Op*>;

  // False if what is held back must come first.
  bool take(const Op& op) {
    bool is_blocked =
        std::ranges::any_of(op.operands, [&](Value x) { return copies_[x.op->id].empty(); });
    // Loops and transfers keep their places among the exchanges.
    if (is_major(op) && (is_blocked || (is_step(op.opcode) && !buckets_.empty()))) return false;
    if (is_blocked) {
      if (held_.size() == kMaxHeld) return false;
      held_.push_back(&op);
      return true;
    }
    if (is_small_exchange(op)) return add_to_bucket(op);
    Op copy = op;
    copy.operands = copied(op.operands);
    // Devices may take different branches, whose exchanges must still match one for one.
    if (op.opcode == Opcode::While) {
      for (RegionPtr& inner : copy.regions) inner = combine_exchanges(*inner);
    }
    b_.location = op.location;
    copies_[op.id] = keep(b_, std::move(copy));
    return true;
  }

  bool add_to_bucket(const Op& op) {
    auto bucket = std::ranges::find_if(buckets_, [&](const Bucket& ops) {
      return routing_of(*ops[0]) == routing_of(op) && ops[0]->type().element == op.type().element;
    });
    if (bucket == buckets_.end()) bucket = buckets_.emplace(bucket);
    int64_t bytes = op.type().bytes();
    for (const Op* other : *bucket) bytes += other->type().bytes();
    if (bucket->size() == kMaxCombined || bytes > kMaxCombinedBytes) return false;
    bucket->push_back(&op);
    return true;
  }

  void flush() {
    for (const Bucket& bucket : std::exchange(buckets_, {})) emit(bucket);
    left_.insert(left_.begin(), held_.begin(), held_.end());
    held_.clear();
  }

  // An array is taken as a matrix, with a row for each member where it has those.
  void emit(const Bucket& bucket) {
    using enum Routing::Pattern;
    Op combined = *bucket[0];
    b_.location = combined.location;
    if (bucket.size() == 1) {
      combined.operands = copied(combined.operands);
      copies_[combined.id] = keep(b_, combined);
      return;
    }
    const Routing& routing = routing_of(combined);
    int64_t members = std::ssize(routing.groups[0]);
    bool takes_rows = routing.pattern == AllToAll || routing.pattern == Scatter;
    bool gives_rows = routing.pattern == AllToAll || routing.pattern == Gather;
    auto shape = [&](bool has_rows, int64_t length) {
      return has_rows ? Dims{members, length} : Dims{length};
    };
    auto length_of = [&](const Op* op) { return op->type().size() / (gives_rows ? members : 1); };

    Values pieces;
    for (const Op* op : bucket)
      pieces.push_back(b_.reshape(copied(op->operands)[0], shape(takes_rows, length_of(op))));
    combined.operands = {b_.concatenate(pieces, takes_rows)};
    combined.types[0].dims = shape(gives_rows, combined.operands[0].dims().back());
    Value all = b_.add(combined).result();
    for (int64_t start = 0; const Op* op : bucket) {
      Dims starts = gives_rows ? Dims{0, start} : Dims{start};
      start += length_of(op);
      copies_[op->id] = {
          b_.reshape(b_.slice(all, starts, shape(gives_rows, start)), op->type().dims)};
    }
  }

  Values copied(Values values) const {
    for (Value& x : values) x = copies_[x.op->id][x.index];
    return values;
  }

  const Region& region_;
  Builder b_;
  std::vector<Values> copies_;  // By op. Empty until it is copied.
  std::deque<const Op*> left_;
  std::vector<const Op*> held_;
  std::vector<Bucket> buckets_;
};

}  // namespace

RegionPtr combine_exchanges(const Region& region) {
  return any_op(region, is_small_exchange) ? Combiner(region).run() : rewrite(region);
}

}  // namespace kermes::partition
