"""ragged_dot and its gradients, against a product for each group in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Roundings, assert_same, check, compiled, run
from inputs import normal, small

GROUPS = {
    "uneven": (300, [0, 131, 1, 0, 168]),
    "rows left over": (77, [20, 3, 30]),
    "one has all": (260, [0, 260, 0]),
    "more groups than rows": (20, [1, 0, 2] * 6 + [0] * 9),
    "sizes past the end": (40, [30, 30, 30]),
    "large tiles": (1100, [513, 587]),
}


def with_gradients(x, weights, sizes, upstream):
    result, pull_back = jax.vjp(lambda *both: jax.lax.ragged_dot(*both, sizes), x, weights)
    return result, *pull_back(upstream)


def in_numpy(x, weights, sizes, upstream):
    dtype = x.dtype
    x, weights, upstream = (array.astype("float64") for array in (x, weights, upstream))
    result, dx, dw = np.zeros_like(upstream), np.zeros_like(x), np.zeros_like(weights)
    for group, end in enumerate(np.cumsum(sizes)):
        rows = slice(end - sizes[group], end)
        result[rows] = x[rows] @ weights[group]
        dx[rows] = upstream[rows] @ weights[group].T
        dw[group] = x[rows].T @ upstream[rows]
    return tuple(array.astype(dtype) for array in (result, dx, dw))


def inputs(name, dtype, depth=70, columns=136):
    rows, sizes = GROUPS[name]
    x, weights = normal(rows, depth, dtype=dtype), normal(len(sizes), depth, columns, dtype=dtype)
    return x, weights, np.int32(sizes), normal(rows, columns, dtype=dtype)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, "bfloat16") for name in GROUPS), ("uneven", "float32"), ("uneven", "float16")],
)
def test_each_row_is_multiplied_once(name, dtype, tmp_path):
    arguments = inputs(name, dtype)
    program = compiled(with_gradients, arguments, tmp_path)
    assert (program.count("= ragged_dot "), program.count("= dot ")) == (3, 0)
    within = Roundings(8 if dtype == "float32" else 1)
    assert_same(run(with_gradients, *arguments), in_numpy(*arguments), within)


def test_nan_stays_within_its_group():
    x, weights, _, upstream = arguments = inputs("uneven", "float32", 9, 5)
    x[131, 2] = upstream[0, 1] = weights[0, 0, 0] = np.nan
    assert_same(run(with_gradients, *arguments), in_numpy(*arguments), Roundings(8))


def test_experts_in_int8_with_scales():
    x, _, sizes, _ = inputs("uneven", "bfloat16")
    weights, scales = small(5, 70, 48, dtype="int8"), small(5, 1, 48, dtype="bfloat16")
    check(
        lambda x, w, s, sizes: jax.lax.ragged_dot(x, w.astype(s.dtype) * s, sizes),
        x,
        weights,
        scales,
        sizes,
        within=Roundings(1),
    )


def test_ranges_that_overlap_are_left_alone():
    def banded(x, weights, starts, ends):
        rows = jax.lax.broadcasted_iota("int32", (3, *x.shape), 1)
        is_own = (starts[:, None, None] <= rows) & (rows < ends[:, None, None])
        return jnp.einsum("gmk,gkn->mn", jnp.where(is_own, x, 0), weights)

    check(banded, small(40, 9), small(3, 9, 7), np.int32([0, 5, 10]), np.int32([20, 30, 40]))
