"""Every diagnosis, from `kermes doctor` and from the plugin, on a machine that is made for it."""

import grp
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from fresh_process import KERMES, distribution, run_fresh, run_jax
from kermes._frameworks import TENSORFLOW_VERSIONS

ROOT = Path(__file__).parents[2]
NATIVE = ROOT / "build" / "native"
PROGRAM = ROOT / "tests" / "programs" / "checks.mlir"
GROUP = next(group for group in grp.getgrall() if group.gr_gid != 0)
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
INSTALL = (
    "`pip install --upgrade --index-url https://repo.amd.com/rocm/whl-multi-arch/ rocm-sdk-core`"
)
DOCKER = "`--device /dev/kfd --device /dev/dri`"

# A diagnosis, the settings of a gfx1100's machine, its variables, and parts of the message.
UNUSABLE = [
    ("no-card", "system=no-card", {}, ["no AMD card", "`export KERMES_BACKEND=host`"]),
    ("wsl", "system=wsl", {}, ["WSL", "`export KERMES_HSA_LIBRARY=/opt/rocm", "DXG_DETECTION=1"]),
    ("no-driver", "driver=none", {}, ["ffff:01:00.0 has no driver", "`sudo modprobe amdgpu`"]),
    ("no-driver", "driver=vfio-pci", {}, ["vfio-pci", "set-override ffff:01:00.0 amdgpu`"]),
    ("no-compute", "driver=graphics", {}, ["for compute", "CONFIG_HSA_AMD"]),
    ("node-missing", "kfd=missing render=missing", {}, ["/dev/kfd: No such file", DOCKER]),
    ("node-missing", "render=missing", {}, ["/dev/dri/renderD128: No such file", DOCKER]),
    (
        "no-permission",
        f"kfd=forbidden group={GROUP.gr_gid}",
        {},
        ["/dev/kfd: Permission denied", f"`sudo usermod -aG {GROUP.gr_name} $USER`"],
    ),
    ("no-permission", "render=forbidden group=54321", {}, ["renderD128", "`--group-add 54321`"]),
    ("no-permission", "kfd=forbidden", {}, ["Only root", "`sudo chgrp render /dev/kfd"]),
    ("card-too-old", "target=gfx803", {}, ["(gfx803) is too old", "gfx900"]),
    ("card-too-old", "driver=radeon", {}, ["too old", "radeon driver"]),
    ("card-unknown", "target=gfx1300", {}, ["(gfx1300) is not known", "newer Kermes"]),
    ("cards-hidden", "", {"ROCR_VISIBLE_DEVICES": ""}, ["`unset ROCR_VISIBLE_DEVICES`"]),
    ("cards-hidden", "", {"ROCR_VISIBLE_DEVICES": "1,0"}, ["ROCR_VISIBLE_DEVICES='1,0' hides"]),
    ("cards-hidden", "", {"HIP_VISIBLE_DEVICES": "-1"}, ["`unset HIP_VISIBLE_DEVICES`"]),
    ("stale-override", "", {OVERRIDE: "10.3.0"}, ["gfx1100 off as a gfx1030", "is not used"]),
    ("stale-override", "", {OVERRIDE: "gfx1100"}, ["not a version", f"`unset {OVERRIDE}`"]),
    ("stale-override", "", {f"{OVERRIDE}_1": "13.0.0"}, ["gfx1300", f"`unset {OVERRIDE}_1`"]),
    (
        "runtime-too-old",
        "target=gfx1153",
        {"KERMES_HSA_LIBRARY": str(NATIVE / "lib" / "rocr" / "libhsa-runtime64.so.1")},
        ["(gfx1153) is too new for the ROCr in use", INSTALL, "`unset KERMES_HSA_LIBRARY`"],
    ),
    ("runtime-failed", "", {"KERMES_HSA_LIBRARY": "/no/libhsa.so"}, ["/no/libhsa.so", "`unset"]),
    ("runtime-failed", "", {"KERMES_HSA_LIBRARY": "libm.so.6"}, ["hsa_init", "ROCm 5 or later"]),
    ("card-failed", "queues=none", {}, ["card 0 (gfx1100) cannot be used", "hsa_queue_create"]),
    ("bad-option", "", {"KERMES_VISIBLE_DEVICES": "3"}, ["there is no card 3", "`unset`"]),
]


def doctor(status, command=KERMES, **machine):
    done = run_fresh(command, "doctor", "--json", **machine)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return json.loads(done.stdout)


def cards_of(report):
    return [device for device in report["devices"] if device["backend"] == "amd"]


def only_diagnosis(report, name, *parts):
    """Returns its message. Other makers' cards are left aside."""
    (found,) = (each for each in report["diagnoses"] if each["is_problem"] or each["name"] == name)
    message = f"{found['cause']}. {found['cure']} [{found['name']}]"
    assert all(part in message for part in (f"[{name}]", *parts)), message
    return message


@pytest.mark.parametrize(("name", "settings", "variables", "parts"), UNUSABLE)
def test_a_machine_without_a_usable_card_is_diagnosed(name, settings, variables, parts):
    machine = {"cards": f"gfx1100 {settings}".strip(), **variables}
    has_card = name not in ("no-card", "wsl")
    report = doctor(1 if has_card else 0, **machine)
    message = only_diagnosis(report, name, *parts)
    assert (report["problems"], report["no_card"]) == (
        ([message], None) if has_card else ([], message)
    )
    assert cards_of(report) == []

    refused = run_fresh(KERMES, "check", PROGRAM, KERMES_BACKEND="amd", **machine)
    assert refused.returncode == 1
    assert (parts[0] if name == "bad-option" else message) in refused.stderr


