"""How well the GPU kernels use memory, by the simulated card's counts."""

import json
import sys
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from sim_stats import Stats

LINE_BYTES = 128

# Each has the shapes of its arguments, and the least share of the bytes in the cache lines that an
# instruction touches that it must ask for.
PROGRAMS = {
    "add": (jnp.add, [(256, 512), (512,)], 1),
    "transpose": (jnp.transpose, [(256, 512)], 1),
    "softmax": (jax.nn.softmax, [(256, 512)], 1),
    "column sums": (lambda x: x.sum(0), [(1024, 256)], 1),
    "pooling": (lambda x: x.reshape(8, 8, 2, 8, 2, 32).max((2, 4)), [(8, 16, 16, 32)], 1),
    "a @ b": (jnp.matmul, [(256, 128), (128, 256)], 1),
    "a.T @ b.T": (lambda a, b: a.T @ b.T, [(128, 256), (256, 128)], 1),
    # Without matrix cores a third of its bytes are panels that are half a line deep.
    "large a @ b.T": (lambda a, b: a @ b.T, [(3200, 32), (3200, 32)], 0.75),
}

# No row of either operand or of the result is a whole number of vectors.
UNALIGNED = {"odd sizes": (lambda a, b: a @ b.T, [(201, 127), (301, 127)])}


def norm_then_softmax(x):
    scale = jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return jax.nn.softmax((x - x.mean(-1, keepdims=True)) * scale)


def optimiser_step(*arrays):
    weights, gradients = arrays[::2], arrays[1::2]
    return [w - 0.1 * g / jnp.sqrt(g * g + 1) for w, g in zip(weights, gradients, strict=True)]


# Each is one launch, which moves its inputs and its outputs once.
ONE_PASS = {
    "chain": (lambda x, y: jax.nn.gelu(x) * jnp.sin(y) + x, [(3001,), (3001,)]),
    "ragged transpose": (lambda x: x.transpose(2, 0, 1) * 2, [(5, 33, 70)]),
    "transpose and add": (lambda x, y: x.T + y, [(100, 260), (260, 100)]),
    "norm, few rows": (norm_then_softmax, [(9, 300)]),
    "norm, odd rows": (norm_then_softmax, [(33, 1025)]),
    "norm, long rows": (norm_then_softmax, [(3, 20_000)]),
    "scan of rows": (lambda x: x.cumsum(1), [(30, 1100)]),
    "scan of columns": (lambda x: x.cumsum(0), [(30, 1100)]),
    "optimiser step": (
        optimiser_step,
        [s for s in [(7,), (640, 90), (300,), (3, 3, 8)] for _ in "wg"],
    ),
}


def leapfrog(a, b):
    def step(state):
        i, before, now = state
        return i + 1, now, 2 * now - before

    return jax.lax.while_loop(lambda state: state[0] < 41 * a[0], step, (0, a, b))


LOOPS = {"leapfrog": (leapfrog, [(5000,), (5000,)])}


def measure(stats):
    """Runs under the simulator, and gives each program's counts."""
    counts = {}
    for name, (function, shapes, *_) in (PROGRAMS | UNALIGNED | ONE_PASS | LOOPS).items():
        jax.block_until_ready(jax.jit(function)(*(np.ones(shape, "float32") for shape in shapes)))
        counts[name] = stats.total()
    return counts


@pytest.fixture(scope="module", params=["gfx1100", "gfx942"])
def measured(request, tmp_path_factory):
    card, stats = request.param, tmp_path_factory.mktemp("traffic") / "stats.json"
    command = [KERMES, "sim", card, "--stats", stats, "--", sys.executable, __file__, stats]
    done = run_fresh(*command, JAX_PLATFORMS="kermes", KERMES_BACKEND="amd")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", ONE_PASS)
def test_memory_is_passed_over_once(measured, name):
    function, shapes = ONE_PASS[name]
    inputs = [jax.ShapeDtypeStruct(shape, "float32") for shape in shapes]
    least = sum(4 * x.size for x in jax.tree.leaves([inputs, jax.eval_shape(function, *inputs)]))
    counts = Counter(measured[name])
    assert least <= counts["bytes_read"] + counts["bytes_written"] <= 1.05 * least
    assert (counts["launches"], counts["scratch_bytes"]) == (1, 0)


def test_arrays_that_change_places_in_a_loop_with_no_count_are_not_copied(measured):
    assert 41 <= measured["leapfrog"]["bytes_written"] / (4 * 5000) <= 41 + 7


def test_accesses_are_coalesced_and_free_of_conflicts(measured):
    for name, (_, _, least_share) in PROGRAMS.items():
        counts = Counter(measured[name])
        asked_for = counts["bytes_read"] + counts["bytes_written"]
        assert asked_for >= least_share * LINE_BYTES * counts["cache_lines"] > 0, name
        assert (counts["lds_bank_conflicts"], counts["scratch_bytes"]) == (0, 0), name


def test_unaligned_rows_straddle_lines_and_are_stored_an_element_at_a_time(measured):
    """The known slow case, which costs no more than those two things explain."""
    counts = Counter(measured["odd sizes"])
    # Each row of a panel is a line's worth of bytes, which lies in two lines.
    read = 2 * counts["bytes_read"]
    # A lane has up to four neighbouring results, so a store fills a quarter of such a run.
    written = 2 * 4 * counts["bytes_written"]
    assert counts["bytes_written"] == 201 * 301 * 4
    assert 0 < LINE_BYTES * counts["cache_lines"] <= read + written
    assert (counts["lds_bank_conflicts"], counts["scratch_bytes"]) == (0, 0)


if __name__ == "__main__":
    print(json.dumps(measure(Stats(sys.argv[1]))))
