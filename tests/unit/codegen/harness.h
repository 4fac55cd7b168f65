// Running small kernels on the host, as any processor it can stand in for, and on simulated GPUs.
#pragma once

#include <gtest/gtest.h>

#include "codegen/host/compile.h"
#include "kernel/builder.h"

namespace kermes::codegen {

using ir::ElementType;
using ir::Opcode;
using ir::Scalar;
using kernel::ArrayRef;
using kernel::Builder;
using kernel::Index;
using kernel::Value;
using kernel::Values;

inline kernel::Cpu sse2() { return {"x86-64", "+sse2"}; }
inline kernel::Cpu avx2() { return {"haswell", "+avx2,+fma,+f16c", 32, 16}; }
inline kernel::Cpu avx512() { return {"skylake-avx512", "+avx512f,+fma,+f16c", 64, 32}; }

inline constexpr ElementType kAllTypes[] = {
    ElementType::Bool, ElementType::I8,  ElementType::I16, ElementType::I32, ElementType::I64,
    ElementType::U8,   ElementType::U16, ElementType::U32, ElementType::U64, ElementType::F16,
    ElementType::BF16, ElementType::F32, ElementType::F64};

// A GPU where `gpu` has a name, and otherwise `cpu`.
struct Setting {
  kernel::Cpu cpu;
  kernel::Gpu gpu;
  int lanes = 1;
  int threads = 1;

  bool is_gpu() const { return !gpu.name.empty(); }
  std::string name() const;
};

Setting on_host(const kernel::Cpu& cpu, int lanes);
Setting on_card(const char* name, int lanes, int threads);

// Runs every group.
void run(const kernel::Kernel& kernel, const Setting& setting, const std::vector<void*>& arguments);

std::string assembly(const kernel::Kernel& kernel, const kernel::Cpu& cpu);
int count(const std::string& text, const std::string& part);

// Every element-wise op that takes `type`, but Select, Convert and Bitcast.
std::vector<Opcode> ops_on(ElementType type);

// A kernel that reads `size` elements from x and y, and writes each of `compute`'s results to an
// argument of its own. `lanes * threads` divides `size`.
using Compute = std::function<Values(Builder&, Value x, Value y)>;
kernel::Kernel map_kernel(ElementType type, int64_t size, int lanes, const Compute& compute,
                          int threads = 1);

// The results of that kernel.
using Scalars = std::vector<Scalar>;
std::vector<Scalars> map(const Setting& setting, const Scalars& x, const Scalars& y,
                         const Compute& compute);

// Each op of ops_on, then a selection, then x converted to each of kAllTypes.
Values every_op(Builder& b, Value x, Value y);

}  // namespace kermes::codegen
