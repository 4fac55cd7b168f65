"""Every AMD target in Kermes's table, and integrated cards."""

import json
import re
import sys

import pytest
import varied_program
from fresh_process import KERMES, run_fresh, run_jax

# The simulator's own tests run code for these without ROCr.
BEYOND_THE_BUNDLED_ROCR = ["gfx950", "gfx1153"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("families") / "varied.mlir"
    path.write_text(varied_program.lowered())
    return path


@pytest.fixture(scope="module")
def targets(program):
    refusal = run_fresh(KERMES, "compile", program, "--target", "gfx0").stderr
    return re.findall(r"gfx\w{3,}", refusal)


@pytest.mark.parametrize(("part", "bar"), [(0, "large"), (1, "small")])
def test_every_card_runs_a_varied_program(targets, part, bar):
    # A machine has room for half of them.
    cards = [target for target in targets if target not in BEYOND_THE_BUNDLED_ROCR][part::2]
    assert len(cards) >= 14
    done = run_fresh(
        sys.executable,
        varied_program.__file__,
        cards=f"{','.join(cards)} bar={bar}",
        KERMES_ALLOCATOR="platform",
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    assert sorted(done.stdout.split()) == sorted(cards)


@pytest.mark.parametrize("target", BEYOND_THE_BUNDLED_ROCR)
def test_the_newest_cards_compile_it(program, target, tmp_path):
    done = run_fresh(KERMES, "compile", program, "--target", target, "-o", tmp_path / "code")
    assert done.returncode == 0, done.stderr
    assert f"amdgcn-amd-amdhsa--{target}".encode() in (tmp_path / "code").read_bytes()


def test_an_integrated_card_comes_last_and_outgrows_its_carve_out():
    script = """
    discrete, integrated = jax.devices()
    assert discrete.device_kind.startswith("gfx1100") and discrete.local_hardware_id == 1
    assert integrated.device_kind.startswith("gfx1103") and integrated.local_hardware_id == 0

    values = np.arange(8 << 20, dtype="int32")
    x = jax.device_put(values, integrated)
    np.testing.assert_array_equal(jax.jit(lambda x: x[::9999] + 1)(x), values[::9999] + 1)
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jax.device_put(values, discrete).block_until_ready()
    """
    run_jax(script, cards="gfx1103,gfx1100 memory=16M bar=small")


def test_the_users_order_of_cards_is_kept():
    done = run_fresh(KERMES, "doctor", "--json", cards="gfx1103,gfx1100", HIP_VISIBLE_DEVICES="0,1")
    targets = [device["target"] for device in json.loads(done.stdout)["devices"]]
    assert [target for target in targets if target != "host"] == ["gfx1103", "gfx1100"]


def test_one_kernel_reads_both_pools_of_an_integrated_card():
    # The carve-out has room for one array, beside the 512 MiB that are left to others.
    script = """
    values = np.arange(6 << 20, dtype="int32")
    x, y = jax.device_put(values), jax.device_put(2 * values)
    np.testing.assert_array_equal(jax.jit(lambda x, y: (y - x)[::9999])(x, y), values[::9999])
    """
    run_jax(script, cards="gfx1151 memory=552M")
