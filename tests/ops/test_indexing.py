import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import assert_same, check, check_numpy, identically, run, with_gradients
from inputs import FLOATS, INTEGERS, ONE_OF_EACH_SIZE, between, edges, small, varied
from jax import lax


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
def test_gather(dtype):
    def program(xp, x, i, j):
        return {
            "first axis": x[i],
            "middle axis": x[:, i],
            "last axis": x[..., j],
            "pairs": x[i, j],
            "pairs apart": x[i, :, j],
            "points": x[i, j, i],
            "outer": x[i[0][:, None], j[1]],
            "one index": x[i[0, 0]],
            "with a slice": x[i, 1:4, ::2],
            "along an axis": xp.take_along_axis(x[:3, :, 0], j, axis=1),
        }

    check_numpy(program, varied(6, 7, 19, dtype=dtype), between(-6, 5, 3, 5), between(0, 6, 3, 5))


def test_gather_with_work_before_and_after():
    def program(xp, x, i):
        return {
            "of a computed table": (x * 2 + 1).T[i] - 1,
            "by gathered indices": x[i[i]],
            "of a gather": x[i][:, i],
            "summed": x[i].sum(0),
            "into a dot": x[i] @ x.T,
            "of a concatenation": xp.concatenate([x, -x])[2 * i],
            "by constant indices": x[np.array([4, 0, 4])],
        }

    check_numpy(program, small(9, 18), between(0, 8, 11))


@pytest.mark.parametrize("index_type", INTEGERS)
def test_indices_out_of_bounds(index_type):
    """Reads are clamped and scattered writes dropped, however far out the index is."""

    def program(x, indices, rows):
        gather = lax.GatherDimensionNumbers((1, 2), (), (0,))
        scatter = lax.ScatterDimensionNumbers((1,), (0,), (0,))

        def slice_at(index):
            return lax.dynamic_slice_in_dim(x, index, 2, allow_negative_indices=False)

        def update_at(index):
            return lax.dynamic_update_slice_in_dim(
                x, rows[:2], index, 0, allow_negative_indices=False
            )

        return {
            "gather": lax.gather(x, indices[:, None], gather, (2, 5), mode="promise_in_bounds"),
            "scatter": lax.scatter_add(x, indices[:, None], rows, scatter, mode="drop"),
            "slice": lax.map(slice_at, indices),
            "update": lax.map(update_at, indices),
        }

    indices = edges(index_type)
    x, rows = small(8, 5), small(len(indices), 5)
    inside = (indices >= 0) & (indices < 8)
    scattered, updated = x.copy(), np.stack([x] * len(indices))
    np.add.at(scattered, indices[inside], rows[inside])
    starts = indices.clip(0, 6).astype(int)
    for result, start in zip(updated, starts, strict=True):
        result[start : start + 2] = rows[:2]
    windows = np.stack([x[start : start + 2] for start in starts])
    expected = {"gather": windows, "scatter": scattered, "slice": windows, "update": updated}
    assert_same(run(program, x, indices, rows), expected)


def test_numpy_modes_out_of_bounds():
    def program(x, i):
        return {
            "fill": x.at[i].get(mode="fill", fill_value=-9),
            "clip": x.at[:, i].get(mode="clip"),
            "add, dropped": x.at[i].add(1, mode="drop"),
            "add, clipped": x.at[:, i].add(1, mode="clip"),
        }

    check(program, small(6, 7), between(-12, 12, 20))


def test_scatter_drops_a_window_that_fits_in_part():
    def program(x, starts, windows):
        numbers = lax.ScatterDimensionNumbers((1, 2), (), (0, 1))
        return lax.scatter_add(x, starts, windows, numbers, mode="drop")

    check(program, small(6, 8), between(-2, 6, 25, 2), small(25, 2, 3))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_scatter_with_duplicates(dtype):
    def program(x, i, rows, distinct):
        return {
            "add": x.at[i].add(rows),
            "max": x.at[i].max(rows),
            "min of points": x.at[i, i].min(rows[:, 0]),
            "set": x.at[distinct].set(rows[:3]),
        }

    arguments = small(5, 7, dtype=dtype), between(0, 4, 23), small(23, 7, dtype=dtype)
    check(program, *arguments, np.array([3, 0, 4], "int32"))


def test_scatter_of_bools():
    def program(x, i, rows):
        return x.at[i].set(True), x.at[i].max(rows), x.at[i].min(rows)

    check(program, small(9, 7, dtype="bool"), between(0, 8, 6), small(6, 7, dtype="bool"))


