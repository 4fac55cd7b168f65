"""Products and convolutions on simulated cards: their results, and the kernels that make them."""

import json
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from jax import lax
from sim_stats import Stats

COMPUTE_UNITS = {"gfx1100": 96, "gfx942": 304, "gfx1201": 64}
NATIVE_FLOAT8 = {"gfx942": "float8_e4m3fnuz", "gfx1201": "float8_e4m3fn"}
SUMS = {"bfloat16": "float32", "float16": "float32", "int8": "int32"}
DENSE_LAYERS = [(64, 256, 128), (200, 1000, 300), (128, 1536, 512)]


def small(dtype, *shape):
    """Whole numbers so small that sums of their products are exact, in whatever order."""
    return np.random.default_rng(shape).integers(-3, 4, shape, "int8").astype(dtype)


def convolve(x, w, groups=1, sums=None):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, w, (1, 1), "SAME", None, None, layout, groups, preferred_element_type=sums
    )


def windows(x):
    """As [image, y, x, channel, 3, 3]."""
    padded = np.pad(x.astype("float32"), [(0, 0), (1, 1), (1, 1), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))


def product(a, b):
    return a.astype("float32") @ b.astype("float32")


def cases(card):
    """Each has a name, a function, its arguments, and NumPy's result."""
    for m, k, n in DENSE_LAYERS:
        x, w, b = (small("bfloat16", *shape) for shape in [(m, k), (k, n), (n,)])
        expected = np.maximum(product(x, w).astype("bfloat16") + b, 0)
        yield f"dense {m}", lambda x, w, b: jax.nn.relu(x @ w + b), (x, w, b), expected

    # Just enough for a ragged tile of 128 x 128 on each compute unit.
    rows = 128 * COMPUTE_UNITS[card] // 4 - 13
    for dtype, sums in SUMS.items():
        a, b = small(dtype, rows, 261), small(dtype, 261, 501)
        multiply = partial(jnp.matmul, preferred_element_type=sums)
        yield f"product {dtype}", multiply, (a, b), product(a, b)
        x, w = small(dtype, 1, rows // 61, 61, 32), small(dtype, 3, 3, 32, 496)
        expected = np.tensordot(windows(x), w.astype("float32"), [(4, 5, 3), (0, 1, 2)])
        yield f"convolution {dtype}", partial(convolve, sums=sums), (x, w), expected

    for dtype in "float8_e4m3fnuz", "float8_e4m3fn":
        x, w = small(dtype, 2, 9, 9, 32), small(dtype, 1, 1, 32, 48)
        multiply = partial(convolve, sums="float32")
        yield dtype, multiply, (x, w), product(x, w[0, 0])

    a, b = small("int8", 40, 96), small("int8", 96, 56)
    yield "widened", lambda a, b: a.astype("int32") @ b.astype("int32"), (a, b), product(a, b)

    a, b = small("float32", 1024, 32), small("float32", 32, 1024)
    expected = product(a, b).astype("bfloat16")
    yield "narrowed", lambda a, b: a.astype("bfloat16") @ b.astype("bfloat16"), (a, b), expected

    a, b = small("float16", 8, 32771), small("float16", 32771, 64)
    yield "skinny", jnp.matmul, (a, b), product(a, b).astype("float16")

    a, b = small("bfloat16", 512, 2048), small("bfloat16", 2048)
    yield "vector", jnp.matmul, (a, b), product(a, b).astype("bfloat16")

    x, w = small("float32", 8, 28, 28, 128), small("float32", 3, 3, 1, 128)
    expected = np.einsum("nyxcij,ijc->nyxc", windows(x), w[:, :, 0])
    yield "depthwise", partial(convolve, groups=128), (x, w), expected


def measure(card, stats):
    """Runs under the simulator, and gives each case's errors and the counts of its kernels."""
    measured = {}
    for name, function, arguments, expected in cases(card):
        result = np.asarray(jax.jit(function)(*arguments))
        errors = int(np.count_nonzero(result != expected))
        measured[name] = {"errors": errors, "kernels": stats.kernels()}
    return measured


@pytest.fixture(scope="module", params=COMPUTE_UNITS)
def card(request):
    return request.param


@pytest.fixture(scope="module")
def measured(card, tmp_path_factory):
    stats = tmp_path_factory.mktemp("matrix") / "stats.json"
    sim = [KERMES, "sim", card, "--stats", stats, "--"]
    options = {"JAX_PLATFORMS": "kermes", "KERMES_BACKEND": "amd", "KERMES_ALLOCATOR": "platform"}
    done = run_fresh(*sim, sys.executable, __file__, card, stats, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def on_matrix_cores(case):
    [kernel] = [kernel for kernel in case["kernels"] if kernel["matrix_instructions"] > 0]
    return kernel


def test_results_match_numpy(measured):
    assert {name: case["errors"] for name, case in measured.items()} == dict.fromkeys(measured, 0)


def test_nothing_spills_or_meets_in_a_bank(measured):
    for name, case in measured.items():
        for kernel in case["kernels"]:
            assert (kernel["scratch_bytes"], kernel["lds_bank_conflicts"]) == (0, 0), name


def test_a_dense_layer_is_one_launch_on_matrix_cores(measured):
    for m, _, _ in DENSE_LAYERS:
        [kernel] = measured[f"dense {m}"]["kernels"]
        assert kernel["launches"] == 1
        assert kernel["matrix_instructions"] > 0


@pytest.mark.parametrize("work", ["product", "convolution"])
@pytest.mark.parametrize("dtype", SUMS)
def test_ragged_sizes_get_large_tiles(card, measured, work, dtype):
    kernel = on_matrix_cores(measured[f"{work} {dtype}"])
    depth = 32 if (card, dtype) == ("gfx942", "int8") else 16
    multiplied = kernel["matrix_instructions"] * 16 * 16 * depth
    # A tile of 128 x 128 reads two elements for every 128 that it multiplies.
    assert kernel["bytes_read"] / np.dtype(dtype).itemsize <= 1.01 * multiplied * 2 / 128


def test_eight_bit_floats_are_widened_only_for_cards_without_them(card, measured):
    natives, widened = [], []
    for dtype in "float8_e4m3fnuz", "float8_e4m3fn":
        [kernel] = measured[dtype]["kernels"]
        assert kernel["matrix_instructions"] > 0
        (natives if dtype == NATIVE_FLOAT8.get(card) else widened).append(kernel["instructions"])
    assert all(native < min(widened) for native in natives)


def test_operands_reach_matrix_cores_in_their_narrowest_type(measured):
    assert on_matrix_cores(measured["widened"])
    narrowed = measured["narrowed"]
    written = sum(kernel["bytes_written"] for kernel in narrowed["kernels"])
    assert written - on_matrix_cores(narrowed)["bytes_written"] == 2 * 1024 * 32 * 2


def test_a_skinny_product_is_split_along_its_depth(measured):
    assert on_matrix_cores(measured["skinny"])["bytes_written"] >= 8 * (8 * 64 * 4)


def test_a_matrix_times_a_vector_is_one_pass_over_whole_lines(measured):
    [kernel] = measured["vector"]["kernels"]
    # Each row asks for itself and for the vector, and each wave for the arguments' addresses.
    assert kernel["bytes_read"] <= 1.02 * 2 * (512 * 2048 * 2)
    assert kernel["cache_lines"] <= kernel["bytes_read"] / 128 + 512


def test_depthwise_windows_share_their_loads(measured):
    # Nine elements and nine weights for each result, if nothing were shared.
    read = max(kernel["bytes_read"] for kernel in measured["depthwise"]["kernels"])
    assert read <= 6 * (8 * 28 * 28 * 128 * 4)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Stats(sys.argv[2]))))
