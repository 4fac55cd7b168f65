#include "isa/access.h"

#include "isa/stop.h"

namespace kermes::sim::isa {

void Access::restrict_to(uint64_t active) {
  lanes = active;
  const uint32_t first = std::countr_zero(active);
  for_each_lane(~active & ~uint64_t{0} >> (kMaxLanes - wave_size),
                [&](uint32_t lane) { address[lane] = address[lane < first ? first : lane - 1]; });
}

std::string Access::describe(uint32_t lane) const {
  const char* verb = intent == Intent::Read    ? " reads "
                     : intent == Intent::Write ? " writes "
                                               : " updates ";
  return "lane " + std::to_string(lane) + verb + std::to_string(bytes) +
         (bytes == 1 ? " byte at " : " bytes at ") + hex(address[lane]);
}

}  // namespace kermes::sim::isa
