"""The `kermes sim` command, and the machine that it shows."""

import json
import shutil
import signal
import sys

import pytest


def test_cards_and_counts(sim, hsa_script):
    result = sim("gfx1100:2,gfx942,gfx906", "--", hsa_script, stdin="list")
    assert result.stdout.splitlines() == [
        "gfx1100, AMD Radeon RX 7900 XTX (simulated), 24576 MiB",
        "gfx1100, AMD Radeon RX 7900 XTX (simulated), 24576 MiB",
        "gfx942, AMD Instinct MI300X (simulated), 196608 MiB",
        "gfx906, AMD Radeon VII (simulated), 16384 MiB",
    ]


def test_memory_setting(sim, hsa_script):
    result = sim("gfx942", "--set", "memory=3G", "--", hsa_script, stdin="list")
    assert result.stdout.endswith(" 3072 MiB\n")


@pytest.mark.skipif(not shutil.which("rocminfo"), reason="Debian's rocminfo is not installed")
def test_rocminfo_lists_gfx906(sim):
    result = sim("gfx906", "--", "rocminfo")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "amdgcn-amd-amdhsa--gfx906" in result.stdout
    assert "AMD Radeon VII (simulated)" in result.stdout


def test_streams_and_status_are_the_commands(sim):
    result = sim("gfx1100", "--", "sh", "-c", "cat; echo warning >&2; exit 7", stdin="text")
    assert (result.returncode, result.stdout, result.stderr) == (7, "text", "warning\n")


@pytest.mark.parametrize("name", ["TERM", "PIPE"])
def test_signals_are_the_commands(sim, name):
    result = sim("gfx1100", "--", "sh", "-c", f"kill -{name} $$")
    assert result.returncode == -signal.Signals[f"SIG{name}"]


def test_arguments_reach_the_command_unchanged(sim):
    words = ["--set", "", "[a,b]", "--", "two words", "--help"]
    assert sim("gfx1100", "--", "printf", r"%s\n", *words).stdout.splitlines() == words


def test_other_files_are_untouched(sim, tmp_path):
    result = sim("gfx1100", "--", "sh", "-c", "umask 027; echo text > file; ls; cat file")
    assert result.stdout == "file\ntext\n"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o640


def test_sysfs_can_be_explored(sim):
    code = """if True:
        import os, pathlib
        for node in sorted(pathlib.Path("/sys/class/kfd/kfd/topology/nodes").iterdir()):
            print(node.name, node.is_dir(), (node / "name").read_text().strip())
        print([os.path.exists(f"/dev/{n}") for n in ["kfd", "dri/renderD128", "dri/renderD129"]])
    """
    assert sim("gfx942", "--", sys.executable, "-c", code).stdout.splitlines() == [
        "0 True ",
        "1 True gfx942 (simulated)",
        "[True, True, False]",
    ]


def test_sysfs_files_have_the_size_of_a_page(sim):
    code = "import os; print(os.path.getsize('/sys/class/kfd/kfd/topology/nodes/1/properties'))"
    assert sim("gfx942", "--", sys.executable, "-c", code).stdout == "4096\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gfx9999 -- true", "unknown card 'gfx9999': the cards are gfx803, gfx900, gfx902"),
        ("gfx942, -- true", "unknown card ''"),
        ("gfx942:0 -- true", "1 to 16 cards"),
        ("gfx942:two -- true", "1 to 16 cards"),
        ("gfx942:9,gfx906:8 -- true", "1 to 16 cards"),
        ("gfx942 --set colour=red -- true", "'colour': the settings are memory, bar, seed"),
        ("gfx942 --set bar=medium -- true", "bar is large or small"),
        ("gfx942 --set bar -- true", "bar is large or small"),
        ("gfx942 --set memory=100 -- true", "such as 512M"),
        ("gfx942 --set memory=0G -- true", "from 16M"),
        ("gfx942 --set memory=99999999999G -- true", "to 1024G"),
        ("gfx942 --set seed=-1 -- true", "seed is a whole number"),
        ("gfx942 --set peers=all -- true", "peers is xgmi, pcie, none or unlisted"),
        ("gfx942 --set kfd=locked -- true", "kfd is open, missing or forbidden"),
        ("gfx942 --set target=gfx9 -- true", "such as gfx803"),
        ("gfx942 --set group=4294967296 -- true", "a group's number"),
        ("gfx942 --set fault=hang:0 -- true", "for the Nth kernel"),
        ("gfx942 --stats /dev/null -- true", "not a regular file"),
        ("gfx942 --", "give a command"),
        ("gfx942 true", "true"),
        ("-- true", "cards is required"),
    ],
)
def test_wrong_usage(sim, arguments, message):
    result = sim(*arguments.split())
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gfx942 -- ./absent", "cannot run './absent': No such file"),
        ("gfx942 --stats absent/stats.json -- true", "absent/stats.json: No such file"),
    ],
)
def test_failure_to_start(sim, arguments, message):
    result = sim(*arguments.split())
    assert result.returncode == 1
    assert message in result.stderr


def test_stats_of_a_command_that_launches_nothing(sim, tmp_path):
    (tmp_path / "stats.json").write_text("from an earlier run " * 10)
    assert sim("gfx1100", "--stats", "stats.json", "--", "true").returncode == 0
    assert json.loads((tmp_path / "stats.json").read_text()) == {"kernels": []}
