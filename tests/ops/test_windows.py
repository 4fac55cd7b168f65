import functools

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
from inputs import normal, small, varied
from jax import lax

# The window, its strides and its padding, over an input of the shape (2, 9, 10, 5).
POOLS = {
    "tiles": ((1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
    "overlapping": ((1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
    "every position": ((1, 3, 2, 1), (1, 1, 1, 1), "SAME"),
    "with gaps": ((1, 2, 1, 1), (1, 3, 4, 1), "VALID"),
    "uneven padding": ((1, 3, 4, 1), (1, 2, 3, 1), [(0, 0), (2, 0), (1, 3), (0, 0)]),
    "the last dimension": ((1, 1, 2, 3), (1, 1, 2, 2), "SAME"),
    "the whole image": ((1, 9, 10, 1), (1, 1, 1, 1), "VALID"),
}


def pool(op, start, case, x):
    return lax.reduce_window(x, np.array(start, x.dtype), op, *POOLS[case])


@pytest.mark.parametrize("case", POOLS)
def test_pooling_and_its_gradients(case):
    """The input is full of ties, whose gradient goes to the first of the equal elements."""

    def program(x):
        pools = [(lax.max, -np.inf), (lax.min, np.inf), (lax.add, 0)]
        return {
            op.__name__: with_gradients(functools.partial(pool, op, start, case), x)
            for op, start in pools
        }

    check(program, small(2, 9, 10, 5))


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "int8", "uint32"])
def test_types(dtype):
    def program(x):
        return pool(lax.max, 0, "overlapping", x), pool(lax.add, 0, "tiles", x)

    check(program, small(2, 9, 10, 5, dtype=dtype))


def test_dilated_windows():
    def program(x):
        padding = [(1, 2), (0, 1)]
        dilations = [((1, 1), (2, 3)), ((2, 3), (1, 1)), ((3, 2), (2, 2))]
        return [
            lax.reduce_window(x, start, op, (3, 2), (2, 1), padding, base, window)
            for op, start in [(lax.add, 0.0), (lax.max, -np.inf)]
            for base, window in dilations
        ]

    check(program, small(8, 11))


def test_a_window_over_two_arrays():
    def program(x, y):
        def follow_the_larger(a, b):
            return tuple(jnp.where(a[0] > b[0], *pair) for pair in zip(a, b, strict=True))

        return lax.reduce_window((x, y), (-np.inf, 0), follow_the_larger, (2, 3), (2, 2), "VALID")

    check(program, normal(6, 21), varied(6, 21, dtype="int32"))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_cumulative_sums(dtype):
    def program(xp, x, arrays):
        along_each_axis = [x.cumsum(axis, dtype=dtype) for axis in range(3)]
        return along_each_axis, [y.cumsum(dtype=dtype) for y in arrays]

    lengths = [1, 2, 32, 33, 1000]
    check_numpy(program, small(3, 17, 35, dtype=dtype), [small(n, dtype=dtype) for n in lengths])


@pytest.mark.parametrize("shape", [(3, 1100), (3, 1101), (1, 40_003), (1, 9001, 4), (2, 70, 12)])
def test_long_cumulative_sums_in_both_directions(shape):
    x = small(*shape, dtype="int32")
    check(lambda x: (lax.cumsum(x, 1) + x, lax.cumsum(x, 1, reverse=True)), x)


def test_a_short_cumulative_sum_of_halves_is_rounded_at_each_step():
    x = np.array([[2048, 2048], [1, 3], [1, 3], [1, 3]], "float16")
    assert_same(run(lambda x: lax.cumsum(x, 0), x), x.cumsum(0))


def test_a_cumulative_sum_of_halves_keeps_growing():
    expected = np.arange(1, 3001).astype("float16")[:, None].repeat(2, 1)
    assert_same(run(lambda x: lax.cumsum(x, 0), np.ones((3000, 2), "float16")), expected)


def test_other_cumulative_ops():
    def program(x, signs):
        return {
            "reversed": lax.cumsum(x, 1, reverse=True),
            "max": lax.cummax(x, 1),
            "min": lax.cummin(x, 0, reverse=True),
            "product": lax.cumprod(signs, 1),
            "gradient": with_gradients(lambda x: x.cumsum(0), x),
            "associative scan": lax.associative_scan(jnp.add, x),
        }

    check(program, small(6, 41), small(6, 41, dtype="int32") | 1)


def test_long_scans_in_reverse_and_of_several_arrays():
    def later_largest(x, y):
        wins = (x[0] > y[0]) | ((x[0] == y[0]) & (x[1] > y[1]))
        return jnp.where(wins, x[0], y[0]), jnp.where(wins, x[1], y[1])

    def program(x):
        whole = (300, 1), (1, 1), [(0, 299), (0, 0)]
        positions = lax.broadcasted_iota("int32", x.shape, 0)
        return {
            "sum": lax.cumsum(x, 0, reverse=True),
            "argmax": lax.reduce_window((x, positions), (-np.inf, -1), later_largest, *whole),
        }

    check(program, small(300, 2))


def test_a_whole_window_counts_its_initial_value_for_each_element_of_padding():
    def program(x):
        return lax.reduce_window(x, 1, lambda a, b: a + b, (20,), (1,), [(19, 0)])

    assert_same(run(program, np.zeros(20, "int32")), np.arange(20, 0, -1, dtype="int32"))


def test_cumulative_logsumexp():
    check_in_float64(lambda x: lax.cumlogsumexp(x, 1), normal(3, 50), within=Roundings(8))
