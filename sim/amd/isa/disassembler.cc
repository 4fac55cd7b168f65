#include "isa/disassembler.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <algorithm>
#include <cstring>
#include <mutex>

namespace kermes::sim::isa {
namespace {

LLVMDisasmContextRef create_context(const Family& family, uint32_t wave_size) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  std::string features = "+wavefrontsize" + std::to_string(wave_size);
  // LLVM 22 leaves this off for RDNA4, but the hardware has no such switch.
  if (family.names_halves) features += ",+real-true16";
  return LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", std::string(family.target).c_str(),
                                     features.c_str(), nullptr, 0, nullptr, nullptr);
}

}  // namespace

Disassembler::Disassembler(const Family& family, uint32_t wave_size)
    : context_(create_context(family, wave_size), LLVMDisasmDispose) {}

Disassembler::Line Disassembler::read(std::span<const std::byte> code) const {
  uint8_t bytes[20];  // the longest instruction
  const size_t available = std::min(code.size(), sizeof bytes);
  std::memcpy(bytes, code.data(), available);
  char text[256] = "";
  const uint32_t size =
      LLVMDisasmInstruction(context_.get(), bytes, available, 0, text, sizeof text);
  return {text + std::strspn(text, " \t"), size};
}

}  // namespace kermes::sim::isa
