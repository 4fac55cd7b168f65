// For what is stored, and so must be the same in every build.
#pragma once

#include <string>
#include <string_view>

namespace kermes::compiler {

inline constexpr size_t kChecksumDigits = 32;

std::string checksum(std::string_view bytes);  // 128 bits of BLAKE3, in hexadecimal.
std::string hex(std::string_view bytes);

}  // namespace kermes::compiler
