// Machine code to text, by LLVM. Not for use by two threads at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "isa/family.h"

namespace kermes::sim::isa {

class Disassembler {
 public:
  struct Line {
    std::string text;
    uint32_t size = 0;  // 0 if the bytes are no instruction
  };

  Disassembler(const Family& family, uint32_t wave_size);

  Line read(std::span<const std::byte> code) const;

 private:
  std::unique_ptr<void, void (*)(void*)> context_;
};

}  // namespace kermes::sim::isa
