"""Which ROCr is loaded, which cards it is asked for, and that older ones work."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from fresh_process import KERMES, distribution, newer_rocr, run_fresh, run_jax, toolchain

ROOT = Path(__file__).parents[2]
NATIVE = ROOT / "build" / "native"
SONAME = "libhsa-runtime64.so.1"
BUNDLED = NATIVE / "lib" / "rocr" / SONAME
DEBIAN = Path("/usr/lib/x86_64-linux-gnu", SONAME)


@pytest.fixture(scope="module")
def rocr_6_1():
    return toolchain("rocr-6.1") / "lib" / SONAME


@pytest.fixture(scope="module")
def rocr_5_2():
    if not DEBIAN.with_name(f"{SONAME}.5.0").exists():
        pytest.skip("Debian 12's libhsa-runtime64-1 is not installed")
    return DEBIAN


def doctor(command=KERMES, **machine):
    """The library, the reason for it, the cards that compute, and the problems."""
    report = json.loads(run_fresh(command, "doctor", "--json", **machine).stdout)
    amd = report["backends"]["amd"]
    cards = [d["target"] for d in report["devices"] if d["backend"] == "amd"]
    assert {device["check"] for device in report["devices"]} == {"passed"}, report["problems"]
    return Path(amd["library"]).resolve(), amd["library_reason"], cards, report["problems"]


def test_the_bundled_one_comes_before_the_systems(rocr_6_1):
    found = doctor(cards="gfx1100", ROCM_PATH=str(rocr_6_1.parents[1]))
    assert found == (BUNDLED.resolve(), "bundled", ["gfx1100"], [])


@pytest.mark.parametrize(
    ("version", "card"), [("rocr_6_1", "gfx1100"), ("rocr_6_1", "gfx942"), ("rocr_5_2", "gfx906")]
)
def test_a_named_one_computes(request, version, card):
    library = request.getfixturevalue(version)
    found = doctor(cards=card, KERMES_HSA_LIBRARY=str(library))
    assert found == (library.resolve(), "named by hsa_library", [card], [])


def test_a_named_one_that_is_too_old_points_to_the_bundled_one(rocr_5_2):
    *_, cards, (problem,) = doctor(cards="gfx1100,gfx906", KERMES_HSA_LIBRARY=str(rocr_5_2))
    assert cards == ["gfx906"]
    assert re.search(r"\(gfx1100\) is too new .*`unset KERMES_HSA_LIBRARY`", problem)


def test_one_in_the_process_comes_before_the_bundled_one(rocr_6_1):
    found = doctor(cards="gfx1100", LD_PRELOAD=str(rocr_6_1), command=NATIVE / "bin" / "kermes")
    assert found == (rocr_6_1.resolve(), "already in the process", ["gfx1100"], [])


def test_one_in_the_process_that_is_too_old_is_not_cured_by_another():
    machine = {"cards": "gfx1151", "LD_PRELOAD": str(BUNDLED)}
    *_, (problem,) = doctor(NATIVE / "bin" / "kermes", **machine)
    assert "Upgrade the package that loaded it" in problem


def test_the_systems_is_taken_for_a_card_that_the_bundled_one_does_not_know(rocr_5_2, tmp_path):
    """In an installation that bundles 5.2, on a system that has 6.3."""
    command = Path(shutil.copytree(NATIVE / "bin", tmp_path / "bin"), "kermes")
    (tmp_path / "lib" / "rocr").mkdir(parents=True)
    (tmp_path / "lib" / "libkermes.so").symlink_to(NATIVE / "lib" / "libkermes.so")
    (tmp_path / "lib" / "rocr" / SONAME).symlink_to(rocr_5_2)
    (tmp_path / "rocm").mkdir()
    (tmp_path / "rocm" / "lib").symlink_to(BUNDLED.parent)
    system = {"cards": "gfx906,gfx1100", "ROCM_PATH": str(tmp_path / "rocm")}

    reason = "the system's; the bundled one does not know gfx1100"
    assert doctor(command, **system) == (BUNDLED.resolve(), reason, ["gfx906", "gfx1100"], [])
    only_old = doctor(command, ROCR_VISIBLE_DEVICES="0", **system)
    assert only_old == (rocr_5_2.resolve(), "bundled", ["gfx906"], [])


@pytest.mark.parametrize("found_by", ["neighbour", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX"])
def test_amds_pip_package_is_taken_for_gfx1151_alone(found_by, tmp_path):
    site = tmp_path / "lib" / "python3.13" / "site-packages"
    library = newer_rocr(site)
    native = site / "kermes" / "native" if found_by == "neighbour" else tmp_path / "sdk"
    command = Path(shutil.copytree(NATIVE / "bin", native / "bin"), "kermes")
    (native / "lib").symlink_to(NATIVE / "lib")
    where = {found_by: str(site if found_by == "PYTHONPATH" else tmp_path)}

    reason = "rocm-sdk-core's; the bundled one does not know gfx1151"
    found = doctor(command, cards="gfx1151 save_area=unchecked", **where)
    assert found == (library.resolve(), reason, ["gfx1151"], [])
    assert doctor(command, cards="gfx1150", **where)[1] == "bundled"


def test_the_cards_said_to_need_a_newer_one_are_those_that_it_cannot_open():
    table = (ROOT / "src" / "kernel" / "hardware.cc").read_text()
    script = ROOT / "build" / "tests" / "sim" / "hsa_script"
    unlisted = [
        target
        for target in dict.fromkeys(re.findall(r', "(gfx\w+)"', table))
        if target not in run_fresh("sh", "-c", f"echo list | {script}", cards=target).stdout
    ]
    report = json.loads(run_fresh(KERMES, "doctor", "--json").stdout)
    assert unlisted == report["needs_newer_rocr"]
    assert all(target in (ROOT / "docs" / "install.md").read_text() for target in unlisted)


def test_the_bundled_libdrm_opens_a_card():
    """It is renamed and patched, and the simulator stands in for it when ROCr calls."""
    script = f"""
