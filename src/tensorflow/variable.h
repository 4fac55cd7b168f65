// A resource variable, for the adapter's own kernels.
#pragma once

#include "tensorflow/kernel.h"

namespace kermes::tensorflow {

// Holds the variable's lock for as long as it lives.
class Variable {
 public:
  Variable(const Call& call, int input);
  Variable(const Call& call, int input, DataType element);  // Throws if it has another type.

  const Type& type() const { return type_; }
  PJRT_Buffer* buffer() const;  // An empty variable has none.
  bool is_shared() const;       // With a tensor that was read from it.
  // The type stays the same. What was read from the variable before keeps its value.
  void assign(Buffer buffer);

 private:
  const Call& call_;
  std::shared_ptr<Tensor> tensor_;
  Type type_;
};

}  // namespace kermes::tensorflow
