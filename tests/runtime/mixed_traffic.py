"""Transfers, donations and collectives in a random order: `python mixed_traffic.py SEED ...`.

Each seed has a thread of its own. Nothing is waited for but downloads, and blocks are soon reused.
"""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from jax import lax

COUNT = jax.device_count()
MESH = jax.sharding.Mesh(jax.devices(), "x")
ROWS = jax.P("x")
RING = [(i, (i + 1) % COUNT) for i in range(COUNT)]
LENGTHS = [7, 9001, 140_000]  # The last is a large upload.


def on_each(function, **options):
    return jax.jit(jax.shard_map(function, mesh=MESH, in_specs=ROWS, out_specs=ROWS), **options)


# Each beside what it does to the whole array.
STEPS = [
    (on_each(lambda x: x * 3 + 1, donate_argnums=0), lambda x: x * 3 + 1),
    (on_each(lambda x: lax.ppermute(x, "x", RING), donate_argnums=0), lambda x: np.roll(x, 1, 0)),
    (
        on_each(lambda x: lax.psum(x + 1, "x") + x[:, ::-1]),
        lambda x: (x + 1).sum(0, "int32") + x[:, ::-1],
    ),
]


def play(seed):
    rng, held = random.Random(seed), []
    for turn in range(40):
        action = (
            rng.choice(["upload", "step", "step", "peek", "check", "drop"]) if held else "upload"
        )
        if action == "upload":
            values = np.arange(COUNT * rng.choice(LENGTHS), dtype="int32").reshape(COUNT, -1) + turn
            held.append((jax.device_put(values, jax.NamedSharding(MESH, ROWS)), values))
            continue
        array, values = held.pop(rng.randrange(len(held)))
        if action == "check":
            np.testing.assert_array_equal(array, values)
        if action == "peek":
            array.copy_to_host_async()
        if action in ("step", "peek"):
            on_cards, on_host = rng.choice(STEPS)
            held.append((on_cards(array), on_host(values)))
    for array, values in held:
        np.testing.assert_array_equal(array, values)


with ThreadPoolExecutor() as pool:
    list(pool.map(play, map(int, sys.argv[1:])))
