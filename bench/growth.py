"""How compile time grows with a program's size, and memory with the number of calls."""

import gc
import os
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, nn


def compile_seconds(layers: int, is_uniform: bool, narrowest: int, platform: str) -> float:
    """Of an MLP's gradient. Each call must have widths of its own, so that nothing is cached."""

    def loss(weights: list[Array], x: Array) -> Array:
        for weight in weights:
            x = nn.standardize(nn.gelu(x @ weight))
        return jnp.square(x).mean()

    widths = [narrowest + (0 if is_uniform else 8 * i) for i in range(layers + 1)]
    device = jax.sharding.SingleDeviceSharding(jax.devices(platform)[0])

    def array(*shape: int) -> Any:
        return jax.ShapeDtypeStruct(shape, np.float32, sharding=device)  # type: ignore[no-untyped-call]

    weights = [array(widths[i], widths[i + 1]) for i in range(layers)]
    lowered = jax.jit(jax.grad(loss)).lower(weights, array(narrowest, narrowest))
    began = time.perf_counter()
    lowered.compile()
    return time.perf_counter() - began


def resident_mib() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def report_memory(name: str, count: int, step: Any) -> None:
    sizes = []
    for i in range(count):
        step(i)
        if (i + 1) % (count // 4) == 0:
            sizes.append(f"{resident_mib():.0f}")
    print(f"{name}: {', '.join(sizes)} MiB resident after each quarter", flush=True)


def compile_and_run(number: int) -> None:
    jax.jit(lambda x: x * 2 + 1)(np.ones(number + 1, np.float32)).block_until_ready()
    jax.clear_caches()  # type: ignore[no-untyped-call]


def main() -> None:
    os.environ.update(KERMES_BACKEND="host", KERMES_CACHE_DIR="off")
    function, x = jax.jit(lambda x: x * 2 + 1), jnp.ones(1000)
    report_memory("100,000 calls", 100_000, lambda _: function(x).block_until_ready())
    report_memory("2,000 compilations", 2000, compile_and_run)
    for platform in "kermes", "cpu":
        compile_seconds(1, True, 32, platform)
        for kind, layers, width in ("equal", 40, 64), ("all different", 4, 128):
            few = compile_seconds(layers, kind == "equal", width, platform)
            # Widths go up in eights, so none of these has been seen.
            many = compile_seconds(10 * layers, kind == "equal", width + 4, platform)
            print(
                f"{platform}, {kind} layers: {layers} compile in {few * 1e3:.0f} ms and "
                f"{10 * layers} in {many * 1e3:.0f} ms, {many / few:.1f} times as long",
                flush=True,
            )


if __name__ == "__main__":
    main()
