"""Sums keep their digits. The terms are equal, which makes every rounding err the same way."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Roundings, assert_same, check_in_float64, identically, run
from inputs import between, normal
from jax import lax

SUM_ERROR, PRODUCT_ERROR = 1e-5, 1e-4
HALVES = ["bfloat16", "float16"]
ADD_ROWS = lax.ScatterDimensionNumbers((1,), (0,), (0,))


def large(*values):
    return pytest.param(*values, marks=pytest.mark.large)


def terms(*shape):
    """Each column has a value of its own."""
    return np.broadcast_to(0.1 + np.arange(shape[-1], dtype="float32") % 16 / 19, shape).copy()


def assert_near(actual, expected, error):
    __tracebackhide__ = True
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=error)


@pytest.mark.parametrize(
    "shape",
    [
        (2_000_003, 1),
        (100_000, 3),
        (16_000, 24),
        (3000, 300),
        large((30_000, 600)),
        large((4_000_000, 8)),
        large((4099, 5000)),
    ],
    ids=str,
)
def test_f32_sums_along_each_axis(shape):
    x = terms(*shape)
    down, along, total = run(lambda x, y: (x.sum(0), y.sum(1), y.sum()), x, x.T.copy())
    expected = x.sum(0, "float64")
    assert_near(down, expected, SUM_ERROR)
    assert_near(along, expected, SUM_ERROR)
    assert_near(total, expected.sum(), SUM_ERROR)


def test_f32_sums_in_other_guises():
    def sum_and_maximum(a, b):
        return a[0] + b[0], lax.max(a[1], b[1])

    def program(x):
        row, small = x[0], x[0, :4000]
        return {
            "around a kept axis": x.reshape(1000, 3, 100).sum((0, 2))[0] * 3,
            "fused with its readers": (x * x.sum(1, keepdims=True) / x)[:, 5].sum(),
            "complex": lax.complex(x, 2 * x).sum(1).imag.sum() / 2,
            "swapped operands": lax.reduce(x, 0.0, lambda a, b: b + a, [1]).sum(),
            "beside a maximum": lax.reduce((x, x), (0.0, 0.0), sum_and_maximum, [1])[0].sum(),
            "window": lax.reduce_window(row, 0.0, lax.add, [30_000], [1000], "VALID")[0] * 10,
            "matrix times vector": (x @ jnp.ones_like(row)).sum(),
            "in a loop": lax.fori_loop(0, 3, lambda _, s: s + (small + 0 * s).sum(), 0.0) * 25,
        }

    x = np.full((3, 100_000), 0.1, "float32")
    for name, total in run(program, x).items():
        error = abs(float(total) / x.sum(dtype="float64") - 1)
        assert error <= SUM_ERROR, name


@pytest.mark.parametrize(
    "shape", [(1_000_001, 1), (30_000, 1), (9000, 5), large((20_000, 600))], ids=str
)
def test_f32_running_sums(shape):
    x = terms(*shape)

    def program(x, y):
        return x.cumsum(0), y.cumsum(1).T, lax.cumsum(x, 0, reverse=True)[::-1]

    for result in run(program, x, x.T.copy()):
        assert_near(result, x.cumsum(0, "float64"), SUM_ERROR)


@pytest.mark.parametrize("arrange", [np.copy, np.sort])
def test_f32_sums_of_segments(arrange):
    x, ids = terms(60_000, 4), arrange(between(0, 19, 60_000))

    def add(x, ids):
        return jax.ops.segment_sum(x, ids, 20)

    def program(x, ids):
        mapped = jax.vmap(add, (1, 1), 1)(x, jnp.stack([ids] * 4, 1))
        return add(x, ids), mapped, -jnp.zeros((20, 4)).at[ids].subtract(x)

    for result in run(program, x, ids):
        assert_near(result, np.bincount(ids)[:, None] * x[0].astype("float64"), SUM_ERROR)


def skewed(pattern, count, segments):
    position = np.arange(count)
    return {
        "all the same": np.full(count, 7),
        "a period": position % 16,
        "a few among many": np.where(position % 3, between(-2, segments + 1, count), position % 6),
        "runs": position * 5 // count,
        "zipf": np.random.default_rng(0).zipf(1.5, count).clip(0, segments),
    }[pattern].astype("int32")


@pytest.mark.parametrize(
    "pattern", ["all the same", "a period", "a few among many", "runs", "zipf"]
)
@pytest.mark.parametrize(
    "shape", [(4000, 3), (40_001, 1), (300_000, 1), large((5_000_000, 1)), large((100_000, 40))]
)
def test_f32_sums_of_skewed_segments(shape, pattern):
    x, ids = terms(*shape), skewed(pattern, shape[0], segments := 100_000)
    counts = np.bincount(ids[(ids >= 0) & (ids < segments)], minlength=segments)
    result = run(lambda x, ids: jax.ops.segment_sum(x, ids, segments), x, ids)
    assert_near(result, counts[:, None] * x[0].astype("float64"), SUM_ERROR)


def test_skewed_scatters_in_other_guises():
    def program(x, ids):
        table, pairs = jnp.zeros((5000, 2)), jnp.stack([x, x], 1)

        def add(x, ids):
            return table[:, 0].at[ids].add(x)

        def trip(_, table):
            return table + (0 * table).at[ids[:2000]].add(x[:2000])

        windows = lax.ScatterDimensionNumbers((1,), (), (0,))
        return {
            "indices of rank 3": add(x.reshape(20, 50, -1), ids.reshape(20, 50, -1))[3],
            "mapped": jax.vmap(add, 1)(pairs, jnp.stack([ids - 1, ids], 1))[1, 3],
            "two components": table.at[ids, ids // 2].add(x)[3, 1],
            "columns": table.T.at[:, ids].add(pairs.T)[1, 3],
            "windows that overlap": lax.scatter_add(
                table[:, 0], (ids - jnp.arange(len(x)) % 2)[:, None], pairs, windows
            )[3],
            "complex": table.astype("complex64").at[ids, 0].add(x * 1j)[3, 0].imag,
            "gradient": jax.grad(lambda table: table[ids, 0] @ x)(table)[3, 0],
            "in a small loop": lax.fori_loop(0, 10, trip, table[:2000, 0])[3],
        }

    x = np.full(20_000, 0.1, "float32")
    for name, total in run(program, x, np.full(len(x), 3, "int32")).items():
        assert abs(float(total) / x.sum(dtype="float64") - 1) <= SUM_ERROR, name


def test_a_long_scatter_whose_indices_have_no_components():
    def program(table, ids, rows):
        return lax.scatter_add(table, ids, rows, lax.ScatterDimensionNumbers((1,), (), ()))

    result = run(program, np.ones(4, "f"), np.zeros((1000, 0), "int32"), np.ones((1000, 4), "f"))
    assert result.tolist() == [1001] * 4


def test_a_long_scatter_keeps_what_was_there_and_stays_in_place():
    def program(x, ids, updates):
        return x.at[ids].add(updates)

    x, ids = np.ones((100_000, 8), "float32"), between(0, 3, 3000)
    updates = np.ones((3000, 8), "float32")
    x[:, :4], updates[:, :4] = [-0.0, 0.0, np.inf, np.nan], -0.0
    expected = x.copy()
    np.add.at(expected, ids, updates)
    assert_same(run(program, x, ids, updates), expected, identically)
    compiled = jax.jit(program, donate_argnums=0).lower(x, ids, updates).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < updates.nbytes / 4


@pytest.mark.parametrize(
    "sizes",
    [
        (16, 100_000, 16),
        (3, 200_000, 2),
        large((64, 2_000_000, 64)),
        large((4, 8_000_000, 5)),
        large((2, 70_000, 1000)),
        large((150, 30_000, 150)),
    ],
    ids=str,
)
def test_deep_products(sizes):
    rows, depth, columns = sizes
    x, y = terms(depth, rows), terms(depth, columns)
    expected = depth * np.outer(x[0].astype("float64"), y[0])
    assert_near(run(lambda x, y: x.T @ y, x, y), expected, PRODUCT_ERROR)
    assert_near(run(lambda x, y: x @ y.T, x.T.copy(), y.T.copy()), expected, PRODUCT_ERROR)


@pytest.mark.parametrize("dtype", [*HALVES, "float8_e5m2"])
def test_narrow_floats_are_summed_in_f32(dtype):
    def pair(a, b):
        return a[0] + b[0], a[1] + b[1]

    def program(x):
        zero = np.zeros((), x.dtype)
        return {
            "columns": lax.reduce_sum(x, [0]),
            "rows": lax.reduce_sum(x.T.reshape(2, -1), [1]),
            "swapped operands": lax.reduce(x, zero, lambda a, b: b + a, [0]),
            "two at once": lax.reduce((x, x[::-1]), (zero, zero), pair, [0]),
            "windows": lax.reduce_window(x, zero, lax.add, (3000, 1), (500, 1), "VALID"),
            "running": lax.cumsum(x, 0),
            "segments": lax.scatter_add(x[:3], np.arange(len(x))[:, None] % 3, x, ADD_ROWS),
        }

    check_in_float64(program, between(1, 3, 4096, 6, dtype=dtype), within=Roundings(1))


@pytest.mark.parametrize("dtype", HALVES)
def test_gradient_of_a_narrow_bias(dtype):
    def program(g):
        return jax.vjp(lambda bias: g + bias, g[0])[1](g)[0]

    assert_same(run(program, np.ones((4096, 70), dtype)), np.full(70, 4096, dtype))


def test_f32_sum_that_is_rescaled_as_in_an_online_softmax():
    def merge(a, b):
        top = jnp.maximum(a[0], b[0])
        return top, a[1] * jnp.exp(a[0] - top) + b[1] * jnp.exp(b[0] - top)

    def program(scores, x):
        return lax.reduce((scores, x), (np.float32(-1e30), np.float32(0)), merge, (0,))[1]

    x = terms(60_000, 16)
    assert_near(run(program, np.zeros_like(x), x), x.sum(0, "float64"), SUM_ERROR)


def test_narrow_running_function_of_the_users():
    x = normal(3000, 2, dtype="bfloat16")
    check_in_float64(lambda x: lax.cumlogsumexp(x, 0), x, within=Roundings(1))


@pytest.mark.parametrize("table", [(5, 16), (20_000, 16), (20_000, 4, 4)], ids=str)
@pytest.mark.parametrize("dtype", HALVES)
def test_narrow_scatter_with_common_indices(dtype, table):
    """Half of the indices are one, some are rare, and some lie beyond either end."""
    ids = np.where(between(0, 1, 2, 3000), 3, between(-3, table[0] + 2, 2, 3000))
    ids[0, :4] = [0, table[0] - 1, -1, table[0]]

    def add(x, ids, updates):
        return x.at[ids].add(updates, wrap_negative_indices=False)

    def program(x, ids, updates):
        return {
            "plain": add(x, ids, updates),
            "mapped": jax.vmap(add, (None, 0, 0))(x, ids, updates),
            "in part": x.at[ids, 1].add(updates[:, :, 0]),
            "few elements": x.at[ids[0, :500], 1].add(updates[0, :500, 0] * 4),
            "subtracted": x.at[ids].subtract(updates),
            "very few": x.at[ids[0, 10:50]].add(updates[0, :40] * 100),
            "then widened": add(x * 0, ids, updates).astype("float32"),
        }

    x, updates = normal(*table, dtype=dtype), between(1, 3, *ids.shape, *table[1:], dtype=dtype)
    check_in_float64(program, x, ids, updates, within=Roundings(1))


def test_narrow_scatter_rounds_only_once_and_stays_in_place():
    """The updates alone would overflow. Windows of two rows overlap in part."""
    x, ids = np.full((100_000, 8), -60000, "float16"), np.array([[3]] * 150 + [[4]] * 50, "int32")
    updates = np.full((200, 2, 8), 500, "float16")

    def program(x, ids, updates):
        return lax.scatter_add(x, ids, updates, lax.ScatterDimensionNumbers((1, 2), (), (0,)))

    check_in_float64(program, x, ids, updates, within=Roundings(0))
    compiled = jax.jit(program, donate_argnums=0).lower(x, ids, updates).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < x.nbytes / 10


def test_a_combiner_that_rounds_on_purpose_still_does():
    def program(x):
        return x.at[np.arange(6)].apply(lambda v: v.astype("float16").astype("float32"))

    assert_same(run(program, np.full(6, 1e5, "float32")), np.full(6, np.inf, "float32"))


@pytest.mark.large
def test_attention_over_many_keys():
    def program(q, k, v):
        return jax.nn.softmax(q @ k.mT) @ v

    v = terms(1, 40_000, 16)
    assert_near(run(program, v[:, :2048], v, v), v[:, :2048], PRODUCT_ERROR)
