"""The runtime in processes of its own, on the host and on simulated cards."""

from pathlib import Path

import pytest
from fresh_process import run_fresh, run_jax

BUILD = Path(__file__).parents[2] / "build"
CARD = {"cards": "gfx1100"}
HOST = {"KERMES_BACKEND": "host"}
on_both = pytest.mark.parametrize("machine", [HOST, CARD], ids=["host", "card"])


@pytest.mark.parametrize("card", ["gfx1100", "gfx942"])
def test_the_unit_tests_pass_on_a_card(card):
    done = run_fresh(
        BUILD / "tests" / "runtime_test",
        cards=card,
        KERMES_BACKEND="amd",
        KERMES_HSA_LIBRARY=str(BUILD / "native" / "lib" / "rocr" / "libhsa-runtime64.so.1"),
    )
    assert done.returncode == 0, done.stdout + done.stderr


@on_both
def test_running_out_of_memory_is_survived(machine):
    script = """
    kept = jnp.arange(5)
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED.*4194304 MiB"):
        jnp.ones((2**20, 2**20))
    assert kept.sum() == 10
    """
    run_jax(script, **machine)


@on_both
def test_threads_compile_run_and_donate_at_once(machine):
    script = """
    from concurrent.futures import ThreadPoolExecutor

    def count(size):
        step = jax.jit(lambda x: x + 1, donate_argnums=0)
        x = jnp.zeros(size)
        for _ in range(50):
            x = step(x)
        return set(np.asarray(x).tolist())

    assert list(ThreadPoolExecutor(4).map(count, range(100, 108))) == [{50}] * 8
    """
    run_jax(script, **machine)


@on_both
def test_exit_does_not_wait_for_an_endless_program(machine):
    script = """
    from waiting import wait_until_computing
    endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x))
    result = endless(jnp.ones(8)) + 1
    wait_until_computing()
    assert not result.is_ready()
    """
    assert run_jax(script, **machine).stderr == ""


def test_exit_does_not_wait_for_a_copy_of_its_result():
    """Each of two devices waits for a third, and one of them is closed before it."""
    script = """
    from waiting import wait_until_computing
    first, second, third = jax.devices()
    endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x))
    result = endless(jax.device_put(np.ones(8), second))
    copies = [jax.device_put(result, device) for device in (first, third)]
    wait_until_computing()
    assert not any(copy.is_ready() for copy in copies)
    """
    assert run_jax(script, **HOST, KERMES_HOST_DEVICES="3").stderr == ""


def test_an_unknown_card_is_reported_beside_a_usable_one():
    done = run_jax(
        "assert [d.local_hardware_id for d in jax.devices()] == [1]", cards="gfx803,gfx942"
    )
    assert "AMD card 0 (gfx803) is too old" in done.stderr


def test_visible_devices_chooses_and_orders_the_cards():
    script = "assert [d.device_kind.split()[0] for d in jax.devices()] == ['gfx942', 'gfx1100']"
    assert run_jax(script, cards="gfx1100,gfx803,gfx942", KERMES_VISIBLE_DEVICES="2,0").stderr == ""


def test_programs_share_their_kernels():
    script = "for _ in range(2): jax.jit(lambda x: x * x)(np.ones(3))"
    log = run_jax(script, KERMES_LOG="info", **HOST).stderr
    assert log.index("(1 new)") < log.index("(0 new)")


@on_both
def test_dump_dir_gets_every_stage(machine, tmp_path):
    script = """
    def square(x):
        return x * x

    jax.jit(square)(np.ones(3))
    with pytest.raises(jax.errors.JaxRuntimeError, match="UNIMPLEMENTED"):
        jax.jit(jax.ffi.ffi_call("unknown", jax.ShapeDtypeStruct((), "float32")))()
    """
    run_jax(script, KERMES_DUMP_DIR=str(tmp_path / "new"), **machine)
    square, failed = sorted((tmp_path / "new").iterdir())
    assert square.name.endswith("jit_square")
    stages = [path.name[3:] for path in sorted(square.glob("*-*"))]
    assert stages[:2] + stages[-1:] == ["input.mlir", "import.ir", "plan.txt"]
    assert {path.suffix for path in (square / "kernels").iterdir()} == {
        ".kernel",
        ".ll",
        ".s",
        ".o",
    }
    assert sorted(path.name for path in failed.iterdir()) == ["00-input.mlir", "01-import.ir"]
