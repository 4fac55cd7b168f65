#include "isa/family.h"

#include <vector>

#include "isa/assembly.h"

namespace kermes::sim::isa {
namespace {

// Here `target` lists all that are alike.
constexpr Family kFamilies[] = {
    {.target = "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
     .stores_count_in_vmcnt = true,
     .zeroes_high_half = true,
     .has_scratch_offset = true},
    {.target = "gfx908",
     .agprs = Agprs::OwnFile,
     .stores_count_in_vmcnt = true,
     .zeroes_high_half = true,
     .has_scratch_offset = true},
    {.target = "gfx90a",
     .wave64_vgpr_granule = 8,
     .packs_workitem_ids = true,
     .agprs = Agprs::AfterVgprs,
     .stores_count_in_vmcnt = true,
     .zeroes_high_half = true,
     .has_scratch_offset = true,
     .preloads_arguments = true,
     .flushes_matrix_halves = true},
    {.target = "gfx942",
     .wave64_vgpr_granule = 8,
     .cache_line_bytes = 128,
     .packs_workitem_ids = true,
     .agprs = Agprs::AfterVgprs,
     .stores_count_in_vmcnt = true,
     .zeroes_high_half = true,
     .preloads_arguments = true,
     .has_own_float8 = true},
    {.target = "gfx950",
     .wave64_vgpr_granule = 8,
     .cache_line_bytes = 128,
     .lds_bytes = 160 << 10,
     .packs_workitem_ids = true,
     .agprs = Agprs::AfterVgprs,
     .stores_count_in_vmcnt = true,
     .zeroes_high_half = true,
     .preloads_arguments = true,
     .banks = Banks::Wide},
    {.target = "gfx1010 gfx1011 gfx1012 gfx1013 "
               "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
     .has_wave32 = true,
     .cache_line_bytes = 128,
     .permute_lanes = 32,
     .has_scratch_offset = true,
     .buffers = Buffers::Gfx10},
    {.target = "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
     .has_wave32 = true,
     .cache_line_bytes = 128,
     .packs_workitem_ids = true,
     .names_halves = true,
     .permute_lanes = 32,
     .buffers = Buffers::Gfx11,
     .repeats_matrix_inputs = true},
    {.target = "gfx1200 gfx1201",
     .has_wave32 = true,
     .cache_line_bytes = 128,
     .packs_workitem_ids = true,
     .workgroup_ids_in_ttmps = true,
     .names_halves = true,
     .splits_counters = true,
     .buffers = Buffers::Gfx11,
     .banks = Banks::Consecutive},
};

std::vector<Family> one_for_each_target() {
  std::vector<Family> families;
  for (const Family& family : kFamilies) {
    for (std::string_view target : split(family.target, " ")) {
      families.emplace_back(family).target = target;
    }
  }
  return families;
}

}  // namespace

const Family* find_family(std::string_view target) {
  // Never destroyed: kernels may still be running while the process exits.
  static const auto& families = *new std::vector(one_for_each_target());
  for (const Family& family : families) {
    if (target == family.target) return &family;
  }
  return nullptr;
}

}  // namespace kermes::sim::isa
