// A kernel's PTX, compiled by the driver and loaded on a card.
#pragma once

#include "runtime/backend.h"
#include "runtime/cuda/cubins.h"

namespace kermes::runtime::cuda {

class Module final : public LoadedKernel {
 public:
  Module(Context& context, const Cubins& cubins, const compiler::Binary& binary);

  // All that a launch needs but its arguments.
  const CUDA_KERNEL_NODE_PARAMS& shape() const { return shape_; }

 private:
  Owned<CUmodule, &Library::cuModuleUnload> module_;
  CUDA_KERNEL_NODE_PARAMS shape_{};
};

// The driver takes arguments as an array of pointers to them, and has read them when it returns.
void** point_to(std::span<void* const> arguments, std::vector<void*>& pointers);

}  // namespace kermes::runtime::cuda
