"""Every AMD target in Kermes's table, and integrated cards."""

import json
import re
import sys

import pytest
import varied_program
from fresh_process import KERMES, newer_rocr, run_fresh, run_jax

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
    cards = [target for target in targets if target not in (*BEYOND_THE_BUNDLED_ROCR, "gfx1151")]
    cards = cards[part::2]
    assert len(cards) >= 14
    done = run_fresh(
        sys.executable,
        varied_program.__file__,
        cards=f"{','.join(cards)} bar={bar}",
        KERMES_ALLOCATOR="platform",
        KERMES_VISIBLE_DEVICES=",".join(map(str, range(len(cards)))),
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    assert sorted(done.stdout.split()) == sorted(cards)


def test_gfx1151_runs_it_under_a_newer_rocr(tmp_path):
    machine = {"cards": "gfx1151 save_area=unchecked", "KERMES_ALLOCATOR": "platform"}
    library = str(newer_rocr(tmp_path))
    done = run_fresh(sys.executable, varied_program.__file__, KERMES_HSA_LIBRARY=library, **machine)
    assert (done.returncode, done.stdout, done.stderr) == (0, "gfx1151\n", "")


def test_no_card_gets_halves_of_registers(program):
    for target in "gfx1100", "gfx1151", "gfx1201":
        assembly = run_fresh(KERMES, "compile", program, "--target", target).stdout
        assert "_f16" in assembly
        assert not re.search(r"\bv\d+\.[lh]\b", assembly), target


@pytest.mark.parametrize("target", BEYOND_THE_BUNDLED_ROCR)
def test_the_newest_cards_compile_it(program, target, tmp_path):
    done = run_fresh(KERMES, "compile", program, "--target", target, "-o", tmp_path / "code")
    assert done.returncode == 0, done.stderr
    assert f"amdgcn-amd-amdhsa--{target}".encode() in (tmp_path / "code").read_bytes()


def test_an_integrated_card_outgrows_its_carve_out():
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
    run_jax(script, cards="gfx1103,gfx1100 memory=16M bar=small", KERMES_VISIBLE_DEVICES="1,0")


@pytest.mark.parametrize(
    ("cards", "variables", "used"),
    [
        ("gfx1036,gfx1100", {}, ["gfx1100"]),
        ("gfx1100,gfx1151,gfx1201", {}, ["gfx1100", "gfx1201"]),
        ("gfx1103:2", {}, ["gfx1103", "gfx1103"]),
        ("gfx803,gfx1036", {}, ["gfx1036"]),  # The discrete card is too old.
        ("gfx1036,gfx1100", {"HIP_VISIBLE_DEVICES": "0,1"}, ["gfx1036", "gfx1100"]),
        ("gfx1036,gfx1100", {"ROCR_VISIBLE_DEVICES": "0,1"}, ["gfx1036", "gfx1100"]),
        ("gfx1036,gfx1100", {"KERMES_VISIBLE_DEVICES": "0"}, ["gfx1036"]),
    ],
)
def test_an_integrated_card_is_used_if_it_is_named_or_there_is_no_other(cards, variables, used):
    report = json.loads(run_fresh(KERMES, "doctor", "--json", cards=cards, **variables).stdout)
    assert [each["target"] for each in report["devices"] if each["backend"] == "amd"] == used
    assert len(report["problems"]) == cards.count("gfx803")


def test_doctor_says_how_to_use_a_card_that_is_left_out():
    report = json.loads(run_fresh(KERMES, "doctor", "--json", cards="gfx1036,gfx1100").stdout)
    (note,) = (each for each in report["diagnoses"] if each["name"] == "card-left-out")
    assert "0 (gfx1036)" in note["cause"] and "KERMES_VISIBLE_DEVICES=1,0" in note["cure"]
    assert (report["no_card"], report["problems"]) == (None, [])


def test_one_kernel_reads_both_pools_of_an_integrated_card():
    # The carve-out has room for one array, beside the 512 MiB that are left to others.
    script = """
    values = np.arange(6 << 20, dtype="int32")
    x, y = jax.device_put(values), jax.device_put(2 * values)
    np.testing.assert_array_equal(jax.jit(lambda x, y: (y - x)[::9999])(x, y), values[::9999])
    """
    run_jax(script, cards="gfx1150 memory=552M")
