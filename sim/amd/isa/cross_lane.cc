// Instructions whose whole job is to move values between lanes.
#include "isa/instruction.h"
#include "isa/lane_map.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

void permute(Wave& wave, const LaneMap& map, uint32_t from, uint32_t to) {
  Row gathered;
  for_each_lane(map.gather(wave.vgpr[from], wave.exec(), gathered),
                [&](uint32_t lane) { wave.vgpr[to][lane] = gathered[lane]; });
}

InstructionPtr decode_readlane(const Assembly& assembly) {
  const uint32_t to = assembly.operand(0).index;
  const uint32_t from = assembly.operand(1).index;
  if (assembly.name == "v_readfirstlane_b32") {
    return make_instruction(assembly, [=](Wave& wave) {
      wave.sgpr[to] = wave.vgpr[from][std::countr_zero(wave.exec()) % kMaxLanes];
    });
  }
  const ScalarSource lane(assembly.operand(2), Format::I32);
  return make_instruction(assembly, [=](Wave& wave) {
    wave.sgpr[to] = wave.vgpr[from][lane.read(wave) & (wave.lanes - 1)];
  });
}

InstructionPtr decode_writelane(const Assembly& assembly) {
  const ScalarSource value(assembly.operand(1), Format::I32);
  const ScalarSource lane(assembly.operand(2), Format::I32);
  return make_instruction(assembly, [=, to = assembly.operand(0).index](Wave& wave) {
    wave.vgpr[to][lane.read(wave) & (wave.lanes - 1)] = value.read(wave);
  });
}

InstructionPtr decode_permlane16(const Assembly& assembly) {
  const uint32_t to = assembly.operand(0).index;
  const uint32_t from = assembly.operand(1).index;
  const ScalarSource low(assembly.operand(2), Format::I32);
  const ScalarSource high(assembly.operand(3), Format::I32);
  const uint32_t other_row = assembly.has_word("permlanex16") ? 16 : 0;
  const uint32_t flags = assembly.bits("op_sel");
  return make_instruction(assembly, [=](Wave& wave) {
    LaneMap map{.reads_inactive = (flags & 1) != 0, .missing_is_zero = (flags & 2) != 0};
    const uint64_t picks = low.read(wave) | high.read(wave) << 32;
    for (uint32_t lane = 0; lane < wave.lanes; ++lane) {
      map.source[lane] = ((lane & ~15) ^ other_row) + (picks >> lane % 16 * 4 & 15);
    }
    permute(wave, map, from, to);
  });
}

InstructionPtr decode_permlane64(const Assembly& assembly) {
  LaneMap map{.reads_inactive = true};
  for (uint32_t lane = 0; lane < kMaxLanes; ++lane) map.source[lane] = lane ^ 32;
  const uint32_t to = assembly.operand(0).index;
  return make_instruction(assembly, [=, from = assembly.operand(1).index](Wave& wave) {
    if (wave.lanes == 64) permute(wave, map, from, to);
  });
}

// An instruction that goes through the LDS crossbar, so that its result needs a wait.
template <typename Body>
InstructionPtr through_lds(const Assembly& assembly, Body body) {
  InstructionPtr instruction =
      make_instruction([=, result = Halves::of(assembly.operand(0))](Wave& wave) {
        wave.waits.issue(Queue::Lds, result);
        body(wave);
      });
  for (size_t i = 1; i < assembly.operands.size(); ++i) instruction->needs(assembly.operands[i]);
  return instruction;
}

InstructionPtr decode_swizzle(const Assembly& assembly) {
  const uint32_t pattern = assembly.first_word & 0xffff;
  if (pattern >= 0xc000) unsupported("the rotating and FFT swizzles");
  LaneMap map;
  for (uint32_t lane = 0; lane < kMaxLanes; ++lane) {
    const uint32_t in_quad = (lane & ~3) | (pattern >> lane % 4 * 2 & 3);
    const uint32_t masked =
        (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
    map.source[lane] = pattern & 0x8000 ? in_quad : masked;
  }
  const uint32_t to = assembly.operand(0).index;
  return through_lds(assembly, [=, from = assembly.operand(1).index](Wave& wave) {
    permute(wave, map, from, to);
  });
}

// With ds_bpermute each lane names the lane that it reads, with ds_permute the one that it writes.
InstructionPtr decode_permute(const Assembly& assembly) {
  const bool backward = assembly.has_word("bpermute");
  const uint32_t to = assembly.operand(0).index;
  const uint32_t address = assembly.operand(1).index;
  const uint32_t from = assembly.operand(2).index;
  const uint32_t offset = assembly.number("offset");
  const uint32_t reach = assembly.family->permute_lanes - 1;
  return through_lds(assembly, [=](Wave& wave) {
    LaneMap map;
    map.source.fill(LaneMap::kNoLane);
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint32_t named = (lane & ~reach) | ((wave.vgpr[address][lane] + offset) / 4 & reach);
      map.source[backward ? lane : named] = backward ? named : lane;
    });
    permute(wave, map, from, to);
  });
}

}  // namespace

InstructionPtr decode_cross_lane(const Assembly& assembly) {
  const std::string& name = assembly.name;
  if (is_one_of(name, "v_readlane_b32 v_readfirstlane_b32")) return decode_readlane(assembly);
  if (name == "v_writelane_b32") return decode_writelane(assembly);
  if (is_one_of(name, "v_permlane16_b32 v_permlanex16_b32")) return decode_permlane16(assembly);
  if (name == "v_permlane64_b32") return decode_permlane64(assembly);
  if (name == "ds_swizzle_b32") return decode_swizzle(assembly);
  if (is_one_of(name, "ds_permute_b32 ds_bpermute_b32")) return decode_permute(assembly);
  return nullptr;
}

}  // namespace kermes::sim::isa
