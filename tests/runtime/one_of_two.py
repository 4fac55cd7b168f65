"""One process of a job of two at an address: `python one_of_two.py IP PORT INDEX SCENARIO ...`.

Each scenario prints its name once it has passed. test_processes.py starts both processes.
"""

import atexit
import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src import distributed
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from waiting import wait_until_blocked

IP, PORT, INDEX = sys.argv[1], *map(int, sys.argv[2:4])
ROWS = PartitionSpec("x")


def mesh():
    return Mesh(jax.devices(), "x")


def spread(whole):
    return jax.make_array_from_callback(whole.shape, NamedSharding(mesh(), ROWS), whole.__getitem__)


def mapped(body):
    return jax.jit(jax.shard_map(body, mesh=mesh(), in_specs=ROWS, out_specs=ROWS))


def assert_holds_its_part(array, whole):
    assert array.shape == whole.shape
    assert [shard.device for shard in array.addressable_shards] == jax.local_devices()
    for shard in array.addressable_shards:
        np.testing.assert_array_equal(shard.data, whole[shard.index])


def meet(name):
    """Through the coordinator, and so without Kermes."""
    distributed.global_state.client.wait_at_barrier(name, 600_000)


def lists_devices():
    each = jax.local_device_count()
    assert (jax.process_index(), jax.process_count()) == (INDEX, 2)
    found = [(str(d), d.id, d.process_index) for d in jax.devices()]
    assert found == [(f"kermes:{i}", i, i // each) for i in range(2 * each)]
    assert jax.local_devices() == jax.devices()[INDEX * each :][:each]
    assert (jnp.arange(3) + 1).devices() == {jax.local_devices()[0]}


def has_the_card_that_it_asked_for():
    (card,) = jax.local_devices()
    assert card.device_kind.startswith("gfx942") and card.local_hardware_id == INDEX


def no_longer_listens():
    jax.devices()
    mine, addresses = set(), set()
    for fd in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            mine.add(str(fd.readlink()))
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        path = Path("/proc/self/net", table)
        for row in map(str.split, path.read_text().splitlines()[1:] if path.exists() else []):
            words, port = row[1].split(":")
            if row[3] == "0A" and f"socket:[{row[9]}]" in mine and int(port, 16) != PORT:
                bits = np.frombuffer(bytes.fromhex(words), ">u4").astype("=u4")
                addresses.add(socket.inet_ntop(family, bits.tobytes()))
    assert not addresses


def runs_collectives():
    n = jax.device_count()
    x = np.arange(n * n * 3, dtype=np.float32).reshape(n * n, 3)
    parts = x.reshape(n, n, 3)

    def body(x):
        return (
            lax.psum(x, "x"),
            lax.all_gather(x, "x", tiled=True),
            lax.psum_scatter(x, "x", tiled=True),
            lax.ppermute(x, "x", [(i, (i + 1) % n) for i in range(n)]),
            lax.all_to_all(x, "x", 0, 0, tiled=True),
        )

    expected = (
        np.tile(parts.sum(0), (n, 1)),
        np.tile(x, (n, 1)),
        parts.sum(0),
        np.roll(x, n, 0),
        parts.swapaxes(0, 1).reshape(x.shape),
    )
    for result, whole in zip(mapped(body)(spread(x)), expected, strict=True):
        assert_holds_its_part(result, whole)


def sums_a_large_array():
    n = jax.device_count()
    x = np.arange(n * 5_000_003, dtype=np.int32).reshape(n, -1)
    total = mapped(lambda x: lax.psum(x, "x"))(spread(x))
    assert_holds_its_part(total, np.broadcast_to(x.sum(0), x.shape))


def shares_memory_only_with_a_neighbour():
    """Of its own ring and the other's, no descriptor is left by which a third could open it."""
    rings = Path("/proc/self/maps").read_text().count("/memfd:kermes-")
    assert rings == (2 if IP == "127.0.0.1" else 0)
    for fd in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            assert not re.match("/memfd:kermes-[0-9a-f]{16}", str(fd.readlink()))


def runs_pmap():
    n, each = jax.device_count(), jax.local_device_count()
    own = np.arange(n).reshape(2, each)[INDEX]
    total = jax.pmap(lambda x: lax.psum(x, "i"), "i")(own)
    assert [s.data.item() for s in total.addressable_shards] == [sum(range(n))] * each


def serves_multihost_utils():
    multihost_utils.sync_global_devices("here")
    assert multihost_utils.process_allgather(np.array([INDEX, 7])).tolist() == [[0, 7], [1, 7]]
    assert multihost_utils.broadcast_one_to_all(np.array([5 + INDEX])).tolist() == [5]


def joins_local_data():
    whole = np.arange(48, dtype=np.float32).reshape(8, 6)
    own = np.split(whole, 2)[INDEX]
    x = jax.make_array_from_process_local_data(NamedSharding(mesh(), ROWS), own)
    assert_holds_its_part(x, whole)
    gram = jax.jit(lambda x: x.T @ x, out_shardings=NamedSharding(mesh(), PartitionSpec()))(x)
    np.testing.assert_array_equal(gram, whole.T @ whole)


def copies_between_processes():
    first, second = (jax.local_devices(process_index=index) for index in range(2))
    there, back = (NamedSharding(Mesh(devices, "x"), ROWS) for devices in (second, first))
    arrays = [
        np.arange(6, dtype="int8"),
        np.arange(600_000, dtype="f4").reshape(2, -1),
        np.ones((2, 0)),
    ]
    moved = jax.device_put([jax.device_put(x, back) for x in arrays], there)
    returned = jax.device_put(moved, back)
    for array, expected in zip([returned, moved][INDEX], arrays, strict=True):
        assert_holds_its_part(array, expected)

    # One call with several pairs of shardings, in both directions. Each order has many chances.
    one_there, one_back = (
        NamedSharding(Mesh(devices[:1], "x"), ROWS) for devices in (second, first)
    )
    arrays = [np.full(size, i, "f4") for i, size in enumerate([8, 4, 8])]
    for _ in range(12):
        sources = [
            jax.device_put(*pair) for pair in zip(arrays, [back, one_back, there], strict=True)
        ]
        moved = jax.device_put(sources, [there, one_there, back])
        for i in [[2], [0, 1]][INDEX]:
            np.testing.assert_array_equal(moved[i], arrays[i])


def train(strategy):
    """Prints the losses on a line of their own."""
    sys.path.append(str(Path(__file__).parents[2] / "examples"))
    from train_sharded import Config, train

    config = Config(vocabulary=16, width=16, heads=4, layers=1, length=8, batch=4)
    devices = jax.devices() if strategy else jax.local_devices()[:1]
    losses, _ = train(config, strategy or "data", devices, steps=3)
    print(f"losses {strategy or 'alone'}:", *losses)


def trains():
    for strategy in ("data", "sharded", "tensor"):
        train(strategy)


def trains_on_rows():
    train("data")


def trains_alone():
    if INDEX == 0:
        train(None)


def prepare_sum():
    x = spread(np.ones(jax.device_count(), np.float32))
    total = mapped(lambda x: lax.psum(x, "x")).lower(x).compile()
    meet("compiled")
    total(x).block_until_ready()
    meet("ran")
    return lambda: total(x).addressable_data(0)


def finishes_its_part_before_it_exits():
    """The last scenario of its job."""
    total = prepare_sum()
    coordinator = distributed.global_state.client
    if INDEX == 1:
        total()
        atexit.register(coordinator.key_value_set, "exiting", str(os.getpid()))
        return
    wait_until_blocked(coordinator.blocking_key_value_get("exiting", 600_000))
    assert total().tolist() == [jax.device_count()]


def loses_the_other(how):
    """Prints the error. JAX's own shutdown would wait for the lost process."""
    total = prepare_sum()
    if INDEX == 1:
        how()
    with pytest.raises(jax.errors.JaxRuntimeError) as first:
        total().tolist()
    with pytest.raises(jax.errors.JaxRuntimeError, match="process 1"):
        total().tolist()
    assert (jnp.arange(3) + 1).tolist() == [1, 2, 3]
    print(first.value, flush=True)
    os._exit(0)


def is_killed():
    loses_the_other(lambda: os.kill(os.getpid(), signal.SIGKILL))


def is_stopped():
    """If Kermes is not first, JAX ends this process after 100 s."""
    loses_the_other(lambda: os.kill(os.getpid(), signal.SIGSTOP))


def is_cut_off():
    def cut():
        subprocess.run(["ip", "link", "set", "link1", "down"], check=True)
        signal.pause()

    loses_the_other(cut)


def refuses_another_program():
    """The messages of the two are of one size."""
    x = spread(np.ones(jax.device_count(), np.float32))
    with pytest.raises(jax.errors.JaxRuntimeError, match="is running another program"):
        mapped(lambda x: [lax.psum, lax.pmax][INDEX](x, "x"))(x).block_until_ready()


def ends_a_wait_at_ctrl_c():
    total = prepare_sum()
    if INDEX == 0:
        result = total()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"CANCELLED: .*Ctrl-C"):
            result.tolist()
    meet("cancelled")
    if INDEX == 1:
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"process 0 .* has failed: .*Ctrl-C"):
            total().tolist()
            total().tolist()


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    address = f"{IP}:{PORT}"
    jax.distributed.initialize(
        coordinator_address=address,
        coordinator_bind_address=address,
        num_processes=2,
        process_id=INDEX,
        local_device_ids=INDEX,
        cluster_detection_method="deactivate",
    )
    for scenario in sys.argv[4:]:
        globals()[scenario]()
        print(scenario, flush=True)


main()
