import itertools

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
from inputs import FLOATS, INTEGERS, between, normal, small, varied
from jax import lax


def axis_sets(rank):
    return [axes for n in range(rank + 1) for axes in itertools.combinations(range(rank), n)]


@pytest.mark.parametrize("shape", [(3, 5, 4, 19), (33, 1, 70)], ids=str)
def test_every_set_of_axes(shape):
    def program(xp, x):
        return {axes: (x.sum(axes), x.max(axes)) for axes in axis_sets(x.ndim)}

    check_numpy(program, between(-1000, 1000, *shape, dtype="float32"))


@pytest.mark.parametrize("axis", [0, 1])
def test_rows_and_columns_of_many_lengths(axis):
    shapes = [(1, 1), (100, 2), (70, 7), (9, 16), (5, 31), (4, 32), (3, 33), (7, 64), (6, 65)]
    shapes += [(3, 257), (2, 1025), (3, 5001), (1, 20011), (5001, 3), (300, 130)]

    def program(xp, arrays):
        return {x.shape: x.sum(axis) for x in arrays}

    check_numpy(program, [small(*shape) for shape in shapes])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_reductions(dtype):
    def program(xp, x):
        return {
            "sum": x.sum(1, dtype=dtype),
            "product": (x | 1).prod(0, dtype=dtype),
            "min": x.min(),
            "max": x.max(1),
            "and": xp.bitwise_and.reduce(x, 0, dtype=dtype),
            "or": xp.bitwise_or.reduce(x, 0, dtype=dtype),
            "xor": xp.bitwise_xor.reduce(x, 1, dtype=dtype),
        }

    check_numpy(program, varied(3, 75, dtype=dtype))


def test_bool_reductions():
    def program(xp, x):
        return [(x.any(axes), (~x).all(axes), x.sum(axes, dtype="int32")) for axes in axis_sets(2)]

    check_numpy(program, between(0, 60, 11, 70) == 0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_reductions_with_infinity_and_nan(dtype):
    x = small(6, 37, dtype=dtype)
    x[0, 36], x[1, 0], x[2, 20], x[2, 21], x[3] = np.nan, np.inf, np.inf, -np.inf, -np.inf

    def program(xp, x):
        return [(x.sum(axis), x.min(axis), x.max(axis)) for axis in range(2)], xp.sign(x).prod(1)

    check_numpy(program, x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_accuracy_of_a_long_sum(dtype):
    x = (1 + normal(2, 10007, dtype="float64")).astype(dtype)
    expected = x.astype("float64").sum(1).astype(dtype)
    actual = run(lambda x, columns: (x.sum(1), columns.sum(0)), x, x.T)
    # Rounding errors add up like a random walk: a third of the root of the count, even in series.
    assert_same(actual, (expected, expected), Roundings(1 if x.itemsize == 2 else 32))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "int8", "bool"])
def test_argmax_takes_the_first_of_equals(dtype):
    def program(xp, x, long):
        found = [x.argmax(0), x.argmax(1), x.argmin(2), x.argmax(), long.argmax(), long.argmin()]
        return [indices.astype("int32") for indices in found]

    check_numpy(program, small(5, 9, 70, dtype=dtype), varied(9001, dtype=dtype))


def test_argmax_takes_the_first_nan():
    x = normal(4, 300)
    x[0, 299], x[1, [70, 200]], x[2], x[3, 5::3] = np.nan, np.nan, -np.inf, np.nan

    def program(xp, x):
        found = [x.argmax(0), x.argmax(1), x.argmin(1), x.argmax()]
        return [indices.astype("int32") for indices in found]

    check_numpy(program, x)


def test_reductions_with_a_function_of_the_users():
    def program(x, n, floor):
        def largest_and_total(a, b):
            return jnp.maximum(a[0], b[0]), a[1] + b[1]

        return {
            "largest size": lax.reduce(x, 0.0, lambda a, b: jnp.maximum(abs(a), abs(b)), [1]),
            "two at once": lax.reduce((x, n), (-np.inf, np.int16(0)), largest_and_total, [0]),
            "from an argument": lax.reduce(x, floor, lax.max, [0]),
        }

    check(program, normal(7, 45), small(7, 45, dtype="int16"), np.float32(1))


def test_work_before_and_after():
    def program(xp, x, y):
        centred = x - x.max(1, keepdims=True)
        return {
            "of a product": (x * y).sum(1) * 2 + x[:, 0],
            "of a transpose": (x.T + 1).sum(1),
            "of a pad": xp.pad(x, 2, constant_values=1).sum(0),
            "of a concatenation": xp.concatenate([x, y * 2], 1).min(1),
            "of a broadcast": xp.broadcast_to(x[:, :1], (12, 9)).sum(1),
            "of a reshape": x.reshape(9, 4, 15).sum((0, 2)),
            "of a reduction": x.sum(1).max(),
            "two in a row": (centred, centred - centred.sum(1, keepdims=True)),
            "rows then columns": (y - y.sum(1, keepdims=True)).sum(0),
            "columns broadcast back": y - y.min(0),
            "all broadcast back": y * y.sum(),
            "rows broadcast across": x[:, :12] + x[:, :12].sum(1),
            "rows of another length": x[:, :5] + abs(y).sum(1, keepdims=True),
            "reversed": y + y.max(1)[::-1, None],
        }

    check_numpy(program, small(12, 45), small(12, 45, seed=1))


@pytest.mark.parametrize("shape", [(6, 10), (3, 2, 64), (5, 333), (2, 3000)], ids=str)
def test_softmax_and_normalisation(shape):
    functions = {
        "softmax": jax.nn.softmax,
        "softmax of columns": lambda x: jax.nn.softmax(x, 0),
        "log softmax": jax.nn.log_softmax,
        "layer norm": jax.nn.standardize,
        "rms norm": lambda x: x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6),
    }

    def program(x):
        return {name: with_gradients(function, x) for name, function in functions.items()}

    check_in_float64(program, normal(*shape), within=Roundings(16))


def test_functions_that_several_passes_over_a_row_need():
    def program(x):
        first = jnp.exp(x)
        second = jnp.tanh(first / first.sum(-1, keepdims=True))
        return first + second / second.max(-1, keepdims=True) + jnp.sin(x[:, ::-1])

    check_in_float64(program, normal(5, 203), within=Roundings(16))


def test_softmax_of_masked_and_huge_logits():
    x = 1000 * normal(4, 50)
    x[0, 1:], x[1, ::2], x[2] = -np.inf, -np.inf, -np.inf
    check(lambda x: (jax.nn.softmax(x), jax.nn.logsumexp(x, 1)), x, within=Roundings(2))
