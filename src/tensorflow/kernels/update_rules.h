// The arithmetic of the optimisers from before Keras 3.
#pragma once

#include "tensorflow/program.h"

namespace kermes::tensorflow {

// A value with operators. All those of one step have one type and shape.
struct Term {
  Program* p;
  Value value;
};

struct Step {
  const Node& node;
  std::vector<Term> variables;  // A rule changes these.
  Term gradient;
  std::vector<Term> settings;  // The op's other inputs, in order.
};

struct UpdateRule {
  std::string_view name;               // After "ResourceApply" or "ResourceSparseApply".
  std::vector<std::string> variables;  // The names of the first inputs.
  int gradient_input;                  // In the sparse form, the indices come next.
  void (*apply)(Step&);
  bool is_dense, is_sparse;  // The forms that the adapter serves.
};

std::vector<UpdateRule> update_rules();

}  // namespace kermes::tensorflow
