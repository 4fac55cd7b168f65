// The layouts that the adapter shares with TensorFlow, so that building needs none of its headers.
// tests/tensorflow/abi.cc checks them against the headers in TensorFlow's wheel, except for the
// last three, whose headers take long to compile, and which every other test there depends on.
#pragma once

#include <pjrt_c_api.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

struct TF_KernelBuilder;
struct TF_OpDefinitionBuilder;
struct TF_OpKernelConstruction;
struct TF_OpKernelContext;
struct TF_Tensor;
struct TSL_Status;

namespace kermes::tensorflow {

// The releases that the adapter serves, and all that differs between them.
struct Release {
  std::string_view version;  // Without the patch number.
  std::string_view abseil;   // Its inline namespace, which is part of some symbols' names.
  size_t set_bytes;          // sizeof(absl::flat_hash_set<std::string>)
  size_t shape_bytes;        // sizeof(XLA_Shape)
  size_t status_offset;      // offsetof(OpKernelContext, status_)
};

constexpr Release kReleases[] = {
    {"2.19", "lts_20230802", 32, 632, 8},
    {"2.20", "lts_20250127", 32, 536, 16},
    {"2.21", "lts_20250814", 32, 536, 16},
    {"2.22", "lts_20260526", 24, 536, 16},
};

// clang-format off
enum class DataType {
  Float = 1, Double = 2, Int32 = 3, Uint8 = 4, Int16 = 5, Int8 = 6, Complex64 = 8,
  Int64 = 9, Bool = 10, Qint8 = 11, Quint8 = 12, Qint32 = 13, Bfloat16 = 14, Uint16 = 17,
  Complex128 = 18, Half = 19, Variant = 21, Uint32 = 22, Uint64 = 23,
  Float8E5M2 = 24, Float8E4M3FN = 25,
  Unused = 100,  // No tensor has this type.
};
// clang-format on

// TF_Buffer.
struct Bytes {
  const char* data;
  size_t size;
};

// TFNPD_PluginParams.
struct PluginParams {
  size_t struct_size;
  void* extension;
  const char* device_type;
  const char* compilation_device;
  int32_t priority;
  bool is_pluggable_device;
  bool registers_on_demand_kernels;
};

// TFNPD_Api.
struct PluginApi {
  size_t struct_size;
  void* unused[17];  // For devices that move their tensors without PJRT.
  PJRT_Buffer* (*copy_buffer)(PJRT_Buffer* buffer, PJRT_Client* client, TSL_Status* status);
  void (*device_shape)(void* shape, int type, bool is_fast, int layout, void* on_device,
                       TSL_Status* status);
  int32_t (*count_devices)(TSL_Status* status);
  void (*initialize)(TSL_Status* status);
};

// XlaOpsCommonFlags. Each of the three ways to run an XLA program has a switch, and a set of the
// device types for which it goes through PJRT.
struct XlaFlags {
  size_t unused;
  bool is_enabled[3];
  size_t first_set;  // The other two follow it.
};

// XlaOpRegistry::DeviceRegistration.
struct CompilationDevice {
  std::string compiler;
  int clustering;  // At 0, only what asks for it is compiled as a whole.
  bool unused[9];
};

// Where a Var, the resource behind a tf.Variable, keeps its tensor.
constexpr size_t kVariableTensorOffset = 40;

struct Tensor;  // A tensorflow::Tensor, where a TF_Tensor is the C API's wrapper.

struct TensorValue {
  void* mutex;
  Tensor* tensor;
};

constexpr size_t kInlineOutputs = 4;  // An op that has more keeps them all elsewhere.

// An OpKernelContext, from its status on.
struct KernelContext {
  uintptr_t status;
  struct Params {
    std::byte unused[176];
    TensorValue* inputs;
  }* params;
  size_t output_count;  // And a flag.
  TensorValue outputs[kInlineOutputs];
};

// The start of OpKernel's and OpKernelFactory's virtual tables.
struct OpKernel {
  virtual ~OpKernel() = default;
  virtual void compute(TF_OpKernelContext* context) = 0;
};

struct KernelFactory {
  virtual OpKernel* create(TF_OpKernelConstruction* construction) = 0;
  virtual ~KernelFactory() = default;
};

}  // namespace kermes::tensorflow
