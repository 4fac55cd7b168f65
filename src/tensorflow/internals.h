// All that the adapter needs of TensorFlow beyond its C API. Every C++ symbol is in internals.cc.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensorflow/abi.h"

namespace kermes::tensorflow::internals {

// The name under which TensorFlow lowers ops to XLA for a GPU.
constexpr char kCompiler[] = "XLA_GPU_JIT";

// Throws FailedPrecondition unless this is a known release, with every symbol and layout as
// expected. It changes nothing in TensorFlow, and must come before the other functions here.
void verify();
const Release& release();

// By enable_op_determinism, or the variable TF_DETERMINISTIC_OPS.
bool requires_determinism();

// Makes `adapter`, a handle from dlopen, a plugin whose devices compile and run through `client`.
void register_device(void* adapter, const char* device_type, const PJRT_Api* api,
                     PJRT_Client* client);

// Gives `device_type` a kernel for each op that the compiler knows, which compiles the op alone and
// runs it. A TensorFlow without GPU support lacks the compiler, and gets it with these types.
void register_on_demand_kernels(const char* device_type, std::span<const DataType> types);

// An entry of TensorFlow's table of kernels. Definitions are serialised KernelDefs.
struct Registration {
  void* entry;
  std::string definition;
  KernelFactory* factory;
};

std::vector<Registration> registered_kernels();
void register_kernel(const std::string& definition, KernelFactory* factory);
// The op and the device type must stay as they are.
void redefine_kernel(const Registration& kernel, const std::string& definition);

bool has_failed(TF_OpKernelContext* context);
Tensor* input(TF_OpKernelContext* context, int index);
Tensor* output(TF_OpKernelContext* context,
               int index);  // Of an op that has at most kInlineOutputs.
// The kernel sees a new, empty tensor as that input, until the last owner lets go of it.
std::shared_ptr<Tensor> substitute_input(TF_OpKernelContext* context, int index);
// Holds the lock of the variable that an input refers to, and the variable itself. Throws if there
// is none. What it points to is the variable's tensor.
std::shared_ptr<Tensor> lock_variable(TF_OpKernelContext* context, int index);

TF_Tensor* share(Tensor* tensor);  // The caller deletes it.
bool is_shared(Tensor* tensor);
void assign(Tensor* tensor, const TF_Tensor* from);
// The buffers of tensors in device memory that are not empty. A tensor owns what it is given.
PJRT_Buffer* buffer_of(Tensor* tensor);
void set_buffer(Tensor* tensor, PJRT_Buffer* buffer);

// The rest is for the kernels of kCompiler, which add to an XLA program and compute nothing.

std::vector<int64_t> constant_input(TF_OpKernelContext* context, int index);
// Sets an output to the result of a StableHLO program, whose parameters are those inputs.
void lower_program(TF_OpKernelContext* context, int output, const std::string& program,
                   std::span<const int> inputs, DataType element, std::span<const int64_t> dims);
// Sets the outputs to the eigenvalues, as `type`, and the eigenvectors of the input.
void lower_eigh(TF_OpKernelContext* context, bool is_lower, DataType type);

}  // namespace kermes::tensorflow::internals
