"""Meshes over the devices under test, and checks of what each device holds."""

import re

import jax
import numpy as np
from harness import describe_difference, exactly
from jax.sharding import Mesh, NamedSharding

COUNT = jax.device_count()


def line(count=COUNT):
    return Mesh(np.array(jax.devices()[:count]), ["x"])


def grid():
    """With an even count, "y" has 2 devices."""
    return Mesh(np.array(jax.devices()).reshape(-1, 2 - COUNT % 2), ["x", "y"])


def put(array, mesh, *spec):
    return jax.device_put(array, NamedSharding(mesh, jax.P(*spec)))


def assert_blocks(actual, expected, within=exactly):
    """Every device's block, since copies that should be alike may not be."""
    __tracebackhide__ = True
    results, structure = jax.tree.flatten(actual)
    for result, whole in zip(results, structure.flatten_up_to(expected), strict=True):
        assert len(result.addressable_shards) > 1
        for shard in result.addressable_shards:
            assert shard.device in jax.devices("kermes")
            block = np.asarray(whole)[shard.index]
            difference = describe_difference(np.asarray(shard.data), np.asarray(block), within)
            assert not difference, f"{shard.device}: {difference}"


def collectives_of(compiled):
    return set(re.findall(r'custom_call_target="([a-z]+-[a-z-]+)"', compiled.as_text()))
