"""What is built on timing kernels: autotune, profiles and `kermes bench`. No time is judged."""

import json
import re
from itertools import pairwise

import numpy as np
import pytest
from fresh_process import KERMES, run_fresh, run_jax
from stand_in import NVIDIA

HOST = {"KERMES_BACKEND": "host"}
AMD = {"cards": "gfx1100"}

PRODUCT = """
func.func @main(%a: tensor<70x40xf32>, %b: tensor<40x90xf32>) -> tensor<70x90xf32> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<70x40xf32>, tensor<40x90xf32>) -> tensor<70x90xf32>
  return %c : tensor<70x90xf32>
}"""


@pytest.fixture
def multiply(tmp_path):
    """Runs a product in a new process, checks it, and returns the log."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype("float32") for shape in [(70, 40), (40, 90)])
    paths = [tmp_path / name for name in ("product.mlir", "a.npy", "b.npy")]
    paths[0].write_text(PRODUCT)
    np.save(paths[1], a)
    np.save(paths[2], b)

    def run(**machine):
        variables = {"KERMES_CACHE_DIR": str(tmp_path / "cache"), "KERMES_LOG": "info"}
        done = run_fresh(KERMES, "run", *paths, "-o", tmp_path, **variables | machine)
        assert done.returncode == 0, done.stderr
        np.testing.assert_array_equal(np.load(tmp_path / "result_0.npy"), a @ b)
        return done.stderr

    return run


@pytest.mark.parametrize("machine", [AMD, NVIDIA], ids=["amd", "nvidia"])
def test_autotune_keeps_the_fastest_and_times_it_once(multiply, machine):
    assert "timed" not in multiply(**machine)  # Its kernel in the cache must not pass for tuned.
    times, choice = re.search(
        r"timed contraction_0: (\[.*\]) ns; chose (\d)", multiply(**machine, KERMES_AUTOTUNE="1")
    ).groups()
    times = json.loads(times)
    assert len(times) > 1
    assert 0 < 0.96 * times[int(choice)] < min(times)
    again = multiply(**machine, KERMES_AUTOTUNE="1")
    assert "(0 new)" in again
    assert "timed" not in again


def test_the_host_has_nothing_to_tune(multiply):
    assert "timed" not in multiply(**HOST, KERMES_AUTOTUNE="1")


def read_profile(folder):
    """The table's rows, and the trace's slices, which must agree."""
    (table,), (trace,) = folder.glob("*.txt"), folder.glob("*.trace.json")
    columns = ["share", "ms", "launches", "us", "program", "kernel", "result", "source"]
    lines = [re.split(r" {2,}", line.strip()) for line in table.read_text().splitlines()]
    rows = [dict(zip(columns, line, strict=False)) for line in lines if line[0].endswith("%")]
    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    assert len(slices) == sum(int(row["launches"]) for row in rows)
    assert all(event["ts"] >= 0 and event["dur"] > 0 for event in slices)
    total = sum(float(row["ms"]) for row in rows)
    assert sum(event["dur"] for event in slices) / 1e3 == pytest.approx(total, abs=0.01)
    for track in {event["tid"] for event in slices}:
        # Perfetto's conversion at its least exact. It would drop a slice that overlapped another.
        own = [(int(e["ts"] * 1e3), int(e["dur"] * 1e3)) for e in slices if e["tid"] == track]
        assert all(start + length <= later for (start, length), (later, _) in pairwise(own))
    return rows, slices


@pytest.mark.parametrize("machine", [HOST, AMD, NVIDIA], ids=["host", "amd", "nvidia"])
def test_a_profile_is_written_when_the_device_is_closed(multiply, tmp_path, machine):
    multiply(**machine, KERMES_PROFILE_DIR=str(tmp_path / "new" / "folder"))
    (row,), _ = read_profile(tmp_path / "new" / "folder")
    assert (row["share"], row["launches"]) == ("100.0%", "1")
    assert (row["kernel"], row["result"]) == ("contraction_0", "f32[70, 90]")


@pytest.mark.parametrize(
    "machine", [HOST | {"KERMES_HOST_DEVICES": "2"}, {"cards": "gfx942:2"}], ids=["host", "amd"]
)
def test_a_profile_has_each_devices_kernels_with_their_source_lines(tmp_path, machine):
    (tmp_path / "model.py").write_text(
        "def layer(x):\n    y = x @ x\n    return y.cumsum(0) @ y.T\n"
    )
    script = """
    import ctypes, os, model
    x = np.arange(64, dtype="int32").reshape(8, 8) % 5
    layer = jax.jit(model.layer)
    for device, runs in zip(jax.devices(), [3, 5]):
        for _ in range(runs):
            result = layer(jax.device_put(x, device))
            np.testing.assert_array_equal(result, model.layer(x))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(result))  # So its device is open at the exit.
    """
    run_jax(script, **machine, KERMES_PROFILE_DIR=str(tmp_path), PYTHONPATH=str(tmp_path))
    rows, slices = read_profile(tmp_path)
    assert {row["program"] for row in rows} == {"jit_layer"}
    first_line = [row for row in rows if row["source"].endswith("model.py:2")]
    assert [row["launches"] for row in first_line] == ["3", "5"]
    assert sum(float(row["share"][:-1]) for row in rows) == pytest.approx(200, abs=1)
    assert {event["tid"] for event in slices} == {1, 2}


@pytest.mark.parametrize(
    "machine", [HOST | {"KERMES_HOST_DEVICES": "4"}, {"cards": "gfx1100:4"}], ids=["host", "amd"]
)
def test_a_profile_of_collectives_has_a_named_track_for_each_device(tmp_path, machine):
    script = """
    mesh = jax.make_mesh((4,), "d", (jax.sharding.AxisType.Auto,))
    @jax.jit
    def centre(x):
        return jax.lax.fori_loop(0, 100, lambda _, y: (y * 3 - y.sum(0)) % 7, x)
    x = expected = np.arange(64, dtype="int32").reshape(8, 8)
    for _ in range(100):
        expected = (expected * 3 - expected.sum(0)) % 7
    result = centre(jax.device_put(x, jax.NamedSharding(mesh, jax.P("d"))))
    np.testing.assert_array_equal(result, expected)
    """
    run_jax(script, **machine, KERMES_PROFILE_DIR=str(tmp_path))
    _, slices = read_profile(tmp_path)
    events = json.loads(next(tmp_path.glob("*.json")).read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert [name.split(",")[0] for name in tracks.values()] == [f"Device {i}" for i in range(4)]
    first, *others = ([e["name"] for e in slices if e["tid"] == track] for track in tracks)
    assert first.count("jit_centre/all-reduce") == 100
    assert others == [first] * 3


def test_a_folder_that_cannot_be_made_is_an_error():
    done = run_fresh(KERMES, "bench", **HOST, KERMES_PROFILE_DIR="/dev/null/profile")
    assert done.returncode == 1
    assert "profile_dir: cannot make /dev/null/profile" in done.stderr


TESTS = ["bandwidth", *(f"matmul {t}" for t in ["f32", "f16", "bf16", "i8"]), "attention f16"]
TESTS += ["launch", "call"]


def test_bench_on_a_card_gives_shares_of_its_peak():
    done = run_fresh(KERMES, "bench", "--json", **AMD)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["device"]["kind"].startswith("gfx1100")
    assert (report["device"]["compute_units"], report["device"]["clock_mhz"]) == (96, 2500)
    assert report["problems"] == []
    results = {result["name"]: result for result in report["results"]}
    assert list(results) == TESTS
    assert all(result["check"] == "passed" and result["value"] > 0 for result in results.values())
    # AMD's figures for the Radeon RX 7900 XTX. The simulated driver has none for the memory.
    peaks = [None, 61_440, 122_880, 122_880, 122_880, 122_880, None, None]
    assert [result["peak"] for result in results.values()] == peaks
    product = results["matmul f16"]
    size = int(product["size"].split()[0])
    assert product["value"] == pytest.approx(2 * size**3 / product["seconds"] / 1e9)
    assert product["share_of_peak"] == pytest.approx(product["value"] / 122_880)
    links = int(results["launch"]["size"].split()[-1])
    assert (
        links <= round(1e6 * results["launch"]["seconds"] / results["launch"]["value"]) < links + 3
    )


def test_bench_on_the_host_prints_a_table_and_fits_the_memory():
    done = run_fresh(KERMES, "bench", **HOST, KERMES_MEMORY_FRACTION="0.001")
    assert done.returncode == 0, done.stdout + done.stderr
    title, _, heading, *rows, _, last = done.stdout.splitlines()
    assert re.fullmatch(r"Kermes \S+ on host .*threads\)", title)
    assert heading.split() == ["Test", "Size", "Measured", "Peak", "Share"]
    for name, row in zip(TESTS, rows, strict=True):
        assert re.fullmatch(rf"{name} .* [\d.]+ (us|G(B|FLOP|OP)/s +unknown)", row)
    assert last == "Every result was checked, and is right."


def test_bench_gives_no_figures_for_a_card_that_fails():
    done = run_fresh(KERMES, "bench", "--json", cards="gfx1100 fault=instruction")
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert {(result["check"], result["value"]) for result in report["results"]} == {
        ("failed", None)
    }
    assert "ILLEGAL_INSTRUCTION" in report["problems"][0]
