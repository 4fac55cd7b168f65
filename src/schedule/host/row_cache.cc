#include "schedule/host/row_cache.h"

#include <algorithm>

namespace kermes::schedule::host {
namespace {

// The passes that need an op.
struct Need {
  void add(const Need& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
    is_moved |= other.is_moved;
  }

  size_t first = SIZE_MAX, last = 0;
  bool is_moved = false;  // Some reader wants another element than the one being worked on.
};

}  // namespace

RowCache::RowCache(Context& c) : c_(c) {
  const ir::Region& body = *c.fusion.body;
  auto passes = row_passes(c.fusion);
  std::vector<Need> needs(body.ops.size());
  for (ir::Value result : body.results) needs[result.op->id].add({passes.size(), passes.size()});
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    for (const ir::Op* reduce : passes[pass]) {
      for (ir::Value x : reduce->operands) needs[x.op->id].add({pass, pass});
    }
  }
  int64_t size = anchor_of(c.fusion).operands[0].type().size(), room = c.cpu.l2_bytes / 4;
  for (size_t id = body.ops.size(); id-- > 0;) {
    const ir::Op& op = *body.ops[id];
    if (op.opcode == ir::Opcode::Reduce) continue;
    Need need = needs[id];
    int64_t bytes = c.fusion.row_length * byte_size(op.type().element);
    if (kind(op.opcode) == ir::OpKind::Function && op.type().size() == size && !need.is_moved &&
        need.first < need.last && bytes <= room) {
      kept_.insert(kept_.begin(), {op.result(), need.first,
                                   c.b.shared("kept", op.type().element, c.fusion.row_length)});
      room -= bytes;
      need.last = need.first;
    }
    need.is_moved |= !is_elementwise(op.opcode) && op.opcode != ir::Opcode::Reshape;
    for (ir::Value x : op.operands) needs[x.op->id].add(need);
  }
}

void RowCache::visit(size_t pass, const Index& row, const Index& column) {
  for (const auto& [value, first_pass, array] : kept_) {
    if (pass > first_pass) c_.elements.bind(value, c_.b.load(array, column));
    if (pass == first_pass)
      c_.b.store(array, column, c_.elements.at(value, row * c_.fusion.row_length + column));
  }
}

}  // namespace kermes::schedule::host
