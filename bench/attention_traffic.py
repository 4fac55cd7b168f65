"""Count the bytes that attention and its gradient move on a simulated card.

Run it as `kermes sim gfx1100 --stats FILE -- python bench/attention_traffic.py FILE`.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

HEADS, LENGTH, WIDTH = 2, 1024, 64
COUNTS = ["launches", "bytes_read", "bytes_written"]


def gradient(q: jax.Array, k: jax.Array, v: jax.Array, cotangent: jax.Array) -> object:
    result, pull_back = jax.vjp(jax.nn.dot_product_attention, q, k, v)
    return result, pull_back(cotangent)


def totals(stats: Path) -> Counter[str]:
    kernels = [k for k in json.loads(stats.read_text())["kernels"] if not k["runtime"]]
    return Counter({count: sum(kernel[count] for kernel in kernels) for count in COUNTS})


def main() -> None:
    x = np.ones((1, LENGTH, HEADS, WIDTH), jnp.bfloat16)
    programs = {
        "forward": lambda: jax.jit(jax.nn.dot_product_attention)(x, x, x),
        "forward and gradient": lambda: jax.jit(gradient)(x, x, x, x),
    }
    before: Counter[str] = Counter()
    for name, program in programs.items():
        jax.block_until_ready(program())  # type: ignore[no-untyped-call]
        after = totals(Path(sys.argv[1]))
        launches, read, written = (after[count] - before[count] for count in COUNTS)
        scores = HEADS * LENGTH**2
        print(
            f"{name}: {launches} launches; for each score, {read / scores:.2f} bytes read"
            f" and {written / scores:.2f} written"
        )
        before = after


if __name__ == "__main__":
    main()
