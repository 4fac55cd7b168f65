// The buffer instructions, which reach memory through a resource in four SGPRs.
#include "isa/memory.h"
#include "isa/operation.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

struct Resource {
  Resource(const Wave& wave, uint32_t first, Buffers kind)
      : base(bit_field(wave.pair(first), 0, 48)),
        stride(bit_field(wave.sgpr[first + 1], 16, 14)),
        records(wave.sgpr[first + 2]),
        bounds(bit_field(wave.sgpr[first + 3], 28, 2)),
        // Before gfx11, the lower of the two bits only spreads lines over the cache.
        swizzles(wave.sgpr[first + 1] >> (kind == Buffers::Gfx11 ? 30 : 31)),
        adds_lane(wave.sgpr[first + 3] & kAddLaneNumber) {}

  uint64_t base;
  uint32_t stride;
  uint32_t records;
  uint32_t bounds;  // OOB_SELECT
  bool swizzles;
  bool adds_lane;
};

// An access is in range if its index is below `indices`, and it ends within `bytes` of its record.
struct Range {
  static constexpr uint64_t kAny = ~uint64_t{0};
  uint64_t indices = kAny;
  uint64_t bytes = kAny;
};

// From "Range Checking" in the manuals. CDNA's leave the scalar offset out, and LLVM, which this
// follows, counts it unless there is a stride.
Range range_of(const Resource& resource, Buffers kind, bool indexed, uint32_t scalar_offset) {
  const uint32_t rest = resource.records - std::min(resource.records, scalar_offset);
  if (kind == Buffers::Gfx9) {
    if (resource.stride == 0) return {.bytes = rest};
    return indexed ? Range{.indices = resource.records} : Range{.bytes = resource.records};
  }
  switch (resource.bounds) {
    case 0:
      return {resource.records, resource.stride};
    case 1:
      return {.indices = resource.records};
    case 2:
      return {.indices = resource.records == 0 ? 0 : Range::kAny};
    default:
      return {.bytes = rest};
  }
}

class BufferMemory final : public Instruction {
 public:
  BufferMemory(const Assembly& assembly, const Transfer& transfer)
      : transfer_(transfer), kind_(assembly.family->buffers), offset_(assembly.number("offset")) {
    OperandReader operands(assembly, *this);
    const bool loads = transfer.intent == Intent::Read;
    Operand data = loads ? operands.result(transfer.part) : operands.source(transfer.part);
    transfer_.data = data.index;
    if (transfer.intent == Intent::Atomic) {
      // The old value takes the place of the new, and leaves a compare-and-swap's other half.
      transfer_.expected = data.index + data.count - transfer.bytes / 4;
      data.count = transfer.bytes / 4;
    }
    if (transfer.returns()) {
      transfer_.result = data.index;
      result_ = Halves::of(data);
    }
    counted_ = transfer_.result || assembly.family->stores_count_in_vmcnt;
    uint32_t next = operands.source().index;
    if (assembly.has("idxen")) indices_ = next++;
    if (assembly.has("offen")) offsets_ = next;
    resource_ = operands.source().index;
    scalar_offset_ = ScalarSource(operands.source(), Format::I32);
    if (assembly.has("tfe")) unsupported("the status of a fetch");
  }

  Flow execute(Wave& wave) const override {
    if (counted_) wave.waits.issue(Queue::VectorMemory, result_);
    if (wave.exec() == 0) return Flow::Next;
    const Resource resource(wave, resource_, kind_);
    if (!resource.swizzles && !resource.adds_lane) {
      reach_global(wave, resource);
    } else if (resource.swizzles && resource.adds_lane && !indices_) {
      reach_scratch(wave, resource);
    } else {
      unsupported("a swizzled buffer other than scratch");
    }
    return Flow::Next;
  }

 private:
  // The sum wraps at 32 bits.
  uint32_t offset_of(const Wave& wave, size_t lane) const {
    return offset_ + (offsets_ ? wave.vgpr[*offsets_] : kZeros)[lane];
  }

