// Branches, the MODE register, and what has no effect in an interpreter.
#include "isa/instruction.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

// Scheduling hints, and cache control: the simulated memory is coherent.
constexpr std::string_view kNoEffect =
    "s_nop v_nop s_delay_alu s_clause s_sleep s_setprio s_waitcnt_depctr s_wait_alu s_version "
    "s_inst_prefetch s_set_inst_prefetch_distance s_icache_inv s_dcache_inv s_dcache_inv_vol "
    "s_dcache_wb s_gl1_inv buffer_gl0_inv buffer_gl1_inv buffer_inv buffer_invl2 buffer_wbl2 "
    "buffer_wbinvl1 buffer_wbinvl1_vol global_wb global_wbinv s_prefetch_inst "
    "s_prefetch_inst_pc_rel s_prefetch_data s_prefetch_data_pc_rel";

InstructionPtr decode_branch(const Assembly& assembly) {
  static constexpr struct {
    std::string_view name;
    bool (*taken)(const Wave&);
  } kBranches[] = {
      {"s_branch", [](const Wave&) { return true; }},
      {"s_cbranch_scc0", [](const Wave& wave) { return wave.sgpr[kScc] == 0; }},
      {"s_cbranch_scc1", [](const Wave& wave) { return wave.sgpr[kScc] != 0; }},
      {"s_cbranch_vccz", [](const Wave& wave) { return wave.mask(kVcc) == 0; }},
      {"s_cbranch_vccnz", [](const Wave& wave) { return wave.mask(kVcc) != 0; }},
      {"s_cbranch_execz", [](const Wave& wave) { return wave.exec() == 0; }},
      {"s_cbranch_execnz", [](const Wave& wave) { return wave.exec() != 0; }},
  };
  for (const auto& branch : kBranches) {
    if (assembly.name != branch.name) continue;
    const uint64_t target = assembly.end + 4 * static_cast<int16_t>(assembly.first_word);
    return make_instruction([taken = branch.taken, target](Wave& wave) {
      wave.jump_target = target;
      return taken(wave) ? Flow::Jump : Flow::Next;
    });
  }
  return nullptr;
}

// s_getpc, s_setpc, and s_swappc, which is both.
InstructionPtr decode_pc(const Assembly& assembly) {
  const bool jumps = assembly.name != "s_getpc_b64";
  const uint32_t link = assembly.name == "s_setpc_b64" ? kNull : assembly.operand(0).index;
  const ScalarSource target(assembly.operands.back(), Format::U64);
  return make_instruction(assembly, [=, end = assembly.end](Wave& wave) {
    wave.jump_target = target.read(wave);
    wave.set_pair(link, end);
    return jumps ? Flow::Jump : Flow::Next;
  });
}

InstructionPtr write_mode(const Assembly& assembly, uint32_t shift, uint32_t mask) {
  const ScalarSource value(assembly.operand(0), Format::I32);
  return make_instruction(assembly, [=](Wave& wave) {
    wave.set_mode((wave.mode & ~(mask << shift)) | (value.read(wave) & mask) << shift);
  });
}

InstructionPtr decode_hardware_register(const Assembly& assembly) {
  constexpr uint32_t kMode = 1;
  // Flat instructions find the wave's scratch without it.
  if (assembly.has_word("setreg") &&
      assembly.modifier("hwreg").value_or("").starts_with("HW_REG_FLAT_SCR")) {
    return make_instruction(assembly, [](Wave&) {});
  }
  if ((assembly.first_word & 0x3f) != kMode) unsupported("this hardware register");
  const uint32_t shift = assembly.first_word >> 6 & 31;
  const uint32_t mask = ~0U >> (31 - (assembly.first_word >> 11 & 31));
  if (assembly.name != "s_getreg_b32") return write_mode(assembly, shift, mask);
  return make_instruction(assembly, [=, result = assembly.operand(0).index](Wave& wave) {
    wave.sgpr[result] = wave.mode >> shift & mask;
  });
}

InstructionPtr decode_indexing_on(const Assembly& assembly) {
  const ScalarSource index(assembly.operand(0), Format::I32);
  const uint32_t operands = assembly.first_word >> 8 & 15;
  return make_instruction(assembly, [=](Wave& wave) {
    wave.sgpr[kM0] = (wave.sgpr[kM0] & ~0xf0ffU) | operands << 12 | (index.read(wave) & 0xff);
    wave.indexed_operands = operands;
  });
}

}  // namespace

InstructionPtr decode_control(const Assembly& assembly) {
  const std::string& name = assembly.name;
  if (is_one_of(name, kNoEffect) || assembly.modifier("sendmsg") == "MSG_DEALLOC_VGPRS") {
    return make_instruction([](Wave&) {});
  }
  if (name == "global_inv") {  // It takes a place among the loads.
    return make_instruction([](Wave& wave) { wave.waits.issue(Queue::VectorMemory); });
  }
  if (name == "s_endpgm") return make_instruction([](Wave&) { return Flow::End; });
  if (name == "s_trap") {
    return make_instruction([](Wave&) { throw Stop{FaultKind::Trap, "the kernel trapped"}; });
  }
  if (is_one_of(name, "s_getpc_b64 s_setpc_b64 s_swappc_b64")) return decode_pc(assembly);
  if (is_one_of(name, "s_getreg_b32 s_setreg_b32 s_setreg_imm32_b32")) {
    return decode_hardware_register(assembly);
  }
  if (name == "s_round_mode") return write_mode(assembly, 0, 15);
  if (name == "s_denorm_mode") return write_mode(assembly, 4, 15);
  if (name == "s_set_gpr_idx_on") return decode_indexing_on(assembly);
  if (name == "s_set_gpr_idx_off") {
    return make_instruction([](Wave& wave) { wave.indexed_operands = 0; });
  }
  return decode_branch(assembly);
}

}  // namespace kermes::sim::isa
