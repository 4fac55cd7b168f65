"""`kermes selftest`."""

import json
import re
from pathlib import Path

import pytest
from fresh_process import KERMES, run_fresh

ROOT = Path(__file__).parents[2]


def selftest(status, **machine):
    done = run_fresh(KERMES, "selftest", "--quick", "--json", **machine)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def names(report, group):
    return [test["name"] for test in report["tests"] if test["group"] == group]


@pytest.mark.parametrize(("card", "instructions"), [("gfx1100", 4), ("gfx942", 12), ("gfx1201", 6)])
def test_it_passes_on_a_card_and_leaves_out_nothing(card, instructions, tmp_path):
    stats = tmp_path / "stats.json"
    command = [KERMES, "sim", f"{card}:2", "--stats", stats, "--", KERMES, "selftest"]
    variables = {"KERMES_ALLOCATOR": "platform", "KERMES_JOB_SECRET": "not for others"}
    done = run_fresh(*command, "--quick", "--json", **variables)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    report, counts = json.loads(done.stdout), json.loads(stats.read_text())
    assert {test["check"] for test in report["tests"]} == {"passed"}
    assert report["device"]["kind"].startswith(card)
    assert report["variables"]["KERMES_ALLOCATOR"] == "platform"
    assert "not for others" not in done.stdout

    kernels = [kernel for kernel in counts["kernels"] if not kernel["runtime"]]
    anchors = set(re.findall(r'X\(\w+, "(\w+)"\)', (ROOT / "src/ir/opcode.h").read_text()))
    launched = {kernel["name"].rpartition("_")[0] for kernel in kernels}
    assert {"loop", "resident"} < anchors
    assert anchors - launched == {"lapack"}  # Which only the host calls.
    assert {"copy_1", "copy_4", "copy_16"} <= {kernel["name"] for kernel in kernels}
    assert any(kernel["name"] == "spill" and kernel["scratch_bytes"] > 0 for kernel in kernels)
    assert any(kernel["barrier_bits"] < kernel["launches"] for kernel in kernels)
    assert len(names(report, "matrix instructions")) == instructions
    assert all(count > 0 for count in counts["copied_bytes"].values())


def test_a_fault_is_named_and_ends_the_run():
    done = run_fresh(KERMES, "selftest", "--quick", cards="gfx1100 fault=memory:5")
    assert done.returncode == 1
    (failure,) = re.findall(r"^FAILED: .*", done.stdout, re.M)
    assert re.search("transfers: within the device, 12 bytes: .*memory fault", failure)
    assert re.search(r"^kernels +\d+ not run$", done.stdout, re.M)
    assert all(part in done.stdout for part in ("gfx1100", "amdgpu of Linux", "(bundled)"))


def test_a_wrong_result_is_named_and_the_rest_still_run():
    """The second run of the second copy does nothing, and so finds the first run's bytes."""
    report = selftest(1, cards="gfx1100 fault=skip:5")
    (failed,) = (test for test in report["tests"] if test["check"] != "passed")
    assert (failed["name"], failed["runs"]) == ("within the device, 12 bytes", 2)
    assert re.search(r"of 12 elements differ; at \[\d+\], got \d+ but expected", failed["problem"])


@pytest.mark.parametrize(
    ("settings", "diagnosis"),
    [("kfd=forbidden", "[no-permission]"), ("system=no-card", "[no-card]")],
)
def test_the_host_does_not_pass_for_a_card(settings, diagnosis):
    report = selftest(1, cards=f"gfx1100 {settings}")
    (problem,) = report["problems"]
    assert (report["device"], report["tests"]) == (None, [])
    assert diagnosis in problem


def test_the_host_can_be_asked_for():
    done = run_fresh(KERMES, "selftest", "--quick", KERMES_BACKEND="host")
    assert done.returncode == 0, done.stdout
    assert re.search(r"^All \d+ tests passed", done.stdout, re.M)
