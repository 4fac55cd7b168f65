// Whether flash attention pays, and in what form.
#pragma once

#include "passes/attention/family.h"
#include "passes/pipeline.h"

namespace kermes::passes {

// One for all of a family's products, so that each kernel computes the very same scores.
ir::ElementType operand_type(const Family& family, const Graph& graph);

bool pays(const Family& family, ir::ElementType type, const Options& options);
bool may_pay_in_a_gradient(const AttentionPattern& pattern);
// Into how many parts the keys are cut, if nothing needs the statistics.
int64_t key_parts(const AttentionPattern& pattern, const Options& options);
bool skipping_pays(int64_t rows, int64_t keys, const Options& options);

// Makes one kernel of the keys' and the values' gradients, if its registers hold both.
void join_siblings(Family& family, ir::ElementType type, const Options& options);

}  // namespace kermes::passes
