// The memory instructions: where their addresses come from, and which counter they use.
#include "isa/memory.h"

#include "isa/operation.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

class ScalarLoad final : public Instruction {
 public:
  explicit ScalarLoad(const Assembly& assembly) : offset_(assembly.number("offset")) {
    OperandReader operands(assembly, *this);
    result_ = operands.result(Part::Whole);
    bytes_ = 4 * result_.count;
    if (const auto transfer = Transfer::decode(assembly)) {
      bytes_ = transfer->bytes;
      sign_extend_ = transfer->sign_extend;
    }
    base_ = ScalarSource(operands.source(), Format::U64);
    const Operand offset = operands.source();
    if (offset.is_constant()) {
      offset_ += offset.integer;
    } else {
      register_offset_ = ScalarSource(offset, Format::I32);
    }
  }

  Flow execute(Wave& wave) const override {
    wave.waits.issue(Queue::ScalarMemory, Halves::of(result_));
    const uint64_t address = base_.read(wave) + register_offset_.read(wave) + offset_;
    uint32_t& first = wave.sgpr[result_.index];
    wave.memory->scalar_load(address & -uint64_t{std::min(bytes_, 4U)},
                             {reinterpret_cast<std::byte*>(&first), bytes_}, pc);
    if (bytes_ < 4) {
      first = sign_extend_ ? bit_field<I32>(first, 0, 8 * bytes_) : bit_field(first, 0, 8 * bytes_);
    }
    return Flow::Next;
  }

 private:
  Operand result_;
  uint32_t bytes_;
  bool sign_extend_ = false;
  ScalarSource base_;
  ScalarSource register_offset_;
  int64_t offset_;
};

void resolve_lds(Wave& wave, Access& access) {
  if (wave.has_signalled) unsupported("shared memory between a barrier's signal and its wait");
  wave.lds->resolve(access);
}

// Sets each lane's address to `base` plus the lane's own part, within `mask`.
KERMES_LANE_LOOPS void add_addresses(Access& access, uint64_t base, const Row& low, const Row& high,
                                     uint64_t mask) {
  for_all_lanes(access.wave_size, [&](size_t lane) {
    access.address[lane] = (base + (low[lane] | uint64_t{high[lane]} << 32)) & mask;
  });
}

bool asks_for_old_value(const Assembly& assembly) {
  return assembly.has("glc") || assembly.has("sc0") ||
         assembly.modifier("th").value_or("").ends_with("_RETURN");
}

// A load or a store is atomic if it has a scope. With `slc`, `glc` is only a hint for the caches.
Touch touch_of(const Assembly& assembly, Intent intent) {
  if (intent == Intent::Atomic) {
    return asks_for_old_value(assembly) ? Touch::AtomicBoth : Touch::AtomicWrite;
  }
  const bool has_scope = assembly.has("scope") || assembly.has("sc0") || assembly.has("sc1") ||
                         (assembly.has("glc") && !assembly.has("slc"));
  if (intent == Intent::Read) return has_scope ? Touch::AtomicRead : Touch::Read;
  return has_scope ? Touch::AtomicWrite : Touch::Write;
}

// global_*, scratch_* and flat_*.
class VectorMemory final : public Instruction {
 public:
  VectorMemory(const Assembly& assembly, const Transfer& transfer)
      : transfer_(transfer),
        space_(assembly.has_word("global") ? kGlobal
               : assembly.has_word("flat") ? kFlat
                                           : kScratch),
        offset_(assembly.number("offset")) {
    OperandReader operands(assembly, *this);
    const bool returns = transfer.returns();
    if (returns) {
      const Operand result = operands.result(transfer.part);
      transfer_.result = result.index;
      result_ = Halves::of(result);
    }
    counted_ = returns || assembly.family->stores_count_in_vmcnt;
    const Operand address = operands.source();
    address_ = address.index;
    address_words_ = address.is_constant() ? 0 : address.count;
    if (transfer.intent != Intent::Read) {
      const Operand data = operands.source(transfer.part);
      transfer_.data = data.index;
      transfer_.expected = data.index + data.count - transfer.bytes / 4;
    }
    if (space_ != kFlat)
      base_ = ScalarSource(operands.source(), space_ == kGlobal ? Format::U64 : Format::I32);
  }

  Flow execute(Wave& wave) const override {
    Access access(transfer_.intent, transfer_.bytes, wave.lanes, pc);
    add_addresses(access, base_.read(wave) + offset_,
                  address_words_ > 0 ? wave.vgpr[address_] : kZeros,
                  address_words_ > 1 ? wave.vgpr[address_ + 1] : kZeros,
                  space_ == kScratch ? kLowWord : ~uint64_t{0});
    if (space_ == kFlat) {
      run_flat(wave, access);
    } else {
      if (counted_) wave.waits.issue(Queue::VectorMemory, result_);
      run(wave, space_, access, wave.exec());
    }
    return Flow::Next;
  }

 private:
  enum Space : uint8_t { kGlobal, kScratch, kLds, kFlat };

  void run(Wave& wave, Space space, Access& access, uint64_t lanes) const {
    if (lanes == 0) return;
    access.restrict_to(lanes);
    if (space == kGlobal) return move_global(wave, transfer_, access);
    if (space == kScratch) resolve_scratch(wave, access);
    if (space == kLds) resolve_lds(wave, access);
    transfer_.run(wave, access);
  }

