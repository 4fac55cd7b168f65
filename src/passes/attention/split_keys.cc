#include "passes/attention/split_keys.h"

#include <limits>

#include "ir/term.h"

namespace kermes::passes {

using namespace ir;
using enum ElementType;

namespace {

// The online softmax's step, on two triples of a weighted sum, a maximum and a total.
RegionPtr merging() {
  Builder b;
  Values x = b.parameters(std::vector<Type>(6, {F32}));
  auto at = [&](int i) { return Term(b, x[i]); };
  Term row_max = max(at(1), at(4)), ours = exp(at(1) - row_max), theirs = exp(at(4) - row_max);
  return b.finish({at(0) * ours + at(3) * theirs, row_max, at(2) * ours + at(5) * theirs});
}

}  // namespace

Value attend_in_parts(Builder& b, Attention op, int64_t parts) {
  int64_t batches = op.query.dims()[0], queries = op.query.dims()[1], depth = op.query.dims()[2];
  int64_t keys = op.key.dims()[1] / parts, features = op.value.dims()[2], all = batches * parts;
  op.query = b.reshape(b.broadcast(op.query, {batches, parts, queries, depth}, {0, 2, 3}),
                       {all, queries, depth});
  op.key = b.reshape(op.key, {all, keys, depth});
  op.value = b.reshape(op.value, {all, keys, features});
  for (Values* inputs : {&op.logit_inputs, &op.weight_inputs}) {
    for (Value& x : *inputs) {
      x = b.reshape(b.transpose(b.reshape(x, {batches, queries, parts, keys}), {0, 2, 1, 3}),
                    {all, queries, keys});
    }
  }
  op.roles = {{Attention::kBatch, Attention::kQuery, Attention::kFeature}, true};
  Values partial = op.add_to(b, {F32, {all, queries, features}});

  Dims dims{batches, parts, queries, features};
  partial[0] = b.reshape(partial[0], dims);
  for (int i : {1, 2})
    partial[i] = b.broadcast(b.reshape(partial[i], {batches, parts, queries}), dims, {0, 1, 2});
  Value zero = b.constant(Scalar{F32}),
        lowest = b.constant(Scalar::of(F32, std::numeric_limits<float>::lowest()));
  Values whole = b.reduce(partial, {zero, lowest, zero}, {1}, merging());
  return b.apply(Opcode::Div, {whole[0], whole[2]});
}

}  // namespace kermes::passes
