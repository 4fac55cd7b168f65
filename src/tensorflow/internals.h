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

// The buffers of tensors in device memory that are not empty. A tensor owns what it is given.
PJRT_Buffer* input_buffer(TF_OpKernelContext* context, int index);
void replace_input_buffer(TF_OpKernelContext* context, int index, PJRT_Buffer* buffer);
void set_output_buffer(TF_OpKernelContext* context, std::string_view name, PJRT_Buffer* buffer);

// Holds the lock of the variable that an input refers to, and the variable itself. Throws if there
// is none. What it points to is the variable's tensor.
using LockedTensor = std::shared_ptr<void>;
LockedTensor lock_variable(TF_OpKernelContext* context, int index);
TF_Tensor* share(const LockedTensor& tensor);  // The caller deletes it.
PJRT_Buffer* buffer_of(const LockedTensor& tensor);
// Makes it `fresh`, a tensor that nothing else shares, and gives that the buffer.
void assign(const LockedTensor& tensor, const TF_Tensor* fresh, PJRT_Buffer* buffer);

// For a kernel of kCompiler's. Sets its outputs to the eigenvalues, as `type`, and the eigenvectors
// of its input.
void lower_eigh(TF_OpKernelContext* context, bool is_lower, DataType type);

}  // namespace kermes::tensorflow::internals
