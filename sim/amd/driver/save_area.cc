#include "driver/save_area.h"

#include <algorithm>
#include <atomic>

#include "driver/pages.h"

namespace kermes::sim {
namespace {

// struct kfd_context_save_area_header, which is newer than the toolchain's headers.
struct Header {
  uint32_t wave_state[4];
  uint32_t debug_offset, debug_size;
  uint64_t* error_word;
  uint32_t error_event;
  uint32_t reserved;
};
static_assert(sizeof(Header) == 40);

uint32_t vector_register_kib(uint32_t target_version) {
  switch (target_version) {
    case 90008:
    case 90010:
    case 90402:
    case 90500:
      return 512;
    case 110000:
    case 110001:
    case 110501:
    case 120000:
    case 120001:
      return 384;
    default:
      return 256;
  }
}

uint32_t whole_pages(uint32_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

// The values of enum kfd_dbg_trap_exception_code.
int exception_code(QueueError error) {
  switch (error) {
    case QueueError::Trap:
      return 2;
    case QueueError::IllegalInstruction:
      return 4;
    case QueueError::PageFault:
      return 5;
    case QueueError::ApertureViolation:
      return 6;
    case QueueError::BadDimensions:
      return 16;
    case QueueError::BadGroupSegment:
      return 17;
    case QueueError::BadCode:
      return 18;
    case QueueError::BadPacket:
      return 20;
    case QueueError::WorkgroupTooLarge:
      return 21;
    case QueueError::BadVendorPacket:
      return 23;
  }
  __builtin_unreachable();
}

}  // namespace

SaveAreaSizes save_area_sizes(const Card& card, uint32_t target_version) {
  constexpr uint32_t kScalarRegisterKib = 16, kHardwareRegisterKib = 4;
  const bool is_rdna = target_version >= 100100;
  const uint32_t units = card.compute_units / card.dies;
  const uint32_t waves = is_rdna ? units * 32 : std::min(units * 40, card.shader_engines * 512);
  uint32_t stack = whole_pages(sizeof(Header) + waves * (is_rdna ? 12 : 8) + 8);
  if (target_version / 10000 == 10) stack = std::min(stack, 0x7000U);
  const uint32_t unit_kib = vector_register_kib(target_version) + kScalarRegisterKib +
                            card.unit.lds_kib + kHardwareRegisterKib;
  return {stack, stack + whole_pages(units * unit_kib << 10)};
}

void raise_exception(uint64_t save_area, QueueError error, Events& events) {
  // The queue may be destroyed as soon as the word changes.
  const Header header = *reinterpret_cast<const Header*>(save_area);
  std::atomic_ref(*header.error_word) |= uint64_t{1} << (exception_code(error) - 1);
  events.set(header.error_event);
}

}  // namespace kermes::sim
