"""The `kermes` command, and the libraries that ship with it."""

import json
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from fresh_process import KERMES, run_fresh, toolchain, without_a_card


def kermes(*arguments, **machine):
    return run_fresh(KERMES, *arguments, **machine)


def doctor(status, **machine):
    done = kermes("doctor", "--json", **machine)
    assert (done.returncode, done.stderr) == (status, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def plugin():
    return Path(kermes("config", "--plugin-path").stdout.strip())


def test_the_version_is_the_packages():
    assert kermes("--version").stdout.strip() == version("kermes")


@pytest.mark.parametrize("arguments", [[], ["nurse"], ["doctor", "--xml"], ["config"]])
def test_wrong_usage_is_status_2(arguments):
    done = kermes(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr


@without_a_card
def test_doctor_says_why_there_is_no_card():
    report = doctor(0)
    assert [device["backend"] for device in report["devices"]] == ["host"]
    assert "/dev/kfd" in report["no_card"]
    assert doctor(1, KERMES_BACKEND="amd")["problems"] == [report["no_card"]]


def test_doctor_lists_cards_and_the_host(plugin):
    report = doctor(0, cards="gfx1100,gfx942")
    assert [device["backend"] for device in report["devices"]] == ["amd", "amd", "host"]
    assert [device["target"] for device in report["devices"][:2]] == ["gfx1100", "gfx942"]
    assert Path(report["hsa_library"]).samefile(plugin.parent / "rocr" / "libhsa-runtime64.so.1")

    text = kermes("doctor", cards="gfx1100,gfx942").stdout
    assert all(device["kind"] in text for device in report["devices"])
    assert report["hsa_library"] in text


def test_doctor_fails_on_an_unusable_card():
    report = doctor(1, cards="gfx1100", KERMES_HSA_LIBRARY="/nowhere/libhsa.so")
    assert "/nowhere/libhsa.so" in report["problems"][0]
    assert [device["backend"] for device in report["devices"]] == ["host"]


def test_doctor_fails_on_a_bad_option():
    done = kermes("doctor", KERMES_LOG="loud")
    assert done.returncode == 1
    assert "KERMES_LOG: got 'loud'" in done.stdout


@pytest.fixture(scope="module")
def readelf():
    tool = toolchain("build") / "bin" / "llvm-readelf"
    return lambda *arguments: subprocess.check_output([tool, *arguments], text=True)


def test_the_plugin_exports_only_its_entry_points(plugin, readelf):
    rows = [line.split() for line in readelf("--dyn-syms", plugin).splitlines()]
    defined = {row[7] for row in rows if len(row) > 7 and row[6].isdigit()}
    assert defined == {
        "GetPjrtApi",
        "kermes_after_fork",
        "kermes_before_exit",
        "kermes_cancel_on_interrupt",
        "kermes_concatenate",
        "kermes_follow_determinism",
        "kermes_limit_memory",
        "kermes_reset_peak_memory",
        "kermes_restart_seeds",
        "kermes_doctor_report",
        "kermes_commands",
    }


def test_what_ships_needs_only_glibc_2_28(plugin, readelf):
    glibc = re.compile(r"(lib(c|m|dl|rt|pthread)|ld-linux-x86-64)\.so\.\d")
    shipped = filter(Path.is_file, plugin.parents[1].rglob("*"))
    for binary in (path for path in shipped if path.suffix != ".conf"):
        headers = readelf("--dynamic", "--version-info", binary)
        assert set(re.findall(r"Library r(?:un)?path: \[(.*)\]", headers)) <= {"$ORIGIN"}, binary
        for needed in re.findall(r"Shared library: \[(.*)\]", headers):
            assert glibc.fullmatch(needed) or binary.with_name(needed).exists(), binary
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 28, binary
        assert not re.search(r"(GLIBCXX|CXXABI)_\d", headers), binary
