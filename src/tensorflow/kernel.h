// How the adapter's own kernels are written.
#pragma once

#include <functional>

#include "support/protobuf.h"
#include "tensorflow/client.h"

namespace kermes::tensorflow {

// A node of a graph, for which a kernel is being made.
class Node {
 public:
  explicit Node(TF_OpKernelConstruction* construction);
  explicit Node(std::string definition) : definition_(std::move(definition)) {}  // A NodeDef.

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

  TF_OpKernelConstruction* construction_ = nullptr;
  std::string definition_;
};

Type type_of(Tensor* tensor);

// One run of a kernel. A lowering runs when XLA builds a program, and its tensors have no buffers.
class Call {
 public:
  Call(TF_OpKernelContext* context, bool is_lowering)
      : context_(context), is_lowering_(is_lowering) {}

  TF_OpKernelContext* context() const { return context_; }
  bool is_lowering() const { return is_lowering_; }
  int ordinal() const;
  int input_count() const;
  int output_count() const;

  const Type& type(int input) const { return types()[input]; }
  const std::vector<Type>& types() const;
  bool is_in_host_memory(int input) const;
  bool is_output_in_host_memory(int output) const;
  PJRT_Buffer* buffer(int input) const;  // Of one that is in device memory, and not empty.
  // The elements of an input of integers. If it is in device memory, this waits for the device.
  // In a lowering it must be a constant.
  std::vector<int64_t> integers(int input) const;
  int64_t scalar(int input) const;

  // In these two, there is no buffer for a tensor that is empty, or in host memory.
  void set_output(int index, const Type& type, Buffer buffer) const;
  // Whatever shared the tensor keeps the old value.
  void replace(Tensor* tensor, const Type& type, Buffer buffer) const;

 private:
  TF_OpKernelContext* context_;
  bool is_lowering_;
  mutable std::vector<Type> types_;
};

// A kernel may run on several threads at once. What it throws fails the op.
using Kernel = std::function<void(const Call&)>;
using MakeKernel = std::function<Kernel(const Node&)>;

// Makes a kernel out of another for the same node.
using Wrapper = Kernel (*)(const Node&, Kernel inner);

}  // namespace kermes::tensorflow
