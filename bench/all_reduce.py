"""The bandwidth of an all-reduce between processes on this machine, beside XLA:CPU's with Gloo.

Each process has one host device of each platform. The two take turns, and the best time counts.
Bandwidth is the array's size over the time. Gloo is held to the loopback address, as Kermes is.
"""

import argparse
import functools
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax._src import distributed, xla_bridge
from jaxlib import _jax

LOOPBACK = "127.0.0.1"
SIZES = (1 << 12, 1 << 18, 1 << 22, 1 << 26)
ROUNDS, CALLS = 5, 4


def join(port: int, index: int, processes: int) -> None:
    address = f"{LOOPBACK}:{port}"
    jax.distributed.initialize(
        coordinator_address=address,
        coordinator_bind_address=address,
        num_processes=processes,
        process_id=index,
        cluster_detection_method="deactivate",
    )
    # By itself JAX would have Gloo listen at the address of the machine's name.
    client: Any = distributed.global_state.client
    gloo = _jax.make_gloo_tcp_collectives(distributed_client=client, hostname=LOOPBACK)
    xla_bridge.register_backend_factory("cpu", lambda: xla_bridge.make_cpu_client(gloo))


def all_reduce(platform: str, size: int) -> Callable[[], Any]:
    mesh = jax.sharding.Mesh(np.array(jax.devices(platform)), ("x",))
    rows, whole = jax.P("x"), jax.P()  # type: ignore[no-untyped-call]
    own = np.ones(size // 4, np.float32)
    x = jax.make_array_from_callback(
        (mesh.size * own.size,), jax.NamedSharding(mesh, rows), lambda _: own
    )
    add = functools.partial(jax.lax.psum, axis_name="x")
    total = jax.jit(jax.shard_map(add, mesh=mesh, in_specs=rows, out_specs=whole))
    np.testing.assert_array_equal(total(x).addressable_data(0), own * mesh.size)
    return lambda: total(x).block_until_ready()


def seconds(run: Callable[[], Any]) -> float:
    run()  # The processes meet in it.
    began = time.perf_counter()
    for _ in range(CALLS):
        run()
    return (time.perf_counter() - began) / CALLS


def measure(is_printing: bool) -> None:
    if is_printing:
        print("| Bytes | Kermes, GB/s | Gloo, GB/s | Ratio |\n|---|---|---|---|")
    for size in SIZES:
        runs = [all_reduce(platform, size) for platform in ("kermes", "cpu")]
        ours, gloo = size / 1e9 / np.min([list(map(seconds, runs)) for _ in range(ROUNDS)], 0)
        if is_printing:
            print(f"| {size:,} | {ours:.3g} | {gloo:.3g} | {ours / gloo:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--member", type=int, nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.member:
        port, index = arguments.member
        join(port, index, arguments.processes)
        return measure(is_printing=index == 0)

    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    variables = os.environ | {"KERMES_BACKEND": "host", "JAX_PLATFORMS": "kermes,cpu"}
    members = [
        subprocess.Popen([sys.executable, *sys.argv, "--member", str(port), str(i)], env=variables)
        for i in range(arguments.processes)
    ]
    sys.exit(max(abs(member.wait()) for member in members))


if __name__ == "__main__":
    main()
