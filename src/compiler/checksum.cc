#include "compiler/checksum.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

namespace kermes::compiler {

std::string checksum(std::string_view bytes) {
  return hex(llvm::toStringRef(
      llvm::BLAKE3::hash<kChecksumDigits / 2>(llvm::arrayRefFromStringRef(bytes))));
}

std::string hex(std::string_view bytes) {
  return llvm::toHex(llvm::StringRef(bytes), /*LowerCase=*/true);
}

}  // namespace kermes::compiler
