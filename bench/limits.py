"""Kermes, XLA:CPU and NumPy's BLAS on the host, as shares of the machine's measured peaks."""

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
SIDE = 3072
LENGTH = 1 << 26


def measure_peaks() -> list[float]:
    toolchain = [sys.executable, str(ROOT / "tools" / "toolchain.py"), "build"]
    prefix = subprocess.check_output(toolchain, text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/peaks"
        compiler = [f"{prefix}/bin/x86_64-conda-linux-gnu-g++", "-std=c++20", "-pthread"]
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-o", program]
        subprocess.run([*compiler, *flags, ROOT / "bench" / "peaks.cc"], check=True)
        return [float(line) for line in subprocess.check_output(program).split()]


def best_seconds(function: Callable[..., Any], arguments: Any) -> float:
    time.sleep(0.5)  # Until the last library's threads have stopped spinning.
    times = []
    for _ in range(7):
        began = time.perf_counter()
        jax.block_until_ready(function(*arguments))  # type: ignore[no-untyped-call]
        times.append(time.perf_counter() - began)
    return min(times)


def report(name: str, function: Callable[..., Any], arguments: Any, work: int, peak: float) -> None:
    print(f"{name:28}", end="")
    for platform in "kermes", "cpu", None:
        if platform:
            seconds = best_seconds(
                jax.jit(function), jax.device_put(arguments, jax.devices(platform)[0])
            )
        else:
            seconds = best_seconds(function, arguments)
        print(f"{work / seconds / peak:9.0%}", end="", flush=True)
    print()


def main() -> None:
    os.environ["KERMES_BACKEND"] = "host"
    operations, bandwidth = measure_peaks()
    print(
        f"Peaks: {operations / 1e9:.0f} GFLOP/s of f32, and {bandwidth / 1e9:.1f} GB/s of copying"
    )
    print(f"{'Share of the peak':28}{'Kermes':>9}{'XLA:CPU':>9}{'NumPy':>9}")
    rng = np.random.default_rng(0)
    matrices = [rng.standard_normal((SIDE, SIDE), np.float32) for _ in range(2)]
    report(f"Product, {SIDE} square", lambda a, b: a @ b, matrices, 2 * SIDE**3, operations)
    x, y = (rng.standard_normal(LENGTH, np.float32) for _ in range(2))
    report("2x + 1, 256 MiB", lambda x: 2 * x + 1, [x], 2 * x.nbytes, bandwidth)
    report("xy + x, 256 MiB each", lambda x, y: x * y + x, [x, y], 3 * x.nbytes, bandwidth)


if __name__ == "__main__":
    main()