def test_jax_gives_the_diagnosis_as_a_warning_or_an_error():
    machine = {"cards": "gfx1100 kfd=missing"}
    (message,) = doctor(1, **machine)["problems"]
    unasked = run_jax("assert jax.default_backend() == 'cpu'", **machine)
    assert unasked.stderr == f"kermes: {message}\n"
    script = "print(pytest.raises(RuntimeError, jax.devices).value)"
    assert message in run_jax(script, KERMES_BACKEND="amd", **machine).stdout


def test_the_text_has_the_cause_and_the_cure():
    done = run_fresh(KERMES, "doctor", cards="gfx1100 driver=none")
    assert done.returncode == 1
    assert "Problem: the AMD card at ffff:01:00.0 has no driver [no-driver]\n  Run" in done.stdout


def test_a_healthy_machine_is_described():
    report = doctor(0, cards="gfx1100,gfx942")
    keys = ("target", "compute_units", "temperature_celsius", "power_watts", "load_percent")
    assert [[card[key] for key in keys] for card in cards_of(report)] == [
        ["gfx1100", 96, 40, 20, 0],
        ["gfx942", 304, 41, 21, 1],
    ]
    assert {device["check"] for device in report["devices"]} == {"passed"}
    assert report["backends"]["amd"]["driver"].startswith("amdgpu of Linux ")
    assert report["frameworks"]["jax"] == sys.modules["jax"].__version__

    text = run_fresh(KERMES, "doctor", cards="gfx1100").stdout
    assert "(96 compute units, 24.0 GiB, 40 °C, 20 W, 0% busy): check passed" in text
    assert "libhsa-runtime64.so.1 (bundled)" in text
    assert "newer one than the bundled: gfx950, gfx1151, gfx1153" in text


def test_a_card_that_fails_the_check_is_diagnosed():
    done = run_fresh(KERMES, "doctor", "--json", cards="gfx1100:2 fault=instruction")
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert [card["check"] for card in cards_of(report)] == ["failed", "passed"]
    only_diagnosis(report, "check-failed", "amd 0", "ILLEGAL_INSTRUCTION")


def test_an_unusable_card_is_diagnosed_beside_a_usable_one():
    report = doctor(1, cards="gfx1100,gfx942 target=gfx803")
    only_diagnosis(report, "card-too-old", "gfx803")
    assert [card["target"] for card in cards_of(report)] == ["gfx942"]


def test_an_override_is_stale_only_if_it_is_not_needed():
    needless = doctor(1, cards="gfx1100 target=gfx1102", **{OVERRIDE: "11.0.0"})
    only_diagnosis(needless, "stale-override", "gfx1102 off as a gfx1100", "does not need")
    needed = doctor(0, cards="gfx1100 target=gfx1104", **{OVERRIDE: "11.0.0"})
    idle = doctor(0, cards="gfx1100", **{OVERRIDE: "11.0.0"})
    assert all(cards_of(report)[0]["check"] == "passed" for report in (needless, needed, idle))


@pytest.mark.parametrize("save_area", ["checked", "unchecked"])
@pytest.mark.parametrize("variables", [{}, {OVERRIDE: "11.0.0"}])
def test_gfx1151_is_refused_with_a_rocr_that_would_overrun_its_save_area(save_area, variables):
    report = doctor(1, cards=f"gfx1151 save_area={save_area}", **variables)
    only_diagnosis(report, "runtime-too-old", "(gfx1151) is too new", INSTALL)
    assert cards_of(report) == []


def test_a_broken_installation_is_diagnosed(tmp_path):
    command = Path(shutil.copytree(NATIVE / "bin", tmp_path / "bin"), "kermes")
    only_diagnosis(doctor(1, command), "broken-installation", "libkermes.so", "--force-reinstall")


@pytest.mark.parametrize(
    ("package", "version", "status", "name", "part"),
    [
        ("jax", "0.9.2", 1, "framework-version", "`pip install 'jax>=0.10.2"),
        ("jax", "0.99.0.dev1", 0, "framework-version", "newer than any"),
        ("tensorflow", "2.15.1", 1, "framework-version", "`pip install 'tensorflow==2."),
        ("tensorflow-rocm", "2.21.0", 0, "two-plugins", "set_visible_devices"),
    ],
)
def test_a_framework_is_diagnosed_without_an_import(tmp_path, package, version, status, name, part):
    module = package.split("-")[0]
    distribution(tmp_path, package, version, **{module: "raise SystemExit('imported')"})
    report = doctor(status, cards="gfx1100", PYTHONPATH=str(tmp_path))
    assert report["frameworks"][module] == version
    only_diagnosis(report, name, part)


def test_the_tensorflows_that_doctor_accepts_are_the_adapters():
    table = (ROOT / "src" / "tensorflow" / "abi.h").read_text()
    assert tuple(re.findall(r'\{"(\d+\.\d+)", "lts_', table)) == TENSORFLOW_VERSIONS


def test_the_plugin_warns_of_an_old_jax():
    done = run_jax("jax.__version__ = '0.9.2'; jax.devices()", KERMES_BACKEND="host")
    assert "JAX 0.9.2 is not supported" in done.stderr


def test_each_diagnosis_is_documented_and_tested():
    header = "".join(path.read_text() for path in (ROOT / "src").rglob("diagnos?s.h"))
    module = (ROOT / "python" / "kermes" / "_frameworks.py").read_text()
    names = set(re.findall(r'^(?:inline .*|[A-Z_]+) = "([a-z-]+)";?$', header + module, re.M))
    assert {"no-card", "nvidia-stub", "two-plugins"} < names
    manual = (ROOT / "docs" / "troubleshooting.md").read_text()
    assert set(re.findall(r"^### ([a-z-]+)$", manual, re.M)) == names
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert {name for name in names if not re.search(rf'["\[]{name}["\]]', tests)} == set()
