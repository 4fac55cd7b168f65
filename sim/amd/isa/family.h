// How the families of GPUs differ, beyond what their assembly text already says.
#pragma once

#include <cstdint>
#include <string_view>

namespace kermes::sim::isa {

// Where the accumulation registers are.
enum class Agprs : uint8_t {
  None,
  OwnFile,     // as many as there are VGPRs
  AfterVgprs,  // in the same allocation
};

// Of shared memory.
enum class Banks : uint8_t {
  Consecutive,  // 32 banks, which serve adjacent lanes together
  Interleaved,  // the same, but a 16-byte read pairs lanes 0 to 3 with 20 to 23, and so on
  Wide,         // like Interleaved, with 64 banks for reads
};

// What a buffer resource says of swizzling and of its bounds.
enum class Buffers : uint8_t {
  Gfx9,   // the instruction decides how the bounds are checked
  Gfx10,  // the resource's OOB_SELECT does
  Gfx11,  // the same, with two bits for swizzling
};

struct Family {
  std::string_view target;
  bool has_wave32 = false;
  uint32_t wave64_vgpr_granule = 4;  // twice this in wave32
  uint32_t cache_line_bytes = 64;
  uint32_t lds_bytes = 64 << 10;    // for one workgroup
  bool packs_workitem_ids = false;  // all three in v0, ten bits each
  bool workgroup_ids_in_ttmps = false;
  Agprs agprs = Agprs::None;
  bool stores_count_in_vmcnt = false;
  bool zeroes_high_half = false;    // when a VOP1 or VOP2 instruction gives 16 bits
  bool names_halves = false;        // there, bit 7 of a 16-bit operand picks the high half
  uint32_t permute_lanes = 64;      // how far ds_bpermute reaches
  bool has_scratch_offset = false;  // a kernel must itself add its wave's to the queue's address
  bool splits_counters = false;     // into loadcnt, dscnt, kmcnt and more
  bool preloads_arguments = false;  // into SGPRs, if the descriptor asks
  Buffers buffers = Buffers::Gfx9;
  Banks banks = Banks::Interleaved;
  bool repeats_matrix_inputs = false;  // WMMA has all of A and B in every 16 lanes
  bool flushes_matrix_halves = false;  // products of f16 and bf16 know no denormals
  bool has_own_float8 = false;         // in the place of OCP's formats
};

// Null for an unknown target.
const Family* find_family(std::string_view target);

}  // namespace kermes::sim::isa
