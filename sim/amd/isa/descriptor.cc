#include "isa/descriptor.h"

#include <algorithm>
#include <numeric>

#include "isa/operation.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

constexpr uint32_t kWave32 = 1 << 10;  // in properties

uint32_t preloaded_words(const Descriptor& descriptor, const Family& family) {
  return family.preloads_arguments ? bit_field<uint32_t>(descriptor.kernarg_preload, 0, 7) : 0;
}

void set_user_sgprs(Wave& wave, const Descriptor& descriptor, const Dispatch& dispatch,
                    std::span<const uint32_t> preloaded) {
  // In the order of their bits in `properties`.
  const struct {
    uint32_t words;
    uint64_t low;
    uint64_t high = 0;
  } inputs[] = {
      // A buffer resource with no bound. Its fields for formats are left empty.
      {4, dispatch.scratch_base | uint64_t{kSwizzleEnable} << 32,
       ~0U | uint64_t{kAddLaneNumber} << 32},
      {2, dispatch.packet},
      {2, dispatch.queue},
      {2, dispatch.kernarg},
      {2, dispatch.id},
      {2, dispatch.scratch_base},  // for flat scratch
      {1, dispatch.private_segment_bytes},
  };
  uint32_t next = 0;
  for (size_t i = 0; i < std::size(inputs); ++i) {
    if ((descriptor.properties >> i & 1) == 0) continue;
    for (uint32_t word = 0; word < inputs[i].words; ++word) {
      wave.sgpr[next++] = (word < 2 ? inputs[i].low : inputs[i].high) >> word % 2 * 32;
    }
  }
  std::ranges::copy(preloaded, &wave.sgpr[next]);
}

void set_system_sgprs(Wave& wave, const Family& family, uint32_t rsrc2, const Index3& id,
                      uint32_t scratch_offset) {
  if (family.workgroup_ids_in_ttmps) {
    wave.sgpr[kTtmp + 7] = id[1] | id[2] << 16;
    wave.sgpr[kTtmp + 8] = wave.number << 25;
    wave.sgpr[kTtmp + 9] = id[0];
    return;
  }
  uint32_t next = bit_field(rsrc2, 1, 5);
  for (uint32_t d = 0; d < 3; ++d) {
    if (bit_field(rsrc2, 7 + d, 1)) wave.sgpr[next++] = id[d];
  }
  next += bit_field(rsrc2, 10, 1);  // The workgroup's description, which stays poison.
  if (family.has_scratch_offset && bit_field(rsrc2, 0, 1)) wave.sgpr[next] = scratch_offset;
}

void set_workitem_ids(Wave& wave, bool packed, uint32_t dimensions, const Index3& shape) {
  const uint32_t first = wave.number * wave.lanes;
  const uint32_t count = std::min(shape[0] * shape[1] * shape[2] - first, wave.lanes);
  Index3 id = {first % shape[0], first / shape[0] % shape[1], first / shape[0] / shape[1]};
  // One stretch of consecutive x at a time.
  for (uint32_t lane = 0; lane < count;) {
    const uint32_t length = std::min(shape[0] - id[0], count - lane);
    uint32_t start = id[0];
    for (uint32_t d = 1; d < dimensions; ++d) {
      if (packed) {
        start |= id[d] << 10 * d;
      } else {
        std::fill_n(&wave.vgpr[d][lane], length, id[d]);
      }
    }
    std::iota(&wave.vgpr[0][lane], &wave.vgpr[0][lane] + length, start);
    lane += length;
    id = id[1] + 1 < shape[1] ? Index3{0, id[1] + 1, id[2]} : Index3{0, 0, id[2] + 1};
  }
  wave.set_pair(kExec, ~uint64_t{0} >> (kMaxLanes - count));
}

KERMES_LANE_LOOPS void poison(Wave& wave, uint32_t first, uint32_t count) {
  for (uint32_t i = first; i < first + std::min(count, kFirstAgpr); ++i) {
    for_all_lanes(wave.lanes, [&row = wave.vgpr[i]](size_t lane) { row[lane] = kPoison; });
  }
}

}  // namespace

std::optional<Descriptor> Descriptor::read(const AddressSpace& memory, uint64_t address) {
  const std::optional<Allocation> allocation = memory.find(address);
  if (!allocation || allocation->base + allocation->size - address < sizeof(Descriptor)) {
    return std::nullopt;
  }
  Descriptor descriptor;
  std::memcpy(&descriptor, allocation->host + (address - allocation->base), sizeof descriptor);
  return descriptor;
}

KernelInfo Descriptor::info(const Family& family) const {
  const uint32_t wave_size = family.has_wave32 && (properties & kWave32) ? 32 : 64;
  const uint32_t granule = family.wave64_vgpr_granule * (64 / wave_size);
  return {wave_size, private_segment_bytes, (bit_field(rsrc1, 0, 6) + 1) * granule};
}

// Firmware that preloads skips the code that is there for firmware that does not.
int64_t Descriptor::start_offset(const Family& family) const {
  constexpr int64_t kFallbackBytes = 256;
  return entry_offset + (preloaded_words(*this, family) > 0 ? kFallbackBytes : 0);
}

std::vector<uint32_t> Descriptor::preload(const Family& family, uint64_t kernarg,
                                          GlobalMemory& memory) const {
  std::vector<uint32_t> words(preloaded_words(*this, family));
  if (words.size() > bit_field(rsrc2, 1, 5)) {
    throw Stop{FaultKind::BadDispatch, "the kernel preloads more words than it has user SGPRs"};
  }
  const uint64_t first = kernarg + sizeof(uint32_t) * (kernarg_preload >> 7);
  if (!words.empty()) memory.scalar_load(first, std::as_writable_bytes(std::span(words)));
  return words;
}

void Descriptor::start(Wave& wave, const Family& family, const Dispatch& dispatch,
                       std::span<const uint32_t> preloaded, const Index3& id,
                       const Index3& shape) const {
  const KernelInfo kernel = info(family);
  wave.lanes = kernel.wave_size;
  wave.indexed_operands = 0;
  wave.has_signalled = false;
  wave.waits.reset(family);
  wave.set_mode(bit_field(rsrc1, 12, 8));

  const uint32_t vgprs = family.agprs == Agprs::AfterVgprs
                             ? std::min(4 * (bit_field(rsrc3, 0, 6) + 1), kernel.vgprs)
                             : kernel.vgprs;
  poison(wave, 0, vgprs);
  poison(wave, kFirstAgpr, family.agprs == Agprs::OwnFile ? vgprs : kernel.vgprs - vgprs);
  wave.sgpr.fill(kPoison);
  wave.set_pair(kScc, 0);
  wave.scratch_bytes = dispatch.scratch_base != 0 ? dispatch.private_segment_bytes : 0;
  wave.scratch.assign(size_t{wave.scratch_bytes} * wave.lanes / 4, kPoison);
  const uint32_t scratch_offset = wave.number * wave.scratch_bytes * wave.lanes;
  wave.scratch_address = dispatch.scratch_base + scratch_offset;

  set_user_sgprs(wave, *this, dispatch, preloaded);
  set_system_sgprs(wave, family, rsrc2, id, scratch_offset);
  set_workitem_ids(wave, family.packs_workitem_ids, std::min(bit_field(rsrc2, 11, 2) + 1, 3U),
                   shape);
}

}  // namespace kermes::sim::isa