def test_scatter_shapes():
    def program(x, i, j):
        return {
            "columns": x.at[:, i].add(x[:, j]),
            "pairs apart": x.at[i, :, j].add(x[j, :, i]),
            "strided": x.at[1::2, :, ::3].set(7),
            "one index": x.at[i[0, 0]].multiply(x[0]),
            "multiply": x.at[j[0]].multiply(2),
            "a function": x.at[i[0]].apply(lambda v: v * 2 + 1),
            "unique": x.at[jnp.arange(5)[::-1]].add(x[:5], unique_indices=True),
            "no indices": x.at[i[:0]].add(1),
            "segment sum": jax.ops.segment_sum(x.reshape(12, -1), i.ravel(), 6),
            "old and new": (x.at[j].add(1) - x).sum(0),
        }

    check(program, small(6, 6, 10), between(0, 5, 3, 4), between(0, 5, 3, 4, seed=1))


def test_many_updates_to_a_few_places():
    i = between(0, 4, 3001)
    assert_same(run(lambda i: jnp.bincount(i, length=5), i), np.bincount(i).astype("int32"))


def test_updates_enough_to_be_split():
    def program(x, i, updates):
        return x.at[i, i // 2].add(updates), x[0].at[i].max(updates - i)

    check(program, small(7, 5), between(-2, 8, 32_771), small(32_771))


def test_a_scatter_into_zeros_that_is_then_added():
    """XLA adds the updates one by one, which keeps -0 and loses those that meet."""

    def program(x, labels, updates):
        zeros, rows = jnp.zeros_like(x), jnp.arange(len(x))
        shared = zeros.at[rows, labels].add(2 * updates)
        return {
            "one in each row": x + zeros.at[rows, labels].add(updates),
            "batched": jax.vmap(lambda z, i, u: z.at[i].add(u))(zeros, labels, updates) + x,
            "used again": (x + shared, shared),
            "updates that meet": x[0] + 2**25 + zeros[0].at[labels // 9].add(1),
        }

    x, labels, updates = small(13, 11), between(0, 10, 13), small(13)
    x[:, ::2] = -0.0
    spread = np.where(labels[:, None] == np.arange(11), updates[:, None], 0)
    expected = {
        "one in each row": x + spread,
        "batched": x + spread,
        "used again": (x + 2 * spread, 2 * spread),
        "updates that meet": x[0] + 2**25 + np.bincount(labels // 9, minlength=11).astype(x.dtype),
    }
    assert_same(run(program, x, labels, updates), expected, identically)


def test_batches_and_gradients():
    def program(x, i):
        def rows(x, i):
            return x[i]

        def window(x, i):
            return lax.dynamic_slice(x, i[:2], (2, 3))

        def overwrite(x, i):
            return lax.dynamic_update_slice(x, -x[:2, :3], i[:2])

        def accumulate(x, i):
            return x.at[i].add(x[:4])

        return {
            function.__name__: with_gradients(lambda x, f=function: jax.vmap(f)(x, i), x)
            for function in [rows, window, overwrite, accumulate]
        }

    check(program, small(3, 6, 7), between(0, 5, 3, 4))


def test_a_dynamic_slice_of_another_is_clamped_to_it():
    """JAX's CPU back end adds the two starts before it clamps them, so NumPy is the reference."""

    def program(x, i, j):
        return lax.dynamic_slice(lax.dynamic_slice(x, (i, j), (3, 19)), (j, i), (2, 4))

    x = varied(7, 35)
    assert_same(run(program, x, *np.int32([2, 5])), x[2:5, 5:24][1:, 2:6])


def test_dynamic_slices_and_updates():
    def program(x, patch, i, j):
        def update(x, patch, i=i, j=j):
            return lax.dynamic_update_slice(x, patch, (i, j))

        def window(x, i=i, j=j):
            return lax.dynamic_slice(x, (i, j), patch.shape)

        y, z, w = x * 2, x * 3, x * 4
        return {
            "slice": window(x),
            "whole": (lax.dynamic_slice(x, (i, j), x.shape), update(x, -x)),
            "argument": update(x, patch),
            "constant": update(jnp.zeros_like(x), patch),
            "old value read afterwards": update(y, patch) - y[::-1],
            "old value returned": (update(z, patch), z),
            "two from one": (update(w, patch), update(w, -patch)),
            "twice": update(update(x + 5, patch), patch * 2, i + 1, j + 1),
            "from the same place": update(x + 6, window(x + 6) * 2),
            "from an overlapping place": update(x + 7, window(x + 7, i + 1, j + 1)),
            "from itself reversed": update(x + 8, window(x + 8)[::-1, ::-1]),
            "read back": window(update(x, patch), i + 1, j - 1),
        }

    for start in np.int32([(0, 0), (2, 5), (4, 16), (100, -100)]):
        check(program, varied(7, 35, dtype="int32"), varied(3, 19, dtype="int32"), *start)
