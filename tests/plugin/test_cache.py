"""The cache on disk, and the machine code in serialised executables."""

import os
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from jax.experimental import serialize_executable
from kermes import _plugin

PROGRAM = """
func.func @main() -> tensor<f32> {
  %x = stablehlo.iota dim = 0 : tensor<LENGTHxf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<LENGTHxf32>, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}"""


class Runner:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.entries = self.cache / f"kernels-{os.geteuid()}"

    def __call__(self, length=100, prefix=(), cards=None, **variables):
        """Returns how many kernels were generated for a sum, whose value it checks."""
        work = self.folder / os.urandom(8).hex()
        work.mkdir()
        (work / "sum.mlir").write_text(PROGRAM.replace("LENGTH", str(length)))
        variables = {"KERMES_CACHE_DIR": str(self.cache), "KERMES_LOG": "info"} | variables
        command = [*prefix, KERMES, "run", work / "sum.mlir", "-o", work]
        result = run_fresh(*command, cards=cards, **variables)
        assert result.returncode == 0, result.stderr
        assert np.load(next(work.glob("*.npy"))) == length * (length - 1) // 2
        self.log = result.stderr
        return int(re.search(r"\((\d+) new\)", result.stderr)[1])

    def kernels(self):
        return [path for path in self.entries.iterdir() if path.name != "tally"]


@pytest.fixture
def run(tmp_path):
    return Runner(tmp_path)


def test_a_second_process_generates_nothing(run):
    assert [run(), run(), run(length=101)] == [1, 0, 1]


def test_each_target_has_its_own_entries(run):
    assert [run(cards=card) for card in ["gfx1100", "gfx942", None, "gfx1100"]] == [1, 1, 1, 0]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores to take one away")
def test_the_number_of_cores_is_in_the_key(run):
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    assert [run(), run(prefix=one_core)] == [1, 1]


def test_the_default_is_in_the_users_cache_and_private(run, tmp_path):
    run(KERMES_CACHE_DIR="", XDG_CACHE_HOME=str(tmp_path))
    entries = tmp_path / "kermes" / run.entries.name
    assert [path.stat().st_mode & 0o77 for path in [entries, *entries.iterdir()]] == [0, 0, 0]


def test_a_folder_that_others_can_write_is_not_trusted(run):
    run()
    run.entries.chmod(0o777)
    assert run() == 1
    assert "other users can change it" in run.log


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:],
    ],
    ids=["empty", "short", "long", "one bit"],
)
def test_a_damaged_entry_is_replaced(run, damage):
    run()
    [entry] = run.kernels()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == [1, 0]


def test_an_entry_under_the_wrong_name_is_not_used(run):
    run()
    [first] = run.kernels()
    run(length=50)
    [second] = set(run.kernels()) - {first}
    first.replace(second)
    assert run(length=50) == 1


def test_a_folder_that_cannot_be_written_costs_a_warning(run):
    assert run(KERMES_CACHE_DIR="/proc/kermes") == 1
    assert "the cache in /proc/kermes" in run.log


def test_a_full_disk_leaves_no_partial_entry(run):
    # A limit on a file's size makes writes fall short as a full disk does.
    # Python 3.11 would keep the bytecode that it had cut short, and fail on it ever after.
    assert run(prefix=["prlimit", "--fsize=512"], PYTHONDONTWRITEBYTECODE="1") == 1
    assert "No space left on device" in run.log
    assert run.kernels() == []


def test_the_size_is_bounded_and_what_is_used_stays(run):
    for length in range(10, 18):
        run(length, KERMES_CACHE_SIZE="16K")
        assert run(10, KERMES_CACHE_SIZE="16K") == 0
        assert sum(-(-path.stat().st_size // 4096) for path in run.kernels()) <= 4
    assert run(11, KERMES_CACHE_SIZE="16K") == 1


def test_processes_share_it_at_once(run):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, [20, 21] * 3))
    assert len(run.kernels()) == 2
    assert [run(20), run(21)] == [0, 0]


LOAD = """import pickle, sys, numpy as np
from jax.experimental import serialize_executable
stored = pickle.load(open(sys.argv[1], "rb"))
print(serialize_executable.deserialize_and_load(*stored)(np.float32(6)))"""


@pytest.fixture
def stored(tmp_path):
    compiled = jax.jit(lambda x: x * 7).lower(np.float32(0)).compile()
    path = tmp_path / "executable"
    path.write_bytes(pickle.dumps(serialize_executable.serialize(compiled)))
    return path


def load(stored, **settings):
    return run_fresh(sys.executable, "-c", LOAD, stored, JAX_PLATFORMS="kermes", **settings)


def test_loading_an_executable_generates_nothing(stored):
    result = load(stored, KERMES_LOG="info", KERMES_BACKEND="host")
    assert result.stdout == "42.0\n"
    assert "1 kernels (0 new)" in result.stderr


def test_an_executable_of_another_build_is_compiled_again(stored, tmp_path):
    build = jax.devices()[0].client.platform_version.split()[-1]
    library = _plugin.LIBRARY.read_bytes()
    other = tmp_path / "libkermes.so"
    other.write_bytes(library.replace(bytes.fromhex(build), bytes.fromhex(build)[::-1]))
    script = f"from kermes import _plugin; _plugin.LIBRARY = '{other}'\n{LOAD}"
    settings = {"JAX_PLATFORMS": "kermes", "KERMES_BACKEND": "host", "KERMES_LOG": "info"}
    result = run_fresh(sys.executable, "-c", script, stored, **settings)
    assert result.stdout == "42.0\n", result.stderr
    assert "1 kernels (1 new)" in result.stderr


def test_an_executable_for_another_target_is_refused_by_name(stored):
    assert re.search("it is for host .* device is gfx1100", load(stored, cards="gfx1100").stderr)
