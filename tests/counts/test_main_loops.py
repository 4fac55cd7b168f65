"""The counts behind bench/main_loops.py: on assembly small enough to count by eye, and for the
product that it compares with Triton's."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

main_loops = runpy.run_path(Path(__file__).parents[2] / "bench" / "amd_assembly.py")["main_loops"]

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


PRODUCT = """
func.func @main(%a: MATRIX, %b: MATRIX) -> MATRIX {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (MATRIX, MATRIX) -> MATRIX
  return %c : MATRIX
}
""".replace("MATRIX", "tensor<4096x4096xf16>")

# Other instructions and global bytes in Triton 3.9.0's best tiling, from `make bench-main-loops`.
TRITON = {"gfx1100": (2.97, 64), "gfx942": (0.78, 64), "gfx1201": (2.20, 64)}


@pytest.mark.parametrize("target", TRITON)
def test_a_large_product_is_as_lean_as_tritons(target, tmp_path):
    (tmp_path / "product.mlir").write_text(PRODUCT)
    kermes = Path(sys.executable).with_name("kermes")
    command = [kermes, "compile", "product.mlir", "--target", target]
    assembly = subprocess.check_output(command, cwd=tmp_path, text=True)
    [loop] = main_loops(assembly, target)
    others, global_bytes = TRITON[target]
    assert loop.others <= 1.1 * others
    assert loop.global_bytes <= 1.1 * global_bytes
    assert loop.spills == 0

    # Counts do not show whether a load has time to arrive: all must start before the multiplying.
    body = re.search(r"^(\.LBB\w+):(.*?)s_cbranch\w+ \1$", assembly, re.MULTILINE | re.DOTALL)[2]
    assert body.rindex("global_load") < re.search("v_mfma|v_wmma", body).start()
