#include "runtime/profile/noise.h"

#include <algorithm>
#include <random>

#include "ir/scalar.h"

namespace kermes::runtime {

std::string noise(const ir::Type& type, uint32_t seed) {
  constexpr int64_t kPeriod = 65521;
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> fraction(-1, 1);
  std::string period;
  for (int64_t i = 0; i < std::min(type.size(), kPeriod); ++i) {
    uint64_t bits = is_float(type.element) ? ir::Scalar::of(type.element, fraction(random)).bits
                    : type.element == ir::ElementType::Bool ? random() % 2
                                                            : random();
    period.append(reinterpret_cast<const char*>(&bits), byte_size(type.element));
  }
  std::string bytes;
  bytes.reserve(type.bytes());
  while (std::ssize(bytes) < type.bytes()) bytes.append(period, 0, type.bytes() - bytes.size());
  return bytes;
}

}  // namespace kermes::runtime