  // Scratch is reached this way before gfx942 and RDNA3. Its resource interleaves the lanes' words,
  // so that the base and the scalar offset count bytes of the whole wave, and the other two offsets
  // bytes of one lane.
  void reach_scratch(Wave& wave, const Resource& resource) const {
    const uint64_t address = resource.base + scalar_offset_.read(wave);
    const uint64_t start = address - wave.scratch_address;
    if (start % (4 * wave.lanes) != 0 || start > kLowWord) {
      throw Stop{FaultKind::Scratch, "the buffer at " + hex(address) + " is not the wave's scratch",
                 address};
    }
    Access access(transfer_.intent, transfer_.bytes, wave.lanes, pc);
    const uint32_t start_in_lane = start / wave.lanes;
    for_all_lanes(wave.lanes, [&](size_t lane) {
      access.address[lane] = start_in_lane + offset_of(wave, lane);
    });
    access.restrict_to(wave.exec());
    resolve_scratch(wave, access);
    transfer_.run(wave, access);
  }

  // What is out of range reads as zero and is not written. An atomic is in or out as a whole, and
  // any other access word by word.
  void reach_global(Wave& wave, const Resource& resource) const {
    const uint32_t scalar_offset = scalar_offset_.read(wave);
    const Range range = range_of(resource, kind_, indices_.has_value(), scalar_offset);
    const Row& indices = indices_ ? wave.vgpr[*indices_] : kZeros;
    Access access(transfer_.intent, transfer_.bytes, wave.lanes, pc);
    std::array<uint64_t, kMaxLanes> room;  // the bytes in range, from each lane's address on
    uint64_t whole = 0;
    for (uint32_t lane = 0; lane < wave.lanes; ++lane) {
      const uint64_t index = indices[lane], offset = offset_of(wave, lane);
      access.address[lane] = resource.base + scalar_offset + index * resource.stride + offset;
      room[lane] = index < range.indices && offset < range.bytes ? range.bytes - offset : 0;
      whole |= uint64_t{room[lane] >= transfer_.bytes} << lane;
    }
    const uint64_t cut = wave.exec() & ~whole;
    if (cut != 0 && transfer_.result) clear_result(wave, cut);
    if (cut != 0 && transfer_.intent != Intent::Atomic) {
      for (uint32_t word = 0; word + 1 < transfer_.bytes / 4; ++word) {
        uint64_t lanes = 0;
        for_each_lane(cut,
                      [&](uint32_t lane) { lanes |= uint64_t{room[lane] / 4 > word} << lane; });
        if (lanes != 0) move_word(wave, access, word, lanes);
      }
    }
    if (cut == wave.exec()) return;
    access.restrict_to(wave.exec() & whole);
    move_global(wave, transfer_, access);
  }

  void clear_result(Wave& wave, uint64_t lanes) const {
    const Part part = transfer_.part;
    const uint32_t kept = part == Part::Whole ? 0 : part == Part::High ? 0xffff : 0xffff0000;
    for (uint32_t word = 0; 4 * word < transfer_.bytes; ++word) {
      for_each_lane(lanes, [&](uint32_t lane) { wave.vgpr[transfer_.data + word][lane] &= kept; });
    }
  }

  void move_word(Wave& wave, Access access, uint32_t word, uint64_t lanes) const {
    Transfer transfer = transfer_;
    transfer.bytes = access.bytes = 4;
    transfer.data += word;
    if (transfer.result) transfer.result = transfer.data;
    for_each_lane(lanes, [&](uint32_t lane) { access.address[lane] += 4 * word; });
    access.restrict_to(lanes);
    move_global(wave, transfer, access);
  }

  Transfer transfer_;
  Buffers kind_;
  bool counted_ = false;
  Halves result_;
  std::optional<uint32_t> indices_;  // the VGPR that holds them
  std::optional<uint32_t> offsets_;
  uint32_t resource_ = 0;
  ScalarSource scalar_offset_;
  uint32_t offset_;
};

}  // namespace

InstructionPtr decode_buffer(const Assembly& assembly, const Transfer& transfer) {
  return std::make_unique<BufferMemory>(assembly, transfer);
}

}  // namespace kermes::sim::isa
