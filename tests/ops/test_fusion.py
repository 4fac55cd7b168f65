"""Work that the planner joins, reorders or computes twice. Some of that begins at 4 MiB."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Roundings, assert_same, check, check_in_float64, compiled, run, run_on_cpu
from inputs import between, normal, small
from jax import lax
from jax.ad_checkpoint import checkpoint_name


def test_a_loop_stacks_several_results_and_swaps_its_carries():
    def step(carry, x):
        a, b = carry
        return (b + x, a), (a, b * 2, a - x)

    check(
        lambda a, b, xs: lax.scan(step, (a, b), xs),
        small(5000),
        small(5000, seed=1),
        small(3, 5000),
    )


def test_two_updates_of_arrays_that_are_also_read():
    def function(x, y, i):
        row = lax.dynamic_index_in_dim(x, i) + lax.dynamic_index_in_dim(y, i + 1)
        return x.at[i].set(row[0]), y.at[i].set(-row[0]), x.sum(0), y[::-1]

    arguments = small(6, 300), small(6, 300, seed=1), np.int32(2)
    expected = jax.tree.map(np.asarray, run(function, *arguments))
    check(function, *arguments)
    assert_same(run(function, *arguments, donate_argnums=(0, 1)), expected)


def test_the_sums_of_batch_norm_are_one_pass(tmp_path):
    def normalise(x):
        mean = x.mean((0, 1))
        return (x - mean) * lax.rsqrt((x * x).mean((0, 1)) - mean * mean + 1e-3)

    x = normal(6, 11, 40)
    assert compiled(normalise, [x], tmp_path).count("= reduce ") == 1
    check_in_float64(jax.grad(lambda x: jnp.sin(normalise(x)).sum()), x, within=Roundings(16))


@pytest.mark.parametrize("dtype", ["int16", "uint32", "int64"])
def test_one_update_in_each_row_of_a_constant(dtype):
    def function(labels, x):
        return jax.vmap(lambda i, v: jnp.ones(300).at[i].mul(v, mode="drop"))(labels, x)

    check(function, np.array([0, 5, 127, -1, 299, 300, 1000]).astype(dtype), small(7))


def test_a_mask_that_is_made_outside_a_loop():
    def function(x, lengths):
        mask = jnp.arange(100) < lengths[:, None]
        return lax.fori_loop(0, 3, lambda i, x: jnp.where(mask, x + i, x[::-1]), x)

    check(function, small(70, 100), between(0, 100, 70))


@pytest.mark.large
def test_forces_between_all_pairs():
    energy = jax.grad(lambda x: (1 / (((x[:, None] - x) ** 2).sum(-1) + 0.1)).sum())
    check_in_float64(energy, normal(1100, 3), within=Roundings(32))


@pytest.mark.large
def test_activations_and_logits_that_are_computed_again():
    def loss(weights, x, labels):
        for w in weights:
            x = jax.nn.gelu(x @ w / 8)
        return jnp.take_along_axis(jax.nn.log_softmax(x), labels, -1).mean()

    weights = [normal(64, 64, seed=i) for i in range(3)]
    arguments = weights, normal(16400, 64), between(0, 63, 16400, 1)
    check_in_float64(jax.grad(loss), *arguments, within=Roundings(32))


@pytest.mark.large
def test_so_many_rows_that_they_are_sorted_in_turns():
    x = between(0, 255, 524_301, 64, dtype="uint8")
    assert_same(run(lambda x: lax.top_k(x, 2)[0], x), np.sort(x)[:, :-3:-1])


@pytest.mark.parametrize("is_scanned", [False, True])
def test_activations_that_are_offloaded(is_scanned, device):
    policy = jax.checkpoint_policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[],
        names_which_can_be_offloaded=["h"],
        offload_src="device",
        offload_dst="pinned_host",
    )

    def loss(policy, weights, x):
        layer = jax.checkpoint(lambda x, w: x + jnp.sin(checkpoint_name(x @ w, "h")), policy=policy)
        if is_scanned:
            return lax.scan(lambda x, w: (layer(x, w), None), x, weights)[0].sum()
        return functools.reduce(layer, weights, x).sum()

    arguments = jax.device_put((normal(3, 24, 24) / 5, normal(64, 24)), device)
    offloading = jax.jit(jax.grad(functools.partial(loss, policy)))
    expected = run_on_cpu(jax.grad(functools.partial(loss, None)), *jax.device_get(arguments))
    for _ in range(2):
        assert_same(offloading(*arguments), expected, Roundings(16))
    on_host = offloading.lower(*arguments).compile().memory_analysis().host_temp_size_in_bytes
    assert on_host == (0 if device.device_kind.startswith("host") else 3 * 64 * 24 * 4)


@pytest.mark.parametrize("index", [0, 1, 2])
def test_branches_that_pass_on_change_or_swap_their_state(index):
    def function(index, x, y):
        branches = [
            lambda x, y: (x, y),
            lambda x, y: (x.at[1].set(y[0]), x + y),
            lambda x, y: (y, x),
        ]
        looped = lax.fori_loop(
            0, 4, lambda i, both: lax.switch((index + i) % 3, branches, *both), (x, y)
        )
        return lax.switch(index, branches, x + 1, y * 2), looped

    check(function, np.int32(index), small(3, 2000), small(3, 2000, seed=1))


def test_the_gradient_of_rows_that_a_loop_reads():
    def loss(table, rows):
        return lax.scan(lambda h, i: (h * table[i] + table[i + 1], None), table[0], rows)[0].sum()

    check(jax.grad(loss), small(40, 300), np.int32([3, 39, 3, -1, 2]))


def test_work_that_only_a_barrier_reads_is_dropped():
    def function(x, y):
        return lax.optimization_barrier((jnp.sin(x) + jnp.sin(x).T, y))[1] + 1

    check(function, small(40, 40), small(7))


def test_a_loop_carries_an_array_through_the_hosts_memory():
    def step(_, state):
        a, b = state
        there = jax.device_put(b, jax.memory.Space.Host)
        return jax.device_put(there, jax.memory.Space.Device), a[::-1] + 1

    x = small(6, 900)
    result = run(lambda x: lax.fori_loop(0, 3, step, (x, x + 1)), x)
    assert_same(list(result), [x[::-1] + 2, x + 2])
