"""Copies beside kernels, and signals between cards, by the simulator's own record."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from fresh_process import KERMES, run_fresh, run_jax
from test_faults import ONE_KERNEL, PRESS, TIMEOUT
from test_rocr import BUNDLED

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_sharded.py"
RACES = "races=on any_writer=scatter"

RECORD = """
import json, sys
import jax, jax.numpy as jnp, numpy as np

def host_waits():
    return np.array(json.load(open(sys.argv[1]))["host_waits"])

def beside_kernels():
    return json.load(open(sys.argv[1])).get("beside_kernels", {"copies": 0})
"""


def run_recorded(script, cards, folder):
    stats = folder / "stats.json"
    machine = f"{cards} {RACES}".replace(" ", " --set ").split()
    command = [sys.executable, "-c", RECORD + textwrap.dedent(script), stats]
    done = run_fresh(KERMES, "sim", *machine, "--stats", stats, "--", *command)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_loop_that_uploads_each_batch_never_leaves_the_queue_empty(tmp_path):
    script = """
    step = jax.jit(lambda w, x, y: w + jnp.sin(x + w).sum() * 0 + x[0] * y, donate_argnums=0)
    busy = jax.jit(lambda w: w + jnp.sin(jnp.arange(2**23) + w).sum() * 0).lower(np.float32(0))
    busy, w = busy.compile(), jnp.float32(0)
    for _ in range(2):
        w = step(w, np.zeros(2**18, "f4"), np.float32(0)).block_until_ready()

    waits, copies = host_waits(), beside_kernels()["copies"]
    w = busy(w)  # The loop is under way, however late this thread is scheduled.
    for i in range(12):
        w = step(w, np.full(2**18, i, "f4"), np.float32(i))
    assert w == sum(i * i for i in range(12))
    print(json.dumps([int((host_waits() - waits)[0]), beside_kernels()["copies"] - copies]))
    """
    waits, copies = run_recorded(script, "gfx1100", tmp_path)
    assert waits == 1  # For the first kernel.
    assert copies > 0


def test_a_download_overtakes_later_kernels_and_keeps_its_bytes():
    script = f"""
    values = np.arange(3 << 20, dtype="int32")
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    x = step(jax.device_put(values))
    for later in range(2, 4):
        alias = jax.device_put(x, jax.devices("cpu")[0])
        address = x.unsafe_buffer_pointer()
        x = step(x)
        assert x.unsafe_buffer_pointer() == address
        np.testing.assert_array_equal(alias, values + later - 1)

    x.block_until_ready()
    endless = jax.jit({ONE_KERNEL})(jnp.full(2**14, 0.5))
    np.testing.assert_array_equal(x, values + 3)
    assert not endless.is_ready()
    """
    run_jax(script, cards=f"gfx1100 {RACES}")


def test_host_memory_is_pinned_if_its_kind_says_so():
    script = f"""
    import ctypes
    card = jax.sharding.make_single_device_sharding(jax.devices()[0])
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    for kind in "pinned_host", "unpinned_host":
        x = jax.device_put(np.arange(2**16))
        for _ in range(3):
            kept = jax.device_put(step(x), card.with_memory_kind(kind))
            x = jax.device_put(kept.block_until_ready(), card)
        np.testing.assert_array_equal(x, np.arange(2**16) + 3)

        info = (ctypes.c_uint32 * 32)(56)  # hsa_amd_pointer_info_t: its size, and then the type.
        address = ctypes.c_void_p(kept.unsafe_buffer_pointer())
        assert ctypes.CDLL("{BUNDLED}").hsa_amd_pointer_info(address, info, None, None, None) == 0
        assert (info[1] != 0) == (kind == "pinned_host")
    """
    run_jax(script, cards=f"gfx1100 {RACES}")


def test_a_data_parallel_step_uses_every_link_and_seldom_waits_for_the_host(tmp_path):
    script = f"""
    import runpy
    example = runpy.run_path("{EXAMPLE}")
    config = example["Config"](batch=8, length=4, layers=1, width=32)
    mesh = jax.sharding.Mesh(np.array(jax.devices()), [example["AXIS"]])
    whole, rows = (example["cut_along"](mesh, dimension) for dimension in (None, 0))
    shapes = jax.eval_shape(lambda: example["initialize"](config))
    state = jax.device_put(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes), whole)
    step = jax.jit(example["step"], out_shardings=whole, donate_argnums=0)
    for number in range(3):
        before = host_waits() if number == 2 else None
        state, loss = jax.block_until_ready(step(state, example["batch_of"](config, number, rows)))
    np.testing.assert_allclose(loss, np.log(config.vocabulary), rtol=1e-5)
    print(json.dumps([(host_waits() - before).tolist(), beside_kernels()["most_links"]]))
    """
    waits, links = run_recorded(script, "gfx942:8", tmp_path)
    assert len(waits) == 8 and max(waits) <= 4
    assert links == 7


@pytest.mark.parametrize(
    ("cards", "place"), [("gfx942", "card"), ("gfx942 bar=small", "host"), ("gfx90a", "host")]
)
def test_kernel_arguments_are_where_hip_keeps_them(cards, place):
    done = run_fresh(KERMES, "doctor", cards=cards, KERMES_LOG="debug")
    assert "check passed" in done.stdout
    assert f"kernel arguments are on the {place}" in done.stderr


def test_mixed_traffic_has_no_race_between_queues():
    script = Path(__file__).with_name("mixed_traffic.py")
    done = run_fresh(sys.executable, script, "0", "1", cards=f"gfx942:3 seed=1 {RACES}")
    assert done.returncode == 0, done.stderr


RING = """
    mesh = jax.make_mesh([3], ["x"])
    pass_on = lambda x: jax.lax.ppermute(x, "x", [(0, 1), (1, 2), (2, 0)])
    rows = jax.P("x")
    on_each = lambda f: jax.jit(jax.shard_map(f, mesh=mesh, in_specs=rows, out_specs=rows))
    spread = lambda x: jax.device_put(x, jax.NamedSharding(mesh, rows))
