"""Sizes that take several threads, tiles and passes. Too slow for a simulated card."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import (
    Roundings,
    assert_same,
    check,
    check_in_float64,
    check_numpy,
    run,
    with_gradients,
)
from inputs import between, normal, small, varied
from jax import lax

pytestmark = pytest.mark.large


def test_loops_and_movement():
    def program(xp, x, y):
        return {
            "element-wise": x * 2 + y,
            "flat": x.ravel()[1:] - y.ravel()[:-1],
            "transpose": x.T + 1,
            "narrow transpose": x.astype("int8").T,
            "concatenate": xp.concatenate([x, y[::-1]], 1),
            "pad": xp.pad(x, 3),
        }

    check_numpy(program, small(1031, 1543), small(1031, 1543, seed=1))


@pytest.mark.parametrize(
    "shape", [(1031, 1543), (3, 500_009), (500_009, 3), (67, 129, 131)], ids=str
)
def test_reductions(shape):
    def program(xp, x, y):
        axes = [None, *range(x.ndim)]
        return {str(axis): (x.sum(axis), y.argmax(axis).astype("int32")) for axis in axes}

    check_numpy(program, small(*shape), normal(*shape))


@pytest.mark.parametrize("size", [2**23, 8_388_617], ids=["round", "prime"])
def test_a_sum_of_millions_does_not_drift(size):
    """Added up in series, float32 would drift by whole per cents."""
    x = np.full(size, 0.1, "float32")
    # An addition errs by half a rounding of the sum so far, so a block of 256 equal terms errs by
    # 256 / 4 at most. The 2**15 blocks must add no more than a tree would, and the reference one.
    assert_same(run(jnp.sum, x), x[0] * np.float32(x.size), Roundings(256 // 4 + 8 + 1))


@pytest.mark.parametrize(
    "mnk",
    [
        (512, 512, 512),
        (517, 1031, 773),
        (1, 3001, 1025),
        (3001, 1, 1025),
        (7, 9, 100_003),
        (5003, 10, 33),
        (8, 2304, 768),
    ],
    ids=str,
)
def test_matrix_products(mnk):
    def program(xp, a, b, a_transposed, b_transposed):
        return xp.maximum(a @ b, 0), a_transposed.T @ b, a @ b_transposed.T + 1

    m, n, k = mnk
    check_numpy(program, small(m, k), small(k, n), small(k, m, seed=1), small(n, k, seed=1))


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "float16", "int32"])
def test_batched_products(dtype):
    a, b = small(5, 131, 1100), small(5, 1100, 150)
    assert_same(run(jnp.matmul, a.astype(dtype), b.astype(dtype)), (a @ b).astype(dtype))


@pytest.mark.parametrize(("channels", "stride"), [(3, 1), (70, 1), (64, 2)])
def test_convolution_and_its_gradients(channels, stride):
    convolve = functools.partial(
        lax.conv_general_dilated,
        window_strides=(stride, stride),
        padding="SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    program = functools.partial(with_gradients, convolve)
    check(program, small(6, 33, 31, channels), small(3, 3, channels, 80))


@pytest.mark.parametrize(("side", "filters", "stride"), [(27, 19, 1), (32, 3, 1), (55, 37, 2)])
def test_convolution_with_channels_first(side, filters, stride):
    convolve = functools.partial(lax.conv, window_strides=(stride, stride), padding="SAME")
    program = functools.partial(with_gradients, convolve)
    check(program, small(3, 61, 13, side), small(filters, 61, 3, 3))


def test_scatter_into_more_than_the_cache_holds():
    size, count = 1_000_003, 70_001
    i, x = between(0, size - 1, count), normal(count)
    expected = np.zeros(size, "float32")
    np.add.at(expected, i, x)
    assert_same(run(lambda i, x: jnp.zeros(size).at[i].add(x), i, x), expected)


def test_a_long_segment_sum_repeats():
    i, x = between(0, 99, 300_007), normal(300_007)
    program = functools.partial(jax.ops.segment_sum, num_segments=100)
    first = np.asarray(run(program, x, i))
    assert_same(run(program, x, i), np.bincount(i, x).astype("float32"), Roundings(32))
    for _ in range(10):
        assert_same(run(program, x, i), first)


def test_pooling_and_its_gradient():
    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

    check(functools.partial(with_gradients, pool), small(8, 65, 63, 40))


def test_softmax():
    def program(arrays):
        return [jax.nn.softmax(x) for x in arrays]

    check_in_float64(program, [normal(2050, 515), normal(3, 50257)], within=Roundings(16))


def test_embedding_and_its_gradient():
    def program(table, tokens):
        return with_gradients(lambda table: table[tokens], table)

    check(program, small(1000, 130), between(0, 999, 40, 257))


def test_cumulative_sum_and_sort():
    def program(xp, x, y):
        return x.cumsum(), y.cumsum(0), xp.sort(x[:50_001]), xp.sort(y)

    check_numpy(program, varied(300_007, dtype="int64"), small(301, 517))


def test_more_elements_than_an_int32_counts():
    size = 2**31 + 5

    def program(last):
        x = (
            lax.optimization_barrier(jnp.ones(size, "int8"))
            .at[size - 1]
            .set(last[0].astype("int8"))
        )
        return x.sum(dtype="int64"), x[::-1][:2], x.argmax()

    expected = np.int64(size + 6), np.int8([7, 1]), np.int64(size - 1)
    assert_same(run(program, np.int64([7])), expected)
