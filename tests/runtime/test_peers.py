"""Copies between cards: straight where they reach each other, and else through the host."""

import json
import sys
from pathlib import Path

import pytest
from fresh_process import KERMES, run_fresh, run_jax
from test_faults import ONE_KERNEL, PRESS, TIMEOUT
from test_rocr import BUNDLED, rocr_5_2, rocr_6_1  # noqa: F401

UNIT_TESTS = Path(__file__).parents[2] / "build" / "tests" / "runtime_test"


@pytest.fixture
def bundled():
    return BUNDLED


@pytest.fixture
def counted(tmp_path):
    """Runs a command that must succeed, and returns the bytes that the copy engines moved."""

    def run(machine, *command, **variables):
        stats = tmp_path / "stats.json"
        cards = machine.replace(" ", " --set ").split()
        done = run_fresh(KERMES, "sim", *cards, "--stats", stats, "--", *command, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(stats.read_text())["copied_bytes"]

    return run


@pytest.mark.parametrize(
    ("rocr", "machine", "direct"),
    [
        ("bundled", "gfx942:2", True),
        ("bundled", "gfx90a:2 bar=small", True),
        ("bundled", "gfx1100,gfx942", True),
        ("bundled", "gfx1100:2 bar=small", False),
        ("bundled", "gfx942:2 peers=none", False),
        ("bundled", "gfx942:2 peers=unlisted", True),
        ("bundled", "gfx1100:2 peers=unlisted", False),
        ("rocr_6_1", "gfx942:2", True),
        ("rocr_6_1", "gfx1100:2", True),
        ("rocr_5_2", "gfx908:2", True),
        ("rocr_5_2", "gfx906:2", True),
        ("rocr_5_2", "gfx906:2 peers=none", False),
    ],
)
def test_the_unit_tests_pass(request, counted, rocr, machine, direct):
    variables = {"KERMES_BACKEND": "amd", "KERMES_HSA_LIBRARY": str(request.getfixturevalue(rocr))}
    copied = counted(machine, UNIT_TESTS, "--gtest_filter=Peers.*", **variables)
    assert (copied["between_cards"] > 0) == direct


def test_an_integrated_card_is_a_peer_though_its_memory_is_the_hosts():
    variables = {"KERMES_BACKEND": "amd", "KERMES_HSA_LIBRARY": str(BUNDLED)}
    machine = {"cards": "gfx1100,gfx1150", "ROCR_VISIBLE_DEVICES": "0,1"}
    done = run_fresh(UNIT_TESTS, "--gtest_filter=Peers.*", **machine, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "SKIPPED" not in done.stdout


SPREAD = """
import jax, numpy as np

values = np.arange(1000, dtype="int32")
step = jax.jit(lambda x: x + 1, donate_argnums=0)
first, *others = jax.devices()
x = step(jax.device_put(values, first))
copies = [jax.device_put(x, device) for device in others]
step(x)  # It may not write where the copies have yet to read.
for copy in copies:
    np.testing.assert_array_equal(step(copy), values + 2)
"""


@pytest.mark.parametrize(
    ("machine", "direct"), [("gfx942:2,gfx1100", 2), ("gfx942:2,gfx1100 bar=small", 1)]
)
def test_an_array_passes_through_the_host_only_where_there_is_no_link(counted, machine, direct):
    # ROCr's own default, under which allocations share blocks.
    copied = counted(machine, sys.executable, "-c", SPREAD, HSA_DISABLE_FRAGMENT_ALLOCATOR="0")
    staged = 2 - direct
    assert copied == {
        "from_host": 4000 * (1 + staged),
        "to_host": 4000 * (2 + staged),
        "between_cards": 4000 * direct,
    }


@pytest.mark.parametrize(
    ("fault", "message"), [("instruction", "ILLEGAL_INSTRUCTION"), ("hang", "DEADLINE_EXCEEDED")]
)
def test_a_failed_card_fails_its_copies_and_spares_its_peer(fault, message):
    script = f"""
    first, second = jax.devices()
    on_first, on_second = (jax.device_put(np.arange(3), card) for card in (first, second))
    jax.block_until_ready([on_first, on_second])
    struck = jax.jit(jnp.negative)(on_first)
    for array, card in (on_second, first), (struck, second), (on_first, second):
        with pytest.raises(jax.errors.JaxRuntimeError, match="{message}"):
            jax.device_put(array, card).tolist()
    assert on_second.tolist() == [0, 1, 2]
    """
    timeout = TIMEOUT if fault == "hang" else "0"
    run_jax(script, cards=f"gfx942:2 fault={fault}", KERMES_TIMEOUT=timeout)


def test_ctrl_c_spares_a_copy_that_waits_behind_a_cancelled_kernel():
    script = f"""{PRESS}
    first, second = jax.devices()
    there = jax.device_put(np.arange(3), second)
    result = jax.jit({ONE_KERNEL})(jnp.full(2**14, 0.5).block_until_ready())
    here, lost = jax.device_put(there, first), jax.device_put(result, second)
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_while_waiting_for(result)
    assert (here + 1).tolist() == [1, 2, 3]
    with pytest.raises(jax.errors.JaxRuntimeError, match="CANCELLED: .*Ctrl-C"):
        lost.tolist()
    """
    assert run_jax(script, cards="gfx1100:2").stderr == ""


def test_exit_does_not_wait_for_a_copy_of_an_endless_result():
    script = """
    from waiting import wait_until_computing
    endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x))
    devices = jax.devices()
    result = endless(jax.device_put(np.ones(8), devices[1]))
    copies = [jax.device_put(result, devices[i]) for i in (0, 2)]
    wait_until_computing()
    assert not any(copy.is_ready() for copy in copies)
    """
    assert run_jax(script, cards="gfx942:3").stderr == ""


def test_the_doctor_says_which_cards_reach_each_other():
    machine = {"cards": "gfx942:2,gfx1100 bar=small"}
    devices = json.loads(run_fresh(KERMES, "doctor", "--json", **machine).stdout)["devices"]
    assert [card["peers"] for card in devices if card["backend"] == "amd"] == [[1], [0], []]
    assert "; reaches 1): check passed" in run_fresh(KERMES, "doctor", **machine).stdout
