"""The counts behind bench/main_loops.py, on assembly small enough to count by eye."""

import runpy
from pathlib import Path

main_loops = runpy.run_path(Path(__file__).parents[1] / "bench" / "amd_assembly.py")["main_loops"]

# The loop is rotated, so that its last block comes before its first.
KERNEL = """
k:
  global_load_dword v0, v0, s[0:1]
  s_branch .LBB0_2
.LBB0_1:
  v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]
  s_cbranch_scc1 .LBB0_4
.LBB0_2: ; the header
  global_load_dwordx4 v[0:3], v0, s[0:1]
  s_cbranch_scc1 .LBB0_1
  buffer_load_ushort v4, v0, s[0:3], 0 offen
  INNER
  s_branch .LBB0_1
.LBB0_4:
  v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]
  s_endpgm
.Lfunc_end0:
amdhsa.kernels:
  - .args:
      - .name: in0
    .group_segment_fixed_size: 16384
    .max_flat_workgroup_size: 256
    .name: k
    .sgpr_spill_count: 0
    .vgpr_count: 130
    .vgpr_spill_count: 2
    .wavefront_size: 64
amdhsa.target: amdgcn-amd-amdhsa--gfx942
amdhsa.version:
  - 1
"""


def test_counts_are_for_the_whole_loop_and_a_unit_of_work():
    [loop] = main_loops(KERNEL.replace("INNER", ""), "gfx942")
    assert (loop.matrix, loop.others, loop.global_bytes) == ("1 of 32x32x8", 5 / 2, 64 * 18 / 2)
    assert (loop.registers, loop.spills, loop.occupancy) == (130, 2, 3)


def test_shared_memory_limits_occupancy():
    [loop] = main_loops(KERNEL.replace("INNER", ""), "gfx942", dynamic_shared_bytes=16384)
    assert loop.occupancy == 2


def test_a_loop_around_another_is_not_counted():
    assert main_loops(KERNEL.replace("INNER", ".LBB0_3:\n s_cbranch_scc1 .LBB0_3"), "gfx942") == []
