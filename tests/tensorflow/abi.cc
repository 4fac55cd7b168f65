// Compiles only if src/tensorflow/abi.h and c_api.h agree with the headers of a TensorFlow wheel.

#include "tensorflow/abi.h"

#include <algorithm>

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"
#include "tensorflow/c_api.h"
#include "tensorflow/compiler/jit/flags.h"
#include "tensorflow/core/common_runtime/next_pluggable_device/c/plugin_c_api.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_var.h"

namespace ours = kermes::tensorflow;

#define TEXT_OF(name) #name
#define TEXT(macro) TEXT_OF(macro)

constexpr ours::Release kRelease =
    *std::ranges::find(ours::kReleases, std::string_view(RELEASE), &ours::Release::version);
static_assert(kRelease.abseil == TEXT(ABSL_OPTION_INLINE_NAMESPACE_NAME));
static_assert(kRelease.shape_bytes == sizeof(XLA_Shape));
static_assert(ours::kVariableTensorOffset == offsetof(tensorflow::Var, tensor_));

using tensorflow::OpKernelContext;
static_assert(kRelease.status_offset == offsetof(OpKernelContext, status_));
static_assert(kRelease.status_offset + offsetof(ours::KernelContext, params) ==
              offsetof(OpKernelContext, params_));
static_assert(kRelease.status_offset + offsetof(ours::KernelContext, output_count) ==
              offsetof(OpKernelContext, outputs_));
static_assert(offsetof(ours::KernelContext::Params, inputs) ==
              offsetof(OpKernelContext::Params, inputs));
static_assert(offsetof(ours::TensorValue, tensor) == offsetof(tensorflow::TensorValue, tensor));

// Two functions are called alike if their parameters and results have the same sizes.
template <typename Result, typename... Parameters>
constexpr auto sizes(Result (*)(Parameters...)) {
  using Sized = std::conditional_t<std::is_void_v<Result>, char[99], Result>;
  return std::array{sizeof(Sized), sizeof(Parameters)...};
}

#define SAME_CALL(mine, theirs) static_assert(sizes(decltype(mine){}) == sizes(decltype(theirs){}));
#define SAME_FUNCTION(name, ...) SAME_CALL(ours::CApi::name, &name)
KERMES_C_API(SAME_FUNCTION)

#define SAME_PLACE(Mine, mine, Theirs, theirs) \
  static_assert(offsetof(ours::Mine, mine) == offsetof(Theirs, theirs));
SAME_PLACE(Bytes, data, TF_Buffer, data)
SAME_PLACE(Bytes, size, TF_Buffer, length)

static_assert(sizeof(ours::PluginParams) == sizeof(TFNPD_PluginParams));
#define SAME_PARAMETER(mine, theirs) SAME_PLACE(PluginParams, mine, TFNPD_PluginParams, theirs)
SAME_PARAMETER(device_type, device_type)
SAME_PARAMETER(compilation_device, compilation_device_name)
SAME_PARAMETER(priority, priority)
SAME_PARAMETER(is_pluggable_device, is_pluggable_device)
SAME_PARAMETER(registers_on_demand_kernels, use_pjrt_on_demand_compile)

static_assert(sizeof(ours::PluginApi) == sizeof(TFNPD_Api));
#define SAME_CALLBACK(mine, theirs)              \
  SAME_PLACE(PluginApi, mine, TFNPD_Api, theirs) \
  SAME_CALL(ours::PluginApi::mine, TFNPD_Api::theirs)
SAME_CALLBACK(copy_buffer, TFNPD_SameDevicePjRtBufferCopy)
SAME_CALLBACK(device_shape, TFNPD_XlaShapeToDeviceShapeRepresentation)
SAME_CALLBACK(count_devices, TFNPD_GetDeviceCount)
SAME_CALLBACK(initialize, TFNPD_InitPluginInternalDeviceStates)

#define SAME_FLAG(mine, theirs) \
  SAME_PLACE(XlaFlags, mine, tensorflow::XlaOpsCommonFlags, tf_xla_use_device_api.theirs)
SAME_FLAG(is_enabled[0], enabled_for_xla_launch_)
SAME_FLAG(is_enabled[1], enabled_for_compile_on_demand_)
SAME_FLAG(is_enabled[2], enabled_for_compile_and_run_)
SAME_FLAG(first_set, xla_launch_allowed_devices_)
static_assert(kRelease.set_bytes == sizeof(absl::flat_hash_set<std::string>));
static_assert(offsetof(ours::XlaFlags, first_set) + 3 * kRelease.set_bytes ==
              sizeof(tensorflow::XlaOpsCommonFlags));

using enum ours::DataType;
constexpr std::pair<ours::DataType, TF_DataType> kTypes[] = {{Float, TF_FLOAT},
                                                             {Double, TF_DOUBLE},
                                                             {Int32, TF_INT32},
                                                             {Uint8, TF_UINT8},
                                                             {Int16, TF_INT16},
                                                             {Int8, TF_INT8},
                                                             {Complex64, TF_COMPLEX64},
                                                             {Int64, TF_INT64},
                                                             {Bool, TF_BOOL},
                                                             {Qint8, TF_QINT8},
                                                             {Quint8, TF_QUINT8},
                                                             {Qint32, TF_QINT32},
                                                             {Bfloat16, TF_BFLOAT16},
                                                             {Uint16, TF_UINT16},
                                                             {Complex128, TF_COMPLEX128},
                                                             {Half, TF_HALF},
                                                             {Variant, TF_VARIANT},
                                                             {Uint32, TF_UINT32},
                                                             {Uint64, TF_UINT64},
                                                             {Float8E5M2, TF_FLOAT8_E5M2},
                                                             {Float8E4M3FN, TF_FLOAT8_E4M3FN}};
static_assert(std::ranges::all_of(kTypes,
                                  [](auto type) { return int(type.first) == type.second; }));
