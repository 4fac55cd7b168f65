"""Counts what JAX's own Pallas kernels do on a simulated card, beside the same work in plain JAX.

`pallas_counts.py CARD`, with a JAX that has the kernels: 0.12.1 or older.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from subprocess import call
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

Program = Callable[..., Any]


def programs() -> dict[str, tuple[Program, Program, list[Any]]]:
    import jax
    import numpy as np

    attention, layer, rms, softmax = (
        import_module(f"jax.experimental.pallas.ops.gpu.{name}")
        for name in ("attention", "layer_norm", "rms_norm", "softmax")
    )
    rng = np.random.default_rng(0)
    heads = list(rng.standard_normal((3, 1, 512, 16, 64), "float32").astype("float16"))
    rows = [rng.standard_normal(shape, "float32") for shape in ((1, 256, 1024), 1024, 1024)]

    def with_gradient(function: Program) -> Program:
        def both(*arguments: Any) -> Any:
            result, pull_back = jax.vjp(function, *arguments)
            return result, pull_back(result)

        return both

    forward = {
        "attention": (
            partial(attention.mha, segment_ids=None, sm_scale=1 / 8),
            jax.nn.dot_product_attention,
            heads,
        ),
        "layer norm": (layer.layer_norm, layer.layer_norm_reference, rows),
        "RMS norm": (rms.rms_norm, rms.rms_norm_reference, rows),
    }
    backward = {
        f"{name} and gradient": (with_gradient(kernel), with_gradient(plain), arguments)
        for name, (kernel, plain, arguments) in forward.items()
    }
    return forward | {"softmax": (softmax.softmax, jax.nn.softmax, rows[:1])} | backward


def measure(path: str) -> None:
    import jax

    stats = import_module("sim_stats").Stats(path)
    print("| Program | Launches | Matrix instructions, over plain JAX's | Instructions, likewise |")
    print("|---|---|---|---|")
    for name, (kernel, plain, arguments) in programs().items():
        counts = []
        for function in (kernel, plain):
            jax.device_get(jax.jit(function)(*arguments))
            counts.append(stats.total())
        ratios = [
            f"{counts[0][key] / counts[1][key]:.2f}" if counts[1][key] else ""
            for key in ("matrix_instructions", "instructions")
        ]
        print(f"| {name} | {counts[0]['launches']} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    if path := os.environ.get("PALLAS_COUNTS"):
        measure(path)
        sys.exit()
    with tempfile.NamedTemporaryFile() as file:
        sim = [sys.executable, "-m", "kermes", "sim", sys.argv[1], "--stats", file.name, "--"]
        sys.exit(
            call([*sim, sys.executable, __file__], env=os.environ | {"PALLAS_COUNTS": file.name})
        )
