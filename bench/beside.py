"""Runs bench/programs.py on Kermes and on another JAX platform, and compares them.

Each platform has a process of its own, and the two take turns. No cache is used, products are in
full precision on both sides, and the first run's extra time counts as compiling. The status is 1
if a result differs.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROUNDS = 4
ROUND_SECONDS = 0.05
ROUNDINGS = {2: 4e-2, 4: 1e-3}  # The relative error allowed a result, by its element's size.

_prepared: list[Any] = []  # In a platform's process: the executable, and then its arguments.


def start(platform: str) -> str:
    os.environ.update(
        JAX_PLATFORMS=platform,
        JAX_DEFAULT_MATMUL_PRECISION="highest",
        JAX_ENABLE_COMPILATION_CACHE="false",
        KERMES_CACHE_DIR="off",
        CUDA_CACHE_DISABLE="1",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )
    import jax

    jax.numpy.negative(1.0).block_until_ready()  # So that no program pays for starting.
    return str(jax.devices()[0].device_kind)


def list_programs() -> list[str]:
    from programs import PROGRAMS

    return list(PROGRAMS)


def prepare(name: str, scale: int) -> tuple[float, list[NDArray[Any]]]:
    """The time to compile the program and run it once, and its results."""
    import jax
    from programs import PROGRAMS

    function, arguments = PROGRAMS[name](np.random.default_rng(0), scale)
    arguments = jax.block_until_ready(jax.device_put(arguments))  # type: ignore[no-untyped-call]
    lowered = jax.jit(function).lower(*arguments)
    began = time.perf_counter()
    _prepared[:] = lowered.compile(), *arguments
    run()
    seconds = time.perf_counter() - began
    # The results of a second run, since a back end may replay that one differently.
    return seconds, [np.asarray(result) for result in run()]


def run() -> list[Any]:
    import jax

    return [leaf.block_until_ready() for leaf in jax.tree.leaves(_prepared[0](*_prepared[1:]))]


def time_round() -> float:
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def agree(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    a, b = ours.astype(np.float64), theirs.astype(np.float64)
    allowed = ROUNDINGS[ours.itemsize] * np.linalg.norm(b)
    return a.shape == b.shape and bool(np.linalg.norm(a - b) <= allowed)


@dataclass
class Comparison:
    agrees: bool
    compile_seconds: list[float]  # Kermes's, and then the peer's.
    run_seconds: list[float]


def compare(sides: list[ProcessPoolExecutor], name: str, scale: int) -> Comparison:
    firsts, results = zip(*[s.submit(prepare, name, scale).result() for s in sides], strict=True)
    rounds = [[side.submit(time_round).result() for side in sides] for _ in range(ROUNDS)]
    runs = [statistics.median(times) for times in zip(*rounds, strict=True)]
    compiles = [max(first - later, 1e-3) for first, later in zip(firsts, runs, strict=True)]
    return Comparison(all(agree(*pair) for pair in zip(*results, strict=True)), compiles, runs)


def open_side(platform: str) -> ProcessPoolExecutor:
    side = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    print(f"{platform}: {side.submit(start, platform).result()}")
    return side


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default="cpu", help="the other platform, such as cpu or cuda")
    parser.add_argument("--scale", type=int, default=4, help="1 for a large GPU; more is smaller")
    parser.add_argument("names", nargs="*", help="the programs to run; all if none is given")
    options = parser.parse_args()

    sides = [open_side("kermes"), open_side(options.peer)]
    print(f"{'':26}{'compile ms':>11}{'peer':>8}{'run ms':>11}{'peer':>10}{'speed':>8}")
    names = options.names or sides[0].submit(list_programs).result()
    right = []
    for name in names:
        try:
            found = compare(sides, name, options.scale)
        except RuntimeError as error:
            print(f"{name:26}FAILED: {error}", flush=True)
            sides[0].shutdown()  # A fault ends a process's use of its card.
            sides[0] = open_side("kermes")
            continue
        compiles, runs = found.compile_seconds, found.run_seconds
        print(
            f"{name:26}{compiles[0] * 1e3:11.0f}{compiles[1] * 1e3:8.0f}{runs[0] * 1e3:11.3f}"
            f"{runs[1] * 1e3:10.3f}{runs[1] / runs[0]:8.2f}{'' if found.agrees else '  WRONG'}",
            flush=True,
        )
        if found.agrees:
            right.append((runs[1] / runs[0], compiles[0] / compiles[1]))

    print(f"{len(right)} of {len(names)} right")
    if right:
        speed, cost = (statistics.geometric_mean(ratios) for ratios in zip(*right, strict=True))
        print(f"Geometric means: {speed:.2f} of the peer's speed, {cost:.2f} of its compile time")
    return 0 if len(right) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
