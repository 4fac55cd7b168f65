// libcuda, the library of NVIDIA's driver, loaded at run time. It is loaded once, and stays.
#pragma once

#include <cuda.h>

#include <optional>

#include "runtime/discovery/diagnosis.h"

namespace kermes::runtime::cuda {

// cuda.h defines some of these names as macros for their current versions, such as cuMemAlloc_v2.
#define KERMES_CUDA_FUNCTIONS(X)    \
  X(cuDriverGetVersion)             \
  X(cuGetErrorName)                 \
  X(cuGetErrorString)               \
  X(cuInit)                         \
  X(cuDeviceGetCount)               \
  X(cuDeviceGet)                    \
  X(cuDeviceGetName)                \
  X(cuDeviceGetAttribute)           \
  X(cuDeviceTotalMem)               \
  X(cuDeviceCanAccessPeer)          \
  X(cuDevicePrimaryCtxRetain)       \
  X(cuCtxPushCurrent)               \
  X(cuCtxPopCurrent)                \
  X(cuCtxEnablePeerAccess)          \
  X(cuMemGetInfo)                   \
  X(cuMemAlloc)                     \
  X(cuMemFree)                      \
  X(cuMemHostAlloc)                 \
  X(cuMemFreeHost)                  \
  X(cuMemcpyHtoDAsync)              \
  X(cuMemcpyDtoHAsync)              \
  X(cuMemcpyAsync)                  \
  X(cuMemcpyPeerAsync)              \
  X(cuLinkCreate)                   \
  X(cuLinkAddData)                  \
  X(cuLinkComplete)                 \
  X(cuLinkDestroy)                  \
  X(cuModuleLoadDataEx)             \
  X(cuModuleGetFunction)            \
  X(cuModuleUnload)                 \
  X(cuFuncSetAttribute)             \
  X(cuLaunchKernel)                 \
  X(cuStreamCreate)                 \
  X(cuStreamDestroy)                \
  X(cuEventCreate)                  \
  X(cuEventRecord)                  \
  X(cuEventQuery)                   \
  X(cuEventSynchronize)             \
  X(cuEventElapsedTime)             \
  X(cuEventDestroy)                 \
  X(cuGraphCreate)                  \
  X(cuGraphAddKernelNode)           \
  X(cuGraphInstantiate)             \
  X(cuGraphExecKernelNodeSetParams) \
  X(cuGraphLaunch)                  \
  X(cuGraphExecDestroy)             \
  X(cuGraphDestroy)

struct Library {
  // NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator.
#define KERMES_DECLARE(name) decltype(&::name) name = nullptr;
  KERMES_CUDA_FUNCTIONS(KERMES_DECLARE)
#undef KERMES_DECLARE

  std::string path, version;         // The version is that of CUDA, such as "12.1".
  std::optional<Diagnosis> refusal;  // If there is one, no function may be called.
};

// The first call loads and starts the driver.
const Library& library();

std::string describe(CUresult result);

}  // namespace kermes::runtime::cuda
