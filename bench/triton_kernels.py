"""Triton's side of main_loops.py and peers.py, which run this with a Python that has Triton.

    triton_kernels.py TARGET KERNEL SIZE ...

Prints a line of JSON for each tiling that fits the card. No GPU is needed.
"""

import json
import sys
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

MOST_SHARED_BYTES = 64 << 10


@triton.jit
def product(a, b, c, SIZE: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    # Workgroups go down up to eight rows of tiles before they go across, for the L2.
    tile = tl.program_id(0)
    tl.assume(tile >= 0)
    height: tl.constexpr = min(8, SIZE // M)
    band = height * (SIZE // N)
    rows = (tile // band * height + tile % height) * M + tl.arange(0, M)
    columns = tile % band // height * N + tl.arange(0, N)
    depth = tl.arange(0, K)
    a += rows[:, None] * SIZE + depth[None, :]
    b += depth[:, None] * SIZE + columns[None, :]
    sums = tl.zeros((M, N), tl.float32)
    for _ in range(SIZE // K):
        sums = tl.dot(tl.load(a), tl.load(b), sums)
        a += K
        b += K * SIZE
    tl.store(c + rows[:, None] * SIZE + columns[None, :], sums.to(tl.float16))


@triton.jit
def attention(
    q, k, v, out, LENGTH: tl.constexpr, WIDTH: tl.constexpr, M: tl.constexpr, N: tl.constexpr
):
    tile, head = tl.program_id(0), tl.program_id(1)
    tl.assume(tile >= 0)
    tl.assume(head >= 0)
    features = head * LENGTH * WIDTH + tl.arange(0, WIDTH)
    mine = (tile * M + tl.arange(0, M))[:, None] * WIDTH + features[None, :]
    queries = tl.load(q + mine)
    k += features[:, None] + tl.arange(0, N)[None, :] * WIDTH
    v += tl.arange(0, N)[:, None] * WIDTH + features[None, :]
    scale: tl.constexpr = 1.4426950408889634 / WIDTH**0.5  # With log2(e), for exp2.
    peak = tl.full((M,), float("-inf"), tl.float32)
    total = tl.zeros((M,), tl.float32)
    sums = tl.zeros((M, WIDTH), tl.float32)
    for _ in range(LENGTH // N):
        scores = tl.dot(queries, tl.load(k))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v), sums * decay[:, None])
        peak = new_peak
        k += N * WIDTH
        v += N * WIDTH
    tl.store(out + mine, (sums / total[:, None]).to(tl.float16))


# The gradient as FlashAttention-2 has it. `logs` holds the logarithm of each query's total,
# in base 2, and `dots` its sum of dO * O.
@triton.jit
def query_gradient(
    q,
    k,
    v,
    do,
    logs,
    dots,
    dq,
    LENGTH: tl.constexpr,
    WIDTH: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
):
    tile, head = tl.program_id(0), tl.program_id(1)
    tl.assume(tile >= 0)
    tl.assume(head >= 0)
    rows = head * LENGTH + tile * M + tl.arange(0, M)
    mine = rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries, upstream = tl.load(q + mine), tl.load(do + mine)
    log, dot = tl.load(logs + rows)[:, None], tl.load(dots + rows)[:, None]
    block = (head * LENGTH + tl.arange(0, N))[None, :] * WIDTH + tl.arange(0, WIDTH)[:, None]
    scale: tl.constexpr = 1 / WIDTH**0.5
    sums = tl.zeros((M, WIDTH), tl.float32)
    for _ in range(LENGTH // N):
        keys = tl.load(k + block)
        weights = tl.exp2(tl.dot(queries, keys) * (scale * 1.4426950408889634) - log)
        slopes = weights * (tl.dot(upstream, tl.load(v + block)) - dot)
        sums = tl.dot(slopes.to(tl.float16), tl.trans(keys), sums)
        k += N * WIDTH
        v += N * WIDTH
    tl.store(dq + mine, (sums * scale).to(tl.float16))


@triton.jit
def key_gradient(
    q,
    k,
    v,
    do,
    logs,
    dots,
    dk,
    dv,
    LENGTH: tl.constexpr,
    WIDTH: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
):
    tile, head = tl.program_id(0), tl.program_id(1)
    tl.assume(tile >= 0)
    tl.assume(head >= 0)
    mine = (head * LENGTH + tile * M + tl.arange(0, M))[:, None] * WIDTH + tl.arange(0, WIDTH)[
        None, :
    ]
    keys, values = tl.load(k + mine), tl.load(v + mine)
    rows = head * LENGTH + tl.arange(0, N)
    block = rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    scale: tl.constexpr = 1 / WIDTH**0.5
    key_sums, value_sums = tl.zeros((M, WIDTH), tl.float32), tl.zeros((M, WIDTH), tl.float32)
    for _ in range(LENGTH // N):
        queries, upstream = tl.load(q + block), tl.load(do + block)
        logits = tl.dot(keys, tl.trans(queries)) * (scale * 1.4426950408889634)
        weights = tl.exp2(logits - tl.load(logs + rows)[None, :])
        value_sums = tl.dot(weights.to(tl.float16), upstream, value_sums)
        slopes = weights * (tl.dot(values, tl.trans(upstream)) - tl.load(dots + rows)[None, :])
        key_sums = tl.dot(slopes.to(tl.float16), queries, key_sums)
        q += N * WIDTH
        do += N * WIDTH
        logs += N
        dots += N
    tl.store(dk + mine, (key_sums * scale).to(tl.float16))
    tl.store(dv + mine, value_sums.to(tl.float16))


KERNELS = {kernel.__name__: kernel for kernel in (product, attention, query_gradient, key_gradient)}

# The sizes of a tile, the waves of a workgroup, and further options.
SMALL_MFMA = {"matrix_instr_nonkdim": 16, "kpack": 2}
LARGE_MFMA = {"matrix_instr_nonkdim": 32, "kpack": 2}
RDNA_TILINGS: dict[str, Any] = {
    "product": [
        ((128, 128, 32), 4, {}),
        ((128, 256, 32), 8, {}),
        ((256, 128, 32), 8, {}),
        ((256, 128, 64), 8, {}),
        ((256, 256, 32), 16, {}),
        ((256, 256, 64), 16, {}),
    ],
    "attention": [
        ((128, 32), 8, {}),
        ((128, 64), 8, {}),
        ((256, 32), 16, {}),
        ((128, 32), 8, {"num_stages": 1}),
        ((256, 64), 16, {"num_stages": 1}),
    ],
}
CDNA_TILINGS: dict[str, Any] = {
    "product": [
        ((128, 128, 64), 4, SMALL_MFMA),
        ((256, 128, 64), 8, SMALL_MFMA),
        ((256, 256, 32), 8, LARGE_MFMA),
        ((256, 256, 64), 4, LARGE_MFMA),
        ((256, 256, 64), 8, SMALL_MFMA),
        ((256, 256, 64), 8, LARGE_MFMA),
    ],
    "attention": [
        ((128, 64), 4, LARGE_MFMA),
        ((256, 64), 8, LARGE_MFMA),
        ((128, 64), 4, SMALL_MFMA),
    ],
}
for gradient in ("query_gradient", "key_gradient"):
    RDNA_TILINGS[gradient] = [
        ((128, 32), 8, {}),
        ((128, 16), 8, {"num_stages": 1}),
        ((256, 32), 16, {"num_stages": 1}),
    ]
    CDNA_TILINGS[gradient] = [
        ((128, 32), 4, LARGE_MFMA),
        ((256, 32), 8, LARGE_MFMA),
        ((128, 64), 8, SMALL_MFMA),
    ]


def main() -> None:
    target, name, *sizes = sys.argv[1:]
    kernel = KERNELS[name]
    is_cdna = target.startswith("gfx9")
    pointers = [argument for argument in kernel.arg_names if argument.islower()]
    constants = [argument for argument in kernel.arg_names if argument.isupper()]
    signature = {x: "*fp32" if x in ("logs", "dots") else "*fp16" for x in pointers}
    signature |= dict.fromkeys(constants, "constexpr")
    # What Triton finds at a launch for aligned tensors below 2 GiB.
    hints = {
        (i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(len(pointers))
    }
    for tile, waves, options in (CDNA_TILINGS if is_cdna else RDNA_TILINGS)[name]:
        values = dict(zip(constants, [*map(int, sizes), *tile], strict=True))
        compiled = triton.compile(
            ASTSource(kernel, signature, values, hints),
            target=GPUTarget("hip", target, 64 if is_cdna else 32),
            options={"num_warps": waves, "num_stages": 2, "enable_fp_fusion": True, **options},
        )
        if compiled.metadata.shared <= MOST_SHARED_BYTES:
            rows, columns = (int(sizes[0]) // size for size in tile[:2])
            result = {
                "label": f"Triton {triton.__version__}, {'x'.join(map(str, tile))}, {waves} waves"
                + (", unpipelined" if compiled.metadata.num_stages == 1 else ""),
                "shared_bytes": compiled.metadata.shared,
                "assembly": compiled.asm["amdgcn"],
                "name": compiled.metadata.name,
                "code": compiled.asm["hsaco"].hex(),
                "threads": waves * compiled.metadata.warp_size,
                "tiles": rows * columns if name == "product" else rows,  # For each head.
            }
            print(json.dumps(result))


if __name__ == "__main__":
    main()
