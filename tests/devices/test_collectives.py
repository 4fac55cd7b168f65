import re
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import identically
from inputs import small, small_complex
from jax import lax
from meshes import COUNT, assert_blocks, line, put

# The larger takes two rounds, and no count of devices divides it.
sizes = pytest.mark.parametrize("size", [5, 9001])


def on_each(function, *rows):
    """Each device gets its own row of each argument, and gives a row of each result."""

    def on_one(*blocks):
        return jax.tree.map(lambda x: x[None], function(*(block[0] for block in blocks)))

    spec = jax.P("x")
    mapped = jax.shard_map(on_one, mesh=line(), in_specs=spec, out_specs=spec, check_vma=False)
    return jax.jit(mapped)(*rows)


def for_all(row):
    return np.stack([row] * COUNT)


@sizes
def test_all_reduce(size):
    x = small(COUNT, size)
    actual = on_each(lambda x: [f(x, "x") for f in (lax.psum, lax.pmax, lax.pmin)], x)
    assert_blocks(actual, [for_all(f(x, 0)) for f in (np.sum, np.max, np.min)])


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "complex64", "float8_e4m3fn", "int4"])
def test_any_type_is_summed_and_moved(dtype):
    x = small_complex(COUNT, 3) if dtype == "complex64" else np.eye(COUNT, 3).astype(dtype)
    total = x.astype("complex64").sum(0)
    total = (total if dtype == "complex64" else total.real).astype(dtype)
    actual = on_each(lambda x: (lax.psum(x, "x"), lax.all_gather(x, "x")), x)
    assert_blocks(actual, (for_all(total), for_all(x)))


@sizes
def test_narrow_floats_are_summed_in_f32(size):
    x = np.random.default_rng(0).normal(size=(COUNT, size)).astype("bfloat16")
    total = x.astype("float64").sum(0).astype("bfloat16")
    assert_blocks(on_each(lambda x: lax.psum(x, "x"), x), for_all(total))


@sizes
def test_every_device_gets_the_same_bits(size):
    x = np.random.default_rng(0).normal(size=(COUNT, size)).astype("float32")
    totals = on_each(lambda x: lax.psum(x, "x"), x)
    assert_blocks(totals, for_all(np.asarray(totals)[0]), identically)
    np.testing.assert_allclose(np.asarray(totals)[0], x.sum(0, "float64"), atol=2e-6)


@pytest.mark.parametrize("axis", [0, 1])
def test_gather_and_scatter(axis):
    x = small(COUNT, 2 * COUNT, 3 * COUNT)

    def function(x):
        return (
            lax.all_gather(x, "x", axis=axis, tiled=True),
            lax.psum_scatter(x, "x", scatter_dimension=axis, tiled=True),
            lax.all_to_all(x, "x", axis, 1 - axis, tiled=True),
        )

    pieces = [np.split(row, COUNT, axis) for row in x]
    exchanged = [np.concatenate([own[i] for own in pieces], 1 - axis) for i in range(COUNT)]
    scattered = np.stack(np.split(x.sum(0), COUNT, axis))
    expected = for_all(np.concatenate(x, axis)), scattered, np.stack(exchanged)
    assert_blocks(on_each(function, x), expected)


def test_a_permutation_gives_zeros_where_nothing_is_sent():
    x = small(COUNT, 7) + 4
    ring = [(i, (i + 1) % COUNT) for i in range(COUNT)]
    actual = on_each(lambda x: [lax.ppermute(x, "x", pairs) for pairs in (ring, ring[:-1])], x)
    assert_blocks(actual, [np.roll(x, 1, 0), np.concatenate([0 * x[:1], x[:-1]])])


@sizes
def test_broadcast(size):
    x = small(COUNT, size)
    assert_blocks(on_each(lambda x: lax.pbroadcast(x, "x", 1), x), for_all(x[1]))


def test_empty_arrays():
    x = small(COUNT, 0, 2)
    assert_blocks(on_each(lambda x: lax.psum(x, "x"), x), x)