"""


@pytest.mark.parametrize("fault", ["memory", "instruction", "lost", "hang"])
def test_a_fault_reaches_every_card_that_its_bytes_would(fault):
    """The third card has nothing from the first but by way of the second."""
    script = f"""{RING}
    passed = on_each(lambda x: pass_on(pass_on(x + 1) * 2))
    double = on_each(lambda x: x * 2).lower(spread(np.arange(3))).compile()
    result = passed(spread(np.arange(3)))
    for array in result, double(result):
        for shard in array.addressable_shards:
            with pytest.raises(jax.errors.JaxRuntimeError, match="INTERNAL|DEADLINE_EXCEEDED"):
                np.asarray(shard.data)
    """
    timeout = str(int(TIMEOUT) // 3) if fault == "hang" else "0"
    run_jax(script, cards=f"gfx942:3 fault={fault} {RACES}", KERMES_TIMEOUT=timeout)


def test_exit_does_not_wait_for_a_download_that_waits_for_another_card():
    script = f"""{RING}
    from waiting import wait_until_computing
    def slow_on_the_last(x):
        return jax.lax.cond(jax.lax.axis_index("x") == 2, {ONE_KERNEL}, lambda x: x, pass_on(x))

    result = on_each(slow_on_the_last)(spread(np.full(3 * 2**14, 0.5, "f4")))
    result.copy_to_host_async()
    wait_until_computing()
    result.delete()
    """
    assert run_jax(script, cards="gfx942:3").stderr == ""


def test_ctrl_c_cancels_cards_that_wait_for_each_other():
    script = f"""{PRESS}{RING}
    def slow_on_the_first(x):
        return pass_on(jax.lax.cond(jax.lax.axis_index("x") == 0, {ONE_KERNEL}, lambda x: x, x))

    result = on_each(slow_on_the_first)(spread(np.full(3 * 2**14, 0.5, "f4")))
    uploaded = spread(np.arange(3))
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_while_waiting_for(result)
    for shard in result.addressable_shards:
        with pytest.raises(jax.errors.JaxRuntimeError, match="CANCELLED: .*Ctrl-C"):
            np.asarray(shard.data)
    assert on_each(pass_on)(uploaded).tolist() == [2, 0, 1]

    result = on_each(slow_on_the_first)(spread(np.full(3 * 2**14, 0.5, "f4")))  # Left at exit.
    """
    assert run_jax(script, cards=f"gfx942:3 {RACES}").stderr == ""
