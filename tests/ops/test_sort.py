import jax.numpy as jnp
import numpy as np
import pytest
from harness import assert_same, check, check_numpy, identically, run, with_gradients
from inputs import edges, normal, small, varied
from jax import lax


@pytest.mark.parametrize("length", [1, 2, 7, 64, 301])
def test_lengths(length):
    check_numpy(lambda xp, x: xp.sort(x), normal(2, length))


@pytest.mark.parametrize("shape", [(301, 3), (37, 16), (5, 40)])
def test_many_short_rows(shape):
    check_numpy(lambda xp, x: xp.sort(x), normal(*shape))


def test_rows_that_outgrow_a_block_are_merged_stably():
    # Wide keys make the blocks short: 1024 elements.
    keys = [small(1, 4500, dtype="int64", seed=seed) for seed in range(3)]
    order = np.arange(4500, dtype="int32")[None]
    result = run(lambda *operands: lax.sort(operands, num_keys=3)[3], *keys, order)
    assert_same(result, np.lexsort(keys[::-1]).astype("int32"))


@pytest.mark.parametrize(("length", "k"), [(9, 1), (700, 3), (700, 40), (130, 130)])
def test_top_k_of_many(length, k):
    check(lambda x: lax.top_k(x, k), small(3, length))


@pytest.mark.parametrize(
    ("length", "k", "dtype"), [(2048, 1, "float32"), (4099, 13, "bfloat16"), (3001, 40, "int8")]
)
def test_top_k_of_long_rows_is_sought_in_the_best_groups(length, k, dtype):
    """With ties, with the best in the last places, with all equal, and with extremes."""
    ties, rising = small(length, dtype=dtype), np.linspace(-100, 100, length).astype(dtype)
    extremes = np.random.default_rng(0).permutation(np.resize(edges(dtype), length))
    rows = [ties, rising, rising[::-1], np.zeros_like(ties), extremes]
    rows = np.stack([np.where(x == 0, np.zeros_like(x), x) for x in rows])
    rows[rows != rows] = 0
    order = np.argsort(-rows.astype("float64"), stable=True)[:, :k].astype("int32")
    expected = np.take_along_axis(rows, order, 1), order
    assert_same(list(run(lambda x: lax.top_k(x, k), rows)), list(expected))


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "int8", "uint32", "bool"])
def test_types(dtype):
    check(jnp.sort, varied(3, 13, dtype=dtype))


def test_equal_keys_keep_their_order_along_each_axis():
    def program(xp, x):
        return [xp.argsort(x, axis, stable=True).astype("int32") for axis in range(3)]

    check_numpy(program, small(5, 4, 11, dtype="int32"))


def test_nan_is_last_and_the_zeros_are_equal():
    x = np.random.default_rng(0).permutation(edges("float32"))
    assert_same(run(jnp.sort, x), np.sort(x, stable=True), identically)


def test_several_keys_and_a_payload():
    operands = small(2, 21, dtype="int8"), small(2, 21, seed=1), varied(2, 21, dtype="float16")
    check(lambda *operands: lax.sort(operands, num_keys=2), *operands)


def test_top_k_takes_the_first_of_equals():
    check(lambda x: lax.top_k(x, 5), small(3, 40))


def test_approximate_top_k_is_exact():
    def program(x):
        return lax.approx_max_k(x, 3), lax.approx_min_k(x, 2, reduction_dimension=0)

    check(program, normal(5, 21))


def test_gradient():
    check(lambda x: with_gradients(jnp.sort, x), normal(3, 9))