def test_groups_keep_apart_and_keep_their_order():
    order = np.random.default_rng(1).permutation(COUNT)
    groups = order.reshape(-1, 4 if COUNT % 4 == 0 else COUNT)
    x = small(COUNT, 3)

    def function(x):
        return [f(x, "x", axis_index_groups=groups.tolist()) for f in (lax.psum, lax.all_gather)]

    gathered = x[groups[np.argsort(order) // groups.shape[1]]]
    assert_blocks(on_each(function, x), [gathered.sum(1), gathered])


def test_a_sum_in_groups_of_different_sizes():
    x, groups = small(COUNT, 3), [[0], list(range(1, COUNT))]
    actual = on_each(lambda x: lax.psum(x, "x", axis_index_groups=groups), x)
    assert_blocks(actual, np.concatenate([x[:1], for_all(x[1:].sum(0))[1:]]))


def test_collectives_in_loops_and_branches():
    ring = [(i, (i + 1) % COUNT) for i in range(COUNT)]

    def function(x):
        passed = lax.fori_loop(0, COUNT + 1, lambda _, x: lax.ppermute(x, "x", ring), x)
        counted = lax.while_loop(lambda x: lax.pmin(x, "x") < 9, lambda x: x + 1, x)
        total = lax.cond(lax.psum(x, "x") > 0, lambda: lax.psum(x, "x"), lambda: x)
        return passed, counted, total, lax.axis_index("x")

    x = np.arange(COUNT, dtype="int32")
    assert_blocks(on_each(function, x), (np.roll(x, 1), x + 9, for_all(x.sum(dtype="int32")), x))


@pytest.mark.parametrize("slices", [1, 2])
def test_ragged_all_to_all(slices):
    rng = np.random.default_rng(slices)
    sizes = rng.integers(3, size=(COUNT, COUNT, slices), dtype="int32")  # From, to, slice.
    starts = rng.integers(6, size=sizes.shape, dtype="int32")
    by_target = sizes.swapaxes(0, 1).reshape(COUNT, -1)
    targets = (np.cumsum(by_target + 1, 1, "int32") - by_target).reshape(sizes.shape).swapaxes(0, 1)
    x, output = small(COUNT, 7, 3), small(COUNT, 3 * COUNT * slices, 3, seed=1)

    expected = output.copy()
    for at in np.ndindex(sizes.shape):
        expected[at[1], targets[at] :][: sizes[at]] = x[at[0], starts[at] :][: sizes[at]]
    lists = [each.reshape(COUNT, -1) for each in (starts, sizes, targets, by_target)]
    actual = on_each(lambda *a: lax.ragged_all_to_all(*a, axis_name="x"), x, output, *lists)
    assert_blocks(actual, expected)


def test_small_collectives_are_combined():
    arrays = [small(COUNT, COUNT * (1 + seed), seed=seed) for seed in range(6)]
    ring = [(i, (i + 1) % COUNT) for i in range(COUNT)]

    def function(*arrays):
        return [
            (lax.psum(x, "x"), lax.psum_scatter(x, "x", tiled=True), lax.ppermute(x, "x", ring))
            for x in arrays
        ]

    expected = [(for_all(x.sum(0)), x.sum(0).reshape(COUNT, -1), np.roll(x, 1, 0)) for x in arrays]
    assert_blocks(on_each(function, *arrays), expected)
    program = jax.jit(lambda *arrays: on_each(function, *arrays)).lower(*arrays).compile()
    rounds = re.findall(r'custom_call_target="([a-z]+-[a-z-]+)"', program.as_text())
    assert sorted(rounds) == ["all-reduce", "collective-permute", "reduce-scatter"]


def test_collectives_in_different_branches_meet():
    """Those of one branch could be combined, and those of the other not."""

    def apart(x):
        return lax.psum(x, "x") + lax.psum(2 * x, "x")

    def chained(x):
        first = lax.psum(x, "x")
        return first + lax.psum(2 * x + 0 * first, "x")

    x = small(COUNT, 3)
    actual = on_each(lambda x: lax.cond(lax.axis_index("x") == 0, apart, chained, x), x)
    assert_blocks(actual, for_all(3 * x.sum(0)))


def test_pmap():
    x = small(COUNT, 4)
    actual = jax.pmap(lambda x: x - lax.psum(x, "i"), "i")(x)
    np.testing.assert_array_equal(actual, x - x.sum(0))
    assert actual.devices() == set(jax.devices())


def test_devices_that_fall_out_of_step_fail_and_go_on():
    def function(x):
        return lax.cond(lax.axis_index("x") == 0, lambda: lax.psum(x, "x"), lambda: x)

    x = small(COUNT, 2)
    with pytest.raises(jax.errors.JaxRuntimeError, match="device 0 waits for device"):
        np.asarray(on_each(function, x))
    assert_blocks(on_each(lambda x: lax.psum(x, "x"), x), for_all(x.sum(0)))


def test_a_callback_runs_on_each_device_and_may_use_another():
    def doubled(x):
        return np.asarray(jax.device_put(x, jax.devices()[0]) * 2)

    x = small(COUNT, 3)
    like = jax.ShapeDtypeStruct([3], x.dtype)
    with jax.set_mesh(line()):
        actual = on_each(lambda x: lax.psum(jax.pure_callback(doubled, like, x), "x"), x)
    assert_blocks(actual, for_all(2 * x.sum(0)))


def test_a_failure_on_one_device_reaches_the_caller():
    def check(index):
        if index == 1:
            raise ValueError("not the second")
        return index

    def function(x):
        index = lax.axis_index("x")
        return lax.psum(x + jax.pure_callback(check, index, index), "x")

    with pytest.raises(jax.errors.JaxRuntimeError, match="not the second"):
        np.asarray(on_each(function, small(COUNT, 3)))


def test_threads_that_launch_and_copy_at_once_do_not_lock_each_other_out():
    total = jax.jit(jnp.sum)

    def work(number):
        for _ in range(50):
            x = put(np.full(COUNT, number, "float32"), line(), "x")
            moved = jax.device_put(x.addressable_shards[0].data, jax.devices()[1])
            assert (float(total(x)), moved.tolist()) == (number * COUNT, [number])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_donated_array_is_updated_in_place():
    x = put(small(COUNT, 64), line(), "x")
    before = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    y = jax.jit(lambda x: x - x.sum(0), donate_argnums=0)(x)
    assert x.is_deleted()
    assert [shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards] == before
    assert_blocks(y, small(COUNT, 64) - small(COUNT, 64).sum(0))