  // Each lane's address decides its space.
  void run_flat(Wave& wave, Access& access) const {
    std::array<uint64_t, kFlat> lanes = {};
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint64_t aperture = access.address[lane] & ~kLowWord;
      const Space space = aperture == kLdsAperture       ? kLds
                          : aperture == kScratchAperture ? kScratch
                                                         : kGlobal;
      lanes[space] |= uint64_t{1} << lane;
      if (space != kGlobal) access.address[lane] -= aperture;
    });
    // It completes on the counter of the memory that it reaches.
    if (lanes[kLds] != 0 && lanes[kLds] == wave.exec()) {
      wave.waits.issue(Queue::Lds, result_);
    } else if (counted_) {
      wave.waits.issue(Queue::VectorMemory, result_);
    }
    for (const Space space : {kLds, kScratch}) {
      if (lanes[space] == 0) continue;
      Access part = access;
      run(wave, space, part, lanes[space]);
    }
    run(wave, kGlobal, access, lanes[kGlobal]);
  }

  Transfer transfer_;
  Space space_;
  bool counted_ = false;
  Halves result_;
  uint32_t address_ = 0;
  uint32_t address_words_ = 0;
  ScalarSource base_;
  int64_t offset_;
};

// ds_*: one transfer, or two at their own offsets from the same address.
class LdsMemory final : public Instruction {
 public:
  LdsMemory(const Assembly& assembly, const Transfer& transfer) : transfers_{transfer, transfer} {
    const std::string& name = assembly.name;
    const bool is_double =
        name.starts_with("ds_read2") || name.starts_with("ds_write2") || assembly.has_word("2addr");
    offsets_[0] = assembly.number("offset");
    if (is_double) {
      const bool strided = name.find("st64") != std::string::npos || assembly.has_word("stride64");
      const uint32_t unit = transfer.bytes * (strided ? 64 : 1);
      offsets_[0] = assembly.number("offset0") * unit;
      offsets_[1] = assembly.number("offset1") * unit;
      count_ = 2;
    }

    OperandReader operands(assembly, *this);
    if (transfer.intent == Intent::Read || assembly.has_word("rtn")) {
      const Operand result = operands.result(transfer.part);
      transfers_[0].result = result.index;
      transfers_[1].result = result.index + transfer.bytes / 4;
      result_ = Halves::of(result);
    }
    address_ = operands.source().index;
    if (transfer.intent == Intent::Read) return;
    Transfer& first = transfers_[0];
    first.data = first.expected = operands.source(transfer.part).index;
    if (is_double) transfers_[1].data = operands.source().index;
    // gfx11 renamed this instruction when it swapped the two operands.
    if (assembly.has_word("cmpst")) first.data = operands.source().index;
    if (assembly.has_word("cmpstore")) first.expected = operands.source().index;
  }

  Flow execute(Wave& wave) const override {
    wave.waits.issue(Queue::Lds, result_);
    if (wave.exec() == 0) return Flow::Next;
    const Row base = wave.vgpr[address_];  // the first transfer may overwrite it
    for (uint32_t i = 0; i < count_; ++i) {
      Access access(transfers_[i].intent, transfers_[i].bytes, wave.lanes, pc);
      add_addresses(access, offsets_[i], base, kZeros, kLowWord);
      access.restrict_to(wave.exec());
      resolve_lds(wave, access);
      transfers_[i].run(wave, access);
    }
    return Flow::Next;
  }

 private:
  std::array<Transfer, 2> transfers_;
  std::array<uint32_t, 2> offsets_ = {};
  uint32_t count_ = 1;
  uint32_t address_ = 0;
  Halves result_;
};

}  // namespace

void resolve_scratch(Wave& wave, Access& access) {
  std::byte* const scratch = reinterpret_cast<std::byte*>(wave.scratch.data());
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint64_t address = access.address[lane];
    if (address + access.bytes > wave.scratch_bytes) {
      throw Stop{FaultKind::Scratch,
                 access.describe(lane) + ", outside its " + std::to_string(wave.scratch_bytes) +
                     " bytes of scratch",
                 address};
    }
    access.host[lane] = scratch + lane * wave.scratch_bytes + address;
  });
}

void move_global(Wave& wave, const Transfer& transfer, Access& access) {
  wave.memory->resolve(access, transfer.touch);
  transfer.run(wave, access);
  wave.memory->finish();
}

InstructionPtr decode_memory(const Assembly& assembly) {
  if (assembly.name.starts_with("s_load_")) return std::make_unique<ScalarLoad>(assembly);
  const std::string_view unit = split(assembly.name, "_").front();
  if (!is_one_of(unit, "ds global scratch flat buffer") || assembly.has("gds") ||
      assembly.has("lds"))
    return nullptr;
  std::optional<Transfer> transfer = Transfer::decode(assembly);
  if (!transfer) return nullptr;
  if (unit == "ds") return std::make_unique<LdsMemory>(assembly, *transfer);
  transfer->touch = touch_of(assembly, transfer->intent);
  if (unit == "buffer") return decode_buffer(assembly, *transfer);
  return std::make_unique<VectorMemory>(assembly, *transfer);
}

}  // namespace kermes::sim::isa
