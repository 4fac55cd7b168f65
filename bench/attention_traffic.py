"""Count the bytes that attention and its gradient move on a simulated card.

Run it as `kermes sim gfx1100 --stats FILE -- python bench/attention_traffic.py FILE`.
"""

import runpy
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

HEADS, LENGTH, WIDTH = 2, 1024, 64
COUNTS = ["launches", "bytes_read", "bytes_written"]
SIM_STATS = Path(__file__).parents[1] / "tests" / "support" / "sim_stats.py"


def gradient(q: jax.Array, k: jax.Array, v: jax.Array, cotangent: jax.Array) -> object:
    result, pull_back = jax.vjp(jax.nn.dot_product_attention, q, k, v)
    return result, pull_back(cotangent)


def main() -> None:
    x = np.ones((1, LENGTH, HEADS, WIDTH), jnp.bfloat16)
    programs = {
        "forward": lambda: jax.jit(jax.nn.dot_product_attention)(x, x, x),
        "forward and gradient": lambda: jax.jit(gradient)(x, x, x, x),
    }
    stats = runpy.run_path(str(SIM_STATS))["Stats"](sys.argv[1])
    for name, program in programs.items():
        jax.block_until_ready(program())  # type: ignore[no-untyped-call]
        total = stats.total()
        launches, read, written = (total[count] for count in COUNTS)
        scores = HEADS * LENGTH**2
        print(
            f"{name}: {launches} launches; for each score, {read / scores:.2f} bytes read"
            f" and {written / scores:.2f} written"
        )


if __name__ == "__main__":
    main()
