// How the adapter's own kernels are written.
#pragma once

#include <functional>

#include "support/protobuf.h"
#include "tensorflow/client.h"
#include "tensorflow/definition.h"

namespace kermes::tensorflow {

// A node of a graph, for which a kernel is being made.
class Node {
 public:
  explicit Node(TF_OpKernelConstruction* construction);

  std::string_view op() const;
  // Attributes. One that is absent reads as zero.
  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const;
  DataType type(std::string_view name) const;
  Dims shape(std::string_view name) const;
  Dims integers(std::string_view name) const;
  std::string text(std::string_view name) const;

  TF_OpKernelConstruction* construction() const { return construction_; }

 private:
  protobuf::Message attribute(std::string_view name) const;

  TF_OpKernelConstruction* construction_;
  std::string definition_;
};

Type type_of(const TF_Tensor* tensor);

// One run of a kernel.
class Call {
 public:
  explicit Call(TF_OpKernelContext* context) : context_(context) {}

  TF_OpKernelContext* context() const { return context_; }
  int ordinal() const;
  int input_count() const;

  Type type(int input) const;
  // The elements of an input of integers. If it is in device memory, this waits for the device.
  std::vector<int64_t> integers(int input) const;
  int64_t scalar(int input) const;

  // There is no buffer for an output that is empty, or in host memory.
  void set_output(std::string_view name, const Type& type, Buffer buffer, int index = 0) const;

 private:
  TF_OpKernelContext* context_;
};

// A kernel may run on several threads at once. What it throws fails the op.
using Kernel = std::function<void(const Call&)>;

void register_kernel(const Definition& definition, std::function<Kernel(const Node&)> make);

// Makes a kernel out of TensorFlow's own for the same node.
using Wrapper = std::function<Kernel(const Node&, Kernel borrowed)>;

void register_wrapped(const Definition& definition, KernelFactory* borrowed, const Wrapper& wrap);

}  // namespace kermes::tensorflow
