// The functions of TensorFlow's C API that the adapter calls. They are looked up, not linked,
// since Python keeps TensorFlow's libraries out of the global scope.
#pragma once

#include <memory>
#include <string>

#include "support/error.h"
#include "tensorflow/abi.h"

namespace kermes::tensorflow {

// A function of the TensorFlow in this process. Throws FailedPrecondition if it has none so named.
class Symbol {
 public:
  explicit Symbol(std::string_view name);

  template <typename Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address_);
  }

 private:
  void* address_;
};

#define KERMES_C_API(X)                                                                 \
  X(TF_NewStatus, TSL_Status*())                                                        \
  X(TF_DeleteStatus, void(TSL_Status*))                                                 \
  X(TF_SetStatus, void(TSL_Status*, int, const char*))                                  \
  X(TF_GetCode, int(const TSL_Status*))                                                 \
  X(TF_Message, const char*(const TSL_Status*))                                         \
  X(TF_DeleteBuffer, void(Bytes*))                                                      \
  X(TF_DeleteTensor, void(TF_Tensor*))                                                  \
  X(TF_TensorType, DataType(const TF_Tensor*))                                          \
  X(TF_TensorData, void*(const TF_Tensor*))                                             \
  X(TF_TensorBitcastFrom,                                                               \
    void(const TF_Tensor*, DataType, TF_Tensor*, const int64_t*, int, TSL_Status*))     \
  X(TF_NumDims, int(const TF_Tensor*))                                                  \
  X(TF_Dim, int64_t(const TF_Tensor*, int))                                             \
  X(TF_NewOpDefinitionBuilder, TF_OpDefinitionBuilder*(const char*))                    \
  X(TF_OpDefinitionBuilderAddAttr, void(TF_OpDefinitionBuilder*, const char*))          \
  X(TF_OpDefinitionBuilderAddInput, void(TF_OpDefinitionBuilder*, const char*))         \
  X(TF_OpDefinitionBuilderAddOutput, void(TF_OpDefinitionBuilder*, const char*))        \
  X(TF_RegisterOpDefinition, void(TF_OpDefinitionBuilder*, TSL_Status*))                \
  X(TF_NewKernelBuilder,                                                                \
    TF_KernelBuilder*(const char*, const char*, void* (*)(TF_OpKernelConstruction*),    \
                      void (*)(void*, TF_OpKernelContext*), void (*)(void*)))           \
  X(TF_RegisterKernelBuilderWithKernelDef,                                              \
    void(const char*, const char*, TF_KernelBuilder*, TSL_Status*))                     \
  X(TF_OpKernelConstruction_GetNodeDef, Bytes*(TF_OpKernelConstruction*, TSL_Status*))  \
  X(TF_OpKernelConstruction_Failure, void(TF_OpKernelConstruction*, TSL_Status*))       \
  X(TF_OpKernelContext_Failure, void(TF_OpKernelContext*, TSL_Status*))                 \
  X(TF_GetDeviceId, int(TF_OpKernelContext*))                                           \
  X(TF_NumOutputs, int(TF_OpKernelContext*))                                            \
  X(TF_IsHostMemoryOutput, bool(TF_OpKernelContext*, int, TSL_Status*))                 \
  X(TF_NumInputs, int(TF_OpKernelContext*))                                             \
  X(TF_IsHostMemoryInput, bool(TF_OpKernelContext*, int, TSL_Status*))                  \
  X(TF_AllocateTemp,                                                                    \
    TF_Tensor*(TF_OpKernelContext*, DataType, const int64_t*, int, void*, TSL_Status*)) \
  X(TF_AllocateOutput,                                                                  \
    TF_Tensor*(TF_OpKernelContext*, int, DataType, const int64_t*, int, size_t, TSL_Status*))

struct CApi {
#define KERMES_LOOK_UP(name, ...) std::add_pointer_t<__VA_ARGS__> name = Symbol(#name);
  KERMES_C_API(KERMES_LOOK_UP)
#undef KERMES_LOOK_UP
};

const CApi& c_api();  // The first call throws if a function is missing.

// TensorFlow's codes are PJRT's too.
ErrorCode from_status_code(int code);
int to_status_code(ErrorCode code);

// Throws what `status` holds, unless that is success.
void check(const TSL_Status* status);

// Stores the exception that is being handled.
void set_to_current_error(TSL_Status* status) noexcept;

// A TF_Status, for one call or several.
class Status {
 public:
  Status() = default;
  Status(const Status&) = delete;
  ~Status() { api_.TF_DeleteStatus(status_); }

  operator TSL_Status*() const { return status_; }

 private:
  const CApi& api_ = c_api();
  TSL_Status* status_ = api_.TF_NewStatus();
};

struct CTensorDeleter {
  void operator()(TF_Tensor* tensor) const { c_api().TF_DeleteTensor(tensor); }
};
using CTensor = std::unique_ptr<TF_Tensor, CTensorDeleter>;

std::string take(Bytes* buffer);  // Its contents. The buffer is deleted.

}  // namespace kermes::tensorflow
