"""Kermes, XLA:CPU and NumPy's BLAS on the host, as shares of the machine's measured peaks.

The peaks and the three take turns for several rounds, and the best time of each counts.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 5
SIDE = 3072
LENGTH = 1 << 26


def build_peaks(folder: str) -> str:
    toolchain = [sys.executable, str(ROOT / "tools" / "toolchain.py"), "build"]
    prefix = subprocess.check_output(toolchain, text=True).strip()
    program = f"{folder}/peaks"
    compiler = [f"{prefix}/bin/x86_64-conda-linux-gnu-g++", "-std=c++20", "-pthread"]
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-o", program]
    subprocess.run([*compiler, *flags, ROOT / "bench" / "peaks.cc"], check=True)
    return program


def best_seconds(function: Callable[..., Any], arguments: Any) -> float:
    time.sleep(0.2)  # Until the last library's threads have stopped spinning.
    times = []
    for _ in range(3):
        began = time.perf_counter()
        jax.block_until_ready(function(*arguments))  # type: ignore[no-untyped-call]
        times.append(time.perf_counter() - began)
    return min(times)


def time_each(function: Callable[..., Any], arguments: Any) -> list[float]:
    devices = jax.devices("kermes")[0], jax.devices("cpu")[0]
    compiled = [best_seconds(jax.jit(function), jax.device_put(arguments, on)) for on in devices]
    return [*compiled, best_seconds(function, arguments)]


def main() -> None:
    os.environ["KERMES_BACKEND"] = "host"
    rng = np.random.default_rng(0)
    matrices = [rng.standard_normal((SIDE, SIDE), np.float32) for _ in range(2)]
    x, y = (rng.standard_normal(LENGTH, np.float32) for _ in range(2))
    # A function, its arguments, its operations or bytes, and which peak bounds it.
    cases: dict[str, tuple[Callable[..., Any], Any, int, int]] = {
        f"Product, {SIDE} square": (lambda a, b: a @ b, matrices, 2 * SIDE**3, 0),
        "2x + 1, 256 MiB": (lambda x: 2 * x + 1, [x], 2 * x.nbytes, 1),
        "xy + x, 256 MiB each": (lambda x, y: x * y + x, [x, y], 3 * x.nbytes, 1),
    }
    rates, times = [], []
    with tempfile.TemporaryDirectory() as folder:
        program = build_peaks(folder)
        for _ in range(ROUNDS):
            rates.append([float(line) for line in subprocess.check_output(program).split()])
            times.append([time_each(*case[:2]) for case in cases.values()])

    peaks = np.max(rates, 0)
    print(f"Peaks: {peaks[0] / 1e9:.0f} GFLOP/s of f32, and {peaks[1] / 1e9:.1f} GB/s of copying")
    print(f"{'Share of the peak':28}{'Kermes':>9}{'XLA:CPU':>9}{'NumPy':>9}")
    for (name, (*_, work, bound)), best in zip(cases.items(), np.min(times, 0), strict=True):
        print(f"{name:28}" + "".join(f"{work / seconds / peaks[bound]:9.0%}" for seconds in best))


if __name__ == "__main__":
    main()