import ctypes as c, os
drm = c.CDLL("{BUNDLED.with_name("libdrm_amdgpu-kermes.so.1")}")
node, device = os.open("/dev/dri/renderD128", os.O_RDWR), c.c_void_p()
major, minor, info = c.c_uint32(), c.c_uint32(), (c.c_uint32 * 256)()
assert drm.amdgpu_device_initialize(node, c.byref(major), c.byref(minor), c.byref(device)) == 0
assert drm.amdgpu_query_gpu_info(device, info) == 0
drm.amdgpu_get_marketing_name(device)
print(hex(info[0]), info[3], info[4])
"""
    done = run_fresh(sys.executable, "-S", "-c", script, cards="gfx1103")
    assert done.stdout == "0x15bf 148 1\n", done.stderr  # The chip, its family, and "integrated".
    assert done.stderr in ("", "/usr/share/libdrm/amdgpu.ids: No such file or directory\n")


@pytest.mark.parametrize(
    ("variables", "places"),
    [
        ({"ROCR_VISIBLE_DEVICES": "2,0"}, [2, 0]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-00000000000003e9"}, [1]),
        ({"HIP_VISIBLE_DEVICES": "2,1,7,0"}, [2, 1]),
        ({"HIP_VISIBLE_DEVICES": "GPU-00000000000003ea"}, [2]),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"}, [2]),
        ({"HIP_VISIBLE_DEVICES": "2,0", "KERMES_VISIBLE_DEVICES": "1"}, [0]),
    ],
)
def test_amds_variables_choose_and_order_the_cards(variables, places):
    report = json.loads(
        run_fresh(KERMES, "doctor", "--json", cards="gfx1100:3", **variables).stdout
    )
    assert report["problems"] == []
    # A simulated card's load is its place in the machine.
    assert [d["load_percent"] for d in report["devices"] if d["backend"] == "amd"] == places


@pytest.mark.parametrize("seed", ["1", "2"])  # Decides the order in which JAX loads its plugins.
def test_beside_amds_jax_plugin_its_rocr_is_used_and_one_line_says_who_serves(
    rocr_6_1, tmp_path, seed
):
    plugin = f"import ctypes\ndef initialize(): ctypes.CDLL('{rocr_6_1}')"
    entry_points = "[jax_plugins]\nxla_rocm7 = amds"
    distribution(tmp_path, "jax-rocm7-pjrt", "0.10.2", entry_points, amds=plugin)
    script = """
    assert (jnp.arange(3) * 2).tolist() == [0, 2, 4] and str(jax.devices()[0]) == "kermes:0"
    print(*{line.split()[-1] for line in open("/proc/self/maps") if "libhsa-runtime64" in line})
    """
    # That build of ROCr needs its own C++ runtime to be the first.
    machine = {"cards": "gfx1100", "LD_LIBRARY_PATH": str(rocr_6_1.parent)}
    done = run_jax(script, PYTHONPATH=str(tmp_path), PYTHONHASHSEED=seed, **machine)
    assert Path(done.stdout.strip()) == rocr_6_1.resolve()
    (line,) = done.stderr.splitlines()
    assert re.search(r"jax-rocm7-pjrt.*Kermes serves the card.*JAX_PLATFORMS=rocm", line)
