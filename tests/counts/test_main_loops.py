"""The counts behind bench/main_loops.py, on assembly small enough to count by eye, and what they
must be for a product, given its tiling."""

import math
import re
import runpy
from pathlib import Path

import pytest
from fresh_process import KERMES, run_fresh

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
func.func @main(%a: {a}, %b: {b}) -> {c} {{
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({a}, {b}) -> {c}
  return %c : {c}
}}
"""
ELEMENT_BYTES, VECTOR_BYTES, UNIT = 2, 16, 16**3

# How many lanes hold each element of a matrix instruction's operand.
COPIES = {"gfx1100": 2, "gfx942": 1, "gfx1201": 1}

# With the least side of a tile. Smaller tiles may fill the last round of a card better.
PRODUCTS = [
    (4096, 4096, 4096, "f16", 256),
    (8192, 6144, 5120, "bf16", 256),
    (12288, 7168, 3584, "f16", 256),
    (3072, 5120, 1536, "f16", 128),
    (16384, 1280, 896, "bf16", 128),
    (2560, 11008, 2816, "bf16", 128),
    (5001, 3003, 1000, "f16", 128),
]

# A tile loads one element of each operand for as many products as its other side is long.
TILES = {
    UNIT * ELEMENT_BYTES * (long + short) / (long * short): (long, short)
    for long, short in [(256, 256), (256, 192), (256, 128), (192, 128), (128, 128)]
}


def compile_product(m, n, k, dtype, target, folder):
    a, b, c = (f"tensor<{rows}x{columns}x{dtype}>" for rows, columns in [(m, k), (k, n), (m, n)])
    (folder / "product.mlir").write_text(PRODUCT.format(a=a, b=b, c=c))
    done = run_fresh(KERMES, "compile", folder / "product.mlir", "--target", target)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("target", COPIES)
@pytest.mark.parametrize(("m", "n", "k", "dtype", "least_side"), PRODUCTS)
def test_a_product_does_only_what_its_tile_needs(m, n, k, dtype, least_side, target, tmp_path):
    assembly = compile_product(m, n, k, dtype, target, tmp_path)
    [loop] = main_loops(assembly, target)
    assert loop.spills == 0
    long, short = TILES[loop.global_bytes]
    assert short >= least_side

    threads, lanes = (
        int(re.search(rf"\.{field}: +(\d+)", assembly)[1])
        for field in ("max_flat_workgroup_size", "wavefront_size")
    )
    count, shape = loop.matrix.split(" of ")
    products = int(count) * math.prod(map(int, shape.split("x")))  # Of one wave in one trip.
    sums = long * short * lanes // threads
    depth = products // sums

    # Both panels are loaded once, in whole vectors, into one buffer or the other of two.
    panel_bytes = (long + short) * depth * ELEMENT_BYTES
    room = sum(2 ** math.ceil(math.log2(side)) for side in (long, short))
    buffer_bytes = room * depth * ELEMENT_BYTES
    assert loop.shared_bytes in (buffer_bytes, 2 * buffer_bytes)
    body = re.search(r"^(\.LBB\w+):(.*?)s_cbranch\w+ \1$", assembly, re.MULTILINE | re.DOTALL)[2]
    loads = panel_bytes // (threads * VECTOR_BYTES)
    assert body.count("global_load") == loads

    # A wave's sums are as near to a square as can be, and it reads their rows and columns once.
    side = 2 ** (int(math.log2(sums)) // 2)
    reads = (side + sums // side) * depth * ELEMENT_BYTES * COPIES[target] // (lanes * VECTOR_BYTES)
    assert len(re.findall("ds_load|ds_read", body)) == reads

    # One panel is transposed, with a shuffle for each word and two writes for each vector.
    transposed = loads * long // (long + short)
    shuffles, writes = 4 * transposed, loads + transposed
    # Each access may have a wait or a step of its address. The loop has two barriers, and it
    # counts, compares and branches.
    assert loop.others * products / UNIT <= 2 * (loads + writes + reads) + shuffles + 5

    # Counts do not show whether a load has time to arrive: all must start before the multiplying.
    assert body.rindex("global_load") < re.search("v_mfma|v_wmma", body).start()
