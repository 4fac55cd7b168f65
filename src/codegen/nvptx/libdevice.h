// NVIDIA's maths library for GPUs, whose bitcode is embedded at build time.
#pragma once

#include <string_view>

namespace llvm {
class Module;
}

namespace kermes::codegen::nvptx {

constexpr std::string_view kLibdevicePrefix = "__nv_";

// Defines the libdevice functions that `module` declares, if any, marked for inlining. `gpu` is a
// name such as "sm_90".
void link_libdevice(llvm::Module& module, std::string_view gpu);

}  // namespace kermes::codegen::nvptx
