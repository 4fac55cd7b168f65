"""What `kermes doctor` says of NVIDIA's driver and cards."""

import json
import sys

import pytest
from fresh_process import KERMES, run_fresh
from stand_in import BUILD, NVIDIA, run_jax

STUB = {"LD_LIBRARY_PATH": str(BUILD / "stub")}


def doctor(**variables):
    """The status, and the devices and diagnoses that are NVIDIA's."""
    done = run_fresh(KERMES, "doctor", "--json", **NVIDIA | variables)
    report = json.loads(done.stdout)
    cards = [device for device in report["devices"] if device["backend"] == "nvidia"]
    return done.returncode, cards, [d for d in report["diagnoses"] if "nvidia" in d["name"]]


@pytest.mark.parametrize(
    ("machine", "name", "cause", "cure"),
    [
        ({"LD_LIBRARY_PATH": ""}, "nvidia-no-driver", "libcuda", "530"),
        (STUB, "nvidia-stub", "stub/libcuda.so.1", "LD_LIBRARY_PATH"),
        ({"STAND_IN_VERSION": "12000"}, "nvidia-driver-too-old", "for CUDA 12.0", "530"),
        ({"STAND_IN_CARDS": ""}, "nvidia-no-card", "no card", "CUDA_VISIBLE_DEVICES"),
        ({"STAND_IN_INIT": "803"}, "nvidia-driver-failed", "does not match", "Reboot"),
        ({"STAND_IN_INIT": "999"}, "nvidia-driver-failed", "CUDA_ERROR_UNKNOWN", "nvidia-smi"),
        ({"STAND_IN_CARDS": "61"}, "nvidia-card-unusable", "is an sm_61", "sm_70"),
    ],
)
def test_each_failure_has_its_cause_and_its_cure(machine, name, cause, cure):
    load = "import ctypes; ctypes.CDLL('libcuda.so.1')"
    if name == "nvidia-no-driver" and not run_fresh(sys.executable, "-c", load, **machine).stderr:
        pytest.skip("this machine has NVIDIA's driver")
    status, cards, (diagnosis,) = doctor(**machine)
    assert (status, cards, diagnosis["name"]) == (1, [], name)
    assert cause in diagnosis["cause"]
    assert cure in diagnosis["cure"]


def test_a_broken_driver_is_no_problem_unless_nvidia_is_asked_for():
    _, _, (diagnosis,) = doctor(KERMES_BACKEND="auto", **STUB)
    assert (diagnosis["name"], diagnosis["is_problem"]) == ("nvidia-stub", False)


def test_jax_gives_the_same_diagnosis():
    run_jax("pytest.raises(RuntimeError, jax.devices).match('stub.*LD_LIBRARY_PATH')", **STUB)


def test_each_card_gets_the_newest_target_that_it_can_run():
    _, cards, (diagnosis,) = doctor(STAND_IN_CARDS="72,52,87,120", KERMES_VISIBLE_DEVICES="3,0,1,2")
    assert [(card["id"], card["kind"], card["check"]) for card in cards] == [
        (3, "sm_90 Stand-in 120", "passed"),
        (0, "sm_70 Stand-in 72", "passed"),
        (2, "sm_86 Stand-in 87", "passed"),
    ]
    assert "NVIDIA card 1 cannot be used" in diagnosis["cause"]


def test_visible_devices_must_name_a_card():
    done = run_fresh(KERMES, "doctor", **NVIDIA, KERMES_VISIBLE_DEVICES="1")
    assert done.returncode == 1
    assert "no card 1; the cards are [0]" in done.stdout
