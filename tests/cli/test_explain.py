"""`kermes explain`, beside what can be worked out by hand, JAX's analyses, and the simulator."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from jax import lax
from jax.experimental import topologies
from sim_stats import Stats


def shaped(*dims, dtype="float32"):
    return jax.ShapeDtypeStruct(dims, dtype)


@pytest.fixture
def explain(tmp_path):
    def run(function, *shapes, target="gfx942", as_json=True, **options):
        lowered = jax.jit(function, **options).trace(*shapes).lower(lowering_platforms=("kermes",))
        (tmp_path / "program.mlir").write_text(lowered.as_text(debug_info=True))
        command = ["explain", tmp_path / "program.mlir", "--target", target, *["--json"] * as_json]
        done = run_fresh(KERMES, *command)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if as_json else done.stdout

    return run


def layer(x, w):
    return jnp.tanh(x @ w)


@pytest.mark.parametrize(
    ("target", "peak"), [("gfx942", 1307e12), ("gfx1100", 123e12), ("sm_90", 1070e12)]
)
def test_a_large_product_is_bound_by_arithmetic(explain, target, peak):
    n = 8192
    report = explain(jnp.matmul, *[shaped(n, n, dtype="bfloat16")] * 2, target=target)
    assert (report["launches"], report["bytes"]) == (1, 3 * 2 * n**2)
    assert report["flops"] == pytest.approx(2 * n**3, rel=1e-3)
    assert report["peak_memory_bytes"] == report["bytes"]
    assert 1 < report["estimated_seconds"] / (2 * n**3 / peak) < 4
    [kernel] = report["kernels"]
    assert kernel["limit"] == "arithmetic"
    assert 0 < kernel["occupancy"] <= 1
    assert (kernel["spilled_bytes"] is None) == (kernel["registers"] is None) == (target == "sm_90")


def test_a_large_sum_is_bound_by_memory(explain):
    report = explain(jnp.add, shaped(2**27), shaped(2**27), target="gfx1100")
    assert (report["flops"], report["bytes"]) == (2**27, 3 * 2**29)
    assert 1 < report["estimated_seconds"] / (report["bytes"] / 960e9) < 1.5
    assert report["kernels"][0]["limit"] == "memory"


def test_slices_and_updates_count_what_they_touch(explain):
    table, row, index = shaped(10_000, 256), shaped(1, 256), shaped(dtype="int32")
    read = explain(lambda x, i: lax.dynamic_slice(x, (i, 0), (3, 256)), table, index)
    assert read["bytes"] == pytest.approx(2 * 3 * 1024, abs=32)
    written = explain(
        lambda x, row, i: lax.dynamic_update_slice(x, row, (i, 0)),
        table,
        row,
        index,
        donate_argnums=0,
    )
    assert written["bytes"] == pytest.approx(2 * 1024, abs=32)
    assert written["result_bytes"] == 0


def test_loops(explain):
    x = shaped(512, 512)
    once, counted = (
        explain(layer, x, x),
        explain(lambda x, w: lax.fori_loop(0, 30, lambda _, x: layer(x, w), x), x, x),
    )
    assert counted["flops"] == pytest.approx(30 * once["flops"], rel=1e-3)
    assert not counted["depends_on_data"]
    open_ended = explain(
        lambda x, w: lax.while_loop(lambda x: x[0, 0] < 1, lambda x: layer(x, w), x), x, x
    )
    assert open_ended["depends_on_data"]


def test_a_long_loop_within_one_kernel_counts_every_trip(explain):
    def report(trips):
        return explain(lambda x: lax.fori_loop(0, trips, lambda _, x: jnp.sin(x), x), shaped(1024))

    short, long = report(1000), report(10**7)
    assert long["flops"] == pytest.approx(10**4 * short["flops"], rel=0.01)
    assert 1 / 2 < long["estimated_seconds"] / (10**4 * short["estimated_seconds"]) < 10


def test_offloaded_arrays_move_at_the_speed_of_the_bus(explain):
    def there_and_back(x):
        there = jax.device_put(x + 1, jax.memory.Space.Host)
        return jax.device_put(there, jax.memory.Space.Device) * 2

    seconds = explain(there_and_back, shaped(2**28))["estimated_seconds"]
    assert 2**31 / 32e9 < seconds < 2**31 / 16e9


def test_an_endless_loop_is_said_to_be_cut_short(explain):
    def nest(depth, x):
        return lax.fori_loop(0, 2**30, lambda _, x: nest(depth - 1, x), x) if depth else layer(x, x)

    text = explain(lambda x: nest(3, x), shaped(512, 512), as_json=False)
    assert "only their first 2^40 trips" in text
    assert f" {2**40} " in text


def test_a_loop_that_fits_the_cache_is_estimated_to_be_faster(explain):
    def smooth(_, x):
        return x + jnp.roll(x, 4)

    def seconds_a_byte(size):
        report = explain(lambda x: lax.fori_loop(0, 100, smooth, x), shaped(size), target="gfx1030")
        return report["estimated_seconds"] / report["bytes"]

    assert 2 < seconds_a_byte(2**26) / seconds_a_byte(2**22) < 4


def test_a_convolution_takes_in_its_padding(explain):
    layout = "NHWC", "HWIO", "NHWC"
    report = explain(
        lambda x, w: lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=layout),
        shaped(64, 56, 56, 64, dtype="bfloat16"),
        shaped(3, 3, 64, 64, dtype="bfloat16"),
    )
    assert (report["launches"], report["temporary_bytes"]) == (1, 0)


def test_large_solves_take_few_launches_and_fill_the_card(explain):
    def solve(t, b):
        return lax.linalg.triangular_solve(t, b, left_side=True, lower=True)

    assert explain(solve, shaped(4096, 4096), shaped(4096, 1))["launches"] <= 20
    wide = explain(solve, shaped(4096, 4096), shaped(4096, 4096))
    assert wide["launches"] <= 60
    assert wide["kernels"][0]["workgroups"] >= wide["compute_units"]


def two_layers(x, w):
    hidden = layer(x, w)
    return (hidden @ w.T).sum(1)


def test_the_peak_names_its_arrays_and_whether_they_fit(explain):
    shapes = shaped(2**20, 256), shaped(256, 8192)
    report = explain(two_layers, *shapes)
    largest = report["live_at_peak"][0]
    assert (largest["type"], largest["bytes"]) == ("f32[1048576, 8192]", 2**35)
    assert "test_explain.py:" in largest["source"]
    assert sum(array["bytes"] for array in report["live_at_peak"]) <= report["temporary_bytes"]
    assert "which fits the 192 GiB" in explain(two_layers, *shapes, as_json=False)
    text = explain(two_layers, *shapes, target="gfx1100", as_json=False)
    assert "DOES NOT FIT the 24.0 GiB" in text
    assert "as an estimate" in text


def test_the_host_has_counts_and_no_time(explain):
    report = explain(layer, shaped(64, 32), shaped(32, 16), target="host")
    assert report["flops"] == 2 * 64 * 32 * 16 + 64 * 16
    assert report["estimated_seconds"] is None


def test_jax_gives_the_same_figures(explain):
    shapes = shaped(300, 200), shaped(200, 700)
    place = jax.sharding.SingleDeviceSharding(
        topologies.get_topology_desc("gfx942", "kermes").devices[0]
    )
    placed = [shape.update(sharding=place) for shape in shapes]
    costs, report = (
        jax.jit(two_layers).lower(*placed).compile().cost_analysis(),
        explain(two_layers, *shapes),
    )
    costs["bytes"] = costs.pop("bytes accessed")
    assert costs == pytest.approx({name: report[name] for name in costs})
    assert len(costs) == 5


def recurrent_gradient(x, w):
    return jax.grad(lambda w: lax.scan(lambda h, x: (layer(h, w) + x, None), x[0], x)[0].sum())(w)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (recurrent_gradient, [(5, 64, 160), (160, 160)]),
        (lambda x: jnp.linalg.cholesky(x @ x.T), [(150, 150)]),
        (lambda x: jnp.sort(jax.nn.softmax(x), 0).cumsum(), [(300, 40)]),
    ],
)
def test_the_simulator_sees_as_many_launches(explain, tmp_path, function, shapes):
    report = explain(function, *(shaped(*dims) for dims in shapes), target="gfx1100")
    inputs = [tmp_path / f"{i}.npy" for i in range(len(shapes))]
    for path, dims in zip(inputs, shapes, strict=True):
        np.save(path, np.random.default_rng(0).random(dims, "float32"))
    simulate = ["sim", "gfx1100", "--stats", tmp_path / "stats.json", "--"]
    run = [KERMES, "run", tmp_path / "program.mlir", *inputs, "-o", tmp_path / "results"]
    assert run_fresh(KERMES, *simulate, *run, KERMES_BACKEND="amd").returncode == 0
    assert not report["depends_on_data"]
    assert report["launches"] == Stats(tmp_path / "stats.json").total()["launches"]


def test_an_unknown_card_is_refused(tmp_path):
    (tmp_path / "empty.mlir").write_text("func.func @main() { return }")
    done = run_fresh(KERMES, "explain", tmp_path / "empty.mlir", "--target", "gfx9")
    assert (done.returncode, "cannot compile for gfx9" in done.stderr) == (1, True)


def test_masked_attention_is_estimated_in_full(explain):
    def seconds(is_causal):
        def loss(*qkv):
            return jax.nn.dot_product_attention(*qkv, is_causal=is_causal).sum()

        x = shaped(1, 8192, 16, 64, dtype="bfloat16")
        return explain(jax.grad(loss, (0, 1, 2)), x, x, x)["estimated_seconds"]

    assert 1 <= seconds(True) / seconds(False) <= 1.5
