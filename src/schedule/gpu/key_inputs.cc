#include "schedule/gpu/key_inputs.h"

#include <algorithm>

namespace kermes::schedule::gpu {

KeyInputs::KeyInputs(Context& c, const AttentionOperands& a, const AttentionTiling& t, Index batch,
                     Index thread)
    : c_(c),
      inputs_(t.shares_key_inputs ? a.key_inputs : ir::Values{}),
      keys_(t.keys()),
      threads_(t.scores.threads()),
      slots_(std::max(keys_, threads_)),
      batch_(std::move(batch)),
      thread_(std::move(thread)),
      bound_(c.elements) {
  if (!inputs_.empty())
    shared_ = c.b.shared("key_inputs", ir::ElementType::F32, std::ssize(inputs_) * slots_);
}

Indices KeyInputs::place(const Span& keys, int turn) const {
  return {batch_, 0, keys.at((thread_ + turn * threads_) % keys_, 1)};
}

void KeyInputs::fetch(const Span& keys) {
  for (ir::Value input : inputs_) {
    for (int turn = 0; turn < slots_ / threads_; ++turn)
      c_.elements.start_loads(input, place(keys, turn));
  }
}

void KeyInputs::store_to_shared(const Span& keys) {
  for (int64_t first = 0; ir::Value input : inputs_) {
    for (int turn = 0; turn < slots_ / threads_; ++turn, first += threads_)
      c_.b.store(shared_, thread_ + first, c_.elements.at(input, place(keys, turn)));
  }
}

Elements& KeyInputs::beside(const Index& first_key, int lanes) {
  for (int i = 0; ir::Value input : inputs_)
    bound_.bind(input, c_.b.load(shared_, first_key + i++ * slots_ + c_.b.lanes(lanes)));
  return bound_;
}

}  // namespace kermes::schedule::gpu
