"""What a data loader does: it refills its arrays, and forks workers."""

import pytest
from fresh_process import run_jax

MACHINES = {"host": {"KERMES_BACKEND": "host"}, "card": {"cards": "gfx1100"}}
on_each = pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)


@on_each
@pytest.mark.parametrize("is_busy", [False, True], ids=["idle", "busy"])
def test_an_array_may_be_refilled_once_the_call_has_returned(machine, is_busy):
    script = f"""
    device = jax.devices()[0]
    side = 400 if device.device_kind.startswith("host") else 96
    step = jax.jit(lambda x: jax.lax.while_loop(
        lambda s: s[0] < 10, lambda s: (s[0] + 1, jnp.tanh(s[1] @ s[1])), (0, x)))
    x = jnp.ones((side, side))
    pinned = jax.sharding.SingleDeviceSharding(device, memory_kind="pinned_host")
    ways = [jax.device_put, jnp.asarray, jax.jit(lambda x: x[::-1])]
    ways.append(lambda x: jax.device_put(x, pinned))
    for size in (16, 16_384, 16_385, 2_200_000):
        for way in ways[: 1 if size > 1e6 else None]:
            for stride in (1, 2):
                batch = np.ones(size * stride, np.float32)[::stride]
                jax.block_until_ready((step(x), way(batch)))
                running = step(x) if {is_busy} else None
                arrived = way(batch)
                batch[:] = 2
                assert (np.asarray(arrived) == 1).all(), (size, way, stride)
    """
    run_jax(script, **machine)


FORK = """
import os, signal, traceback
def in_a_child(action):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0, "the child failed or hung"
        return
    signal.alarm(120)
    try:
        action()
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)
"""


@on_each
def test_a_forked_child_gets_an_error_for_whatever_needs_the_device(machine):
    script = """
from jax.experimental import serialize_executable
increment = jax.jit(lambda x: x + 1)
ready, spare = jax.block_until_ready((increment(np.arange(4.0)), increment(np.arange(4.0))))
stored = serialize_executable.serialize(increment.lower(ready).compile())
endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] > 0, abs, x))
pending, asked_about, on_its_way = endless(ready), increment(ready), increment(ready)
assert not asked_about.is_ready()
on_its_way.copy_to_host_async()

def child():
    for touch in (
        lambda: increment(ready).block_until_ready(),
        lambda: jax.jit(lambda x: x * 3)(ready),
        lambda: jax.device_put(np.ones(100_000)).block_until_ready(),
        lambda: serialize_executable.deserialize_and_load(*stored),
        lambda: ready.device.memory_stats(),
        lambda: pending.block_until_ready(),
        lambda: np.asarray(pending),
        lambda: asked_about.block_until_ready(),
        lambda: np.asarray(on_its_way),
    ):
        with pytest.raises(Exception, match="was forked after Kermes had started"):
            touch()
    assert ready.shape == (4,) and str(ready.device) == "kermes:0"
    if ready.device.device_kind.startswith("host"):
        assert list(np.asarray(ready)) == [1, 2, 3, 4]
    else:
        with pytest.raises(Exception, match="was forked"):
            np.asarray(ready)
    spare.delete()
    jax.clear_caches()

in_a_child(child)
"""
    run_jax(FORK + script, **machine)


@on_each
def test_a_child_that_exits_leaves_its_parent_the_device(machine):
    script = """
import ctypes
x = (jnp.arange(4.0) + 1).block_until_ready()
if not (pid := os.fork()):
    signal.alarm(120)
    del x
    ctypes.CDLL(None).exit(0)  # Python's own exit would crash in jaxlib, with any back end.
assert os.waitpid(pid, 0)[1] == 0
assert (x * 2).sum() == 20
"""
    run_jax(FORK + script, **machine)


@on_each
def test_a_child_that_was_forked_first_has_devices_of_its_own(machine):
    script = """
def child():
    assert jnp.arange(4).sum() == 6 and str(jax.devices()[0]) == "kermes:0"
in_a_child(child)
child()
"""
    run_jax(FORK + script, **machine)
