// A dispatch's view of global memory: it checks every address, and counts the traffic.
#pragma once

#include <span>
#include <vector>

#include "isa/access.h"
#include "isa/dispatch.h"
#include "isa/races.h"

namespace kermes::sim::isa {

class GlobalMemory {
 public:
  GlobalMemory(const AddressSpace& space, uint32_t cache_line_bytes, Counters& counters,
               RaceCheck* races)
      : space_(space),
        line_shift_(std::countr_zero(cache_line_bytes)),
        counters_(counters),
        races_(races) {}

  // Fills in the host pointers of the access.
  void resolve(Access& access, Touch touch);
  // Once its data has moved.
  void finish() {
    if (races_) races_->end_instruction();
  }

  void scalar_load(uint64_t address, std::span<std::byte> result, uint64_t pc = 0);

 private:
  void resolve_by_lane(Access& access, Touch touch, Allocation allocation);
  void check(const Allocation& allocation, Intent intent, Touch touch, uint64_t begin, uint64_t end,
             uint64_t pc);
  // Empty if there is none.
  Allocation allocation_at(uint64_t address);
  [[noreturn]] void stop(std::string access, uint64_t address);

  const AddressSpace& space_;
  uint32_t line_shift_;
  Counters& counters_;
  RaceCheck* races_;
  std::vector<Allocation> known_;
};

}  // namespace kermes::sim::isa
