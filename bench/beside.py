"""Runs a file of programs on Kermes and on another JAX platform, and compares them.

Each program has a fresh process for each platform, and the two take turns. No cache is used,
products are in full precision on both sides, and the first run's extra time counts as compiling.
The peer may also be "numpy", for programs that NumPy can run, or "pytorch", for those of
single_layers.py.
Memory is the process's peak, so it leaves out a card's. The status is 1 if a result differs.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FILES = ["programs", "models", "everyday", "single_layers", "products", "convolutions", "numerics"]
ROUNDS = 4
# After a call, the threads of OpenBLAS and OpenMP keep the cores busy for a while, which would slow
# the other side's turn. XLA calls OpenBLAS too.
SPIN_SECONDS = 0.25
ROUND_SECONDS = 0.05
ROUNDINGS = {
    2: 4e-2,
    4: 1e-3,
    8: 1e-12,
}  # The relative error allowed a result, by its element's size.

_prepared: list[Any] = []  # In a platform's process: the executable, and then its arguments.


def start(platform: str) -> str:
    if platform == "numpy":
        os.environ.update(JAX_PLATFORMS="cpu")
        return str(np.show_config("dicts")["Build Dependencies"]["blas"]["name"])
    if platform == "pytorch":
        os.environ.update(JAX_PLATFORMS="cpu")
        return str(importlib.import_module("torch").__version__)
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


def list_programs(module: str) -> list[str]:
    return list(importlib.import_module(module).PROGRAMS)


def to_pytorch(x: NDArray[Any]) -> Any:
    import torch

    return torch.from_numpy(x.view(np.uint8)).view(getattr(torch, x.dtype.name))


def to_numpy(x: Any) -> NDArray[Any]:
    if not hasattr(x, "detach"):
        return np.asarray(x)
    return np.asarray(x.detach().double()).astype(str(x.dtype).removeprefix("torch."))


def prepare(platform: str, module: str, name: str, scale: int) -> tuple[float, list[NDArray[Any]]]:
    """The time to compile the program and run it once, and its results."""
    import jax

    programs = importlib.import_module(module)
    function, arguments = programs.PROGRAMS[name](np.random.default_rng(0), scale)
    lowered = None
    if platform == "pytorch":
        function, arguments = programs.IN_PYTORCH[name](*map(to_pytorch, arguments)), ()
    elif platform != "numpy":
        arguments = jax.block_until_ready(jax.device_put(arguments))  # type: ignore[no-untyped-call]
        lowered = jax.jit(function).lower(*arguments)
    began = time.perf_counter()
    _prepared[:] = lowered.compile() if lowered else function, *arguments
    run()
    seconds = time.perf_counter() - began
    # The results of a second run, since a back end may replay that one differently.
    return seconds, [to_numpy(result) for result in run()]


def run() -> list[Any]:
    import jax

    leaves = jax.tree.leaves(_prepared[0](*_prepared[1:]))
    return [leaf.block_until_ready() if isinstance(leaf, jax.Array) else leaf for leaf in leaves]


def time_round() -> float:
    time.sleep(SPIN_SECONDS)
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def peak_mib() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def agree(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    if ours.dtype.kind in "biu":
        return np.array_equal(ours, theirs)
    a, b = ours.astype(np.float64), theirs.astype(np.float64)
    allowed = ROUNDINGS[ours.itemsize] * np.linalg.norm(b)
    return a.shape == b.shape and bool(np.linalg.norm(a - b) <= allowed)


@dataclass
class Comparison:
    agrees: bool
    compile_seconds: list[float]  # Kermes's, and then the peer's.
    run_seconds: list[float]
    peak_mib: list[float]

    @property
    def speed(self) -> float:
        return self.run_seconds[1] / self.run_seconds[0]

    @property
    def compile_cost(self) -> float:
        return self.compile_seconds[0] / self.compile_seconds[1]


def fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def compare(peer: str, module: str, name: str, scale: int) -> Comparison:
    with fresh_process() as ours, fresh_process() as theirs:
        sides, platforms = (ours, theirs), ("kermes", peer)
        for starting in [ours.submit(start, "kermes"), theirs.submit(start, peer)]:
            starting.result()
        prepared = [
            side.submit(prepare, platform, module, name, scale).result()
            for side, platform in zip(sides, platforms, strict=True)
        ]
        rounds = [[side.submit(time_round).result() for side in sides] for _ in range(ROUNDS)]
        peaks = [side.submit(peak_mib).result() for side in sides]
    firsts, results = zip(*prepared, strict=True)
    runs = [statistics.median(times) for times in zip(*rounds, strict=True)]
    compiles = [max(first - later, 1e-3) for first, later in zip(firsts, runs, strict=True)]
    agrees = all(agree(*pair) for pair in zip(*results, strict=True))
    return Comparison(agrees, compiles, runs, peaks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer", default="cpu", help="the other platform, such as cpu, cuda, numpy or pytorch"
    )
    parser.add_argument("--scale", type=int, default=4, help="1 for a large GPU; more is smaller")
    parser.add_argument("--programs", default="programs", choices=FILES)
    parser.add_argument("--save", type=Path, help="a file for the figures, which chart.py draws")
    parser.add_argument("names", nargs="*", help="the programs to run; all if none is given")
    options = parser.parse_args()

    with fresh_process() as ours, fresh_process() as theirs:
        for side, platform in (ours, "kermes"), (theirs, options.peer):
            print(f"{platform}: {side.submit(start, platform).result()}")
        names = options.names or ours.submit(list_programs, options.programs).result()
    print(
        f"{'':28}{'compile ms':>11}{'peer':>8}{'run ms':>11}{'peer':>10}{'speed':>8}"
        f"{'peak MiB':>10}{'peer':>7}"
    )
    right = {}
    for name in names:
        try:
            found = compare(options.peer, options.programs, name, options.scale)
        except RuntimeError as error:
            print(f"{name:28}FAILED: {error}", flush=True)
            continue
        compiles, runs, peaks = found.compile_seconds, found.run_seconds, found.peak_mib
        print(
            f"{name:28}{compiles[0] * 1e3:11.0f}{compiles[1] * 1e3:8.0f}{runs[0] * 1e3:11.3f}"
            f"{runs[1] * 1e3:10.3f}{found.speed:8.2f}{peaks[0]:10.0f}{peaks[1]:7.0f}"
            f"{'' if found.agrees else '  WRONG'}",
            flush=True,
        )
        if found.agrees:
            right[name] = found

    print(f"{len(right)} of {len(names)} right")
    if right:
        speed = statistics.geometric_mean(found.speed for found in right.values())
        cost = statistics.geometric_mean(found.compile_cost for found in right.values())
        print(f"Geometric means: {speed:.2f} of the peer's speed, {cost:.2f} of its compile time")
    if options.save:
        rows = [{"name": name, "peer": options.peer, **asdict(x)} for name, x in right.items()]
        options.save.write_text(json.dumps(rows))
    return 0 if len(right) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
