import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import assert_same, run, run_on_cpu
from inputs import small, varied
from jax import lax

# Each may write a result over an argument, but only once nothing needs the argument.
PROGRAMS = {
    "element-wise": lambda a, b: (a + b, a - b),
    "returned": lambda a, b: (a, b),
    "swapped": lambda a, b: (b, a),
    "duplicated": lambda a, b: (b, b, a + 1),
    "old value returned later": lambda a, b: (a + 1, b * a, a),
    "transposed": lambda a, b: (a.T + 1, b[::-1]),
    "reshaped": lambda a, b: (a.T.ravel(), b.ravel()),
    "multiplied": lambda a, b: (a @ b, b @ a + a),
    "reduced": lambda a, b: (a - a.sum(0), b - b.sum(1, keepdims=True), a.max()),
    "updated": lambda a, b: (lax.dynamic_update_slice(a, a[:9], (b[0, 0] % 7, 0)), a + b),
    "scattered": lambda a, b: (a.at[b[0] % 9].add(a), b.at[b[1] % 9].add(1)),
    "looped": lambda a, b: lax.fori_loop(0, 3, lambda i, x: (x[1], x[0] + a), (a, b)),
    "branched": lambda a, b: lax.cond(a[0, 0] < b[0, 0], lambda: (b, a), lambda: (b.T, a * 2)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_donated_arguments(name):
    arrays = [varied(37, 37, dtype="int32", seed=seed) for seed in range(2)]
    donated = [jax.device_put(x.copy()) for x in arrays]
    actual = run(PROGRAMS[name], *donated, donate_argnums=(0, 1))
    assert_same(actual, run_on_cpu(PROGRAMS[name], *arrays))
    assert all(x.is_deleted() for x in donated)


@pytest.mark.parametrize("name", ["updated", "scattered", "looped"])
def test_arguments_that_are_not_donated_stay_as_they_were(name):
    arrays = [varied(37, 37, dtype="int32", seed=seed) for seed in range(2)]
    kept = [jax.device_put(x.copy()) for x in arrays]
    jax.block_until_ready(run(PROGRAMS[name], *kept))
    assert_same(kept, arrays)


def test_donating_one_result_leaves_its_twin():
    x = varied(50, dtype="int32")
    argument = jnp.asarray(x)
    first, second, same = run(lambda x: (x + 1, x + 1, x), argument)
    doubled = run(lambda a, b: (a * 2, b * 2), first, same, donate_argnums=(0, 1))
    assert_same((doubled, second, argument), (((x + 1) * 2, x * 2), x + 1, x))


def test_a_chain_of_steps_that_nothing_waits_for():
    step = jax.jit(lambda x, i: x.at[i % 7].add(x[::-1].sum()), donate_argnums=0)
    expected = varied(7, dtype="int32")
    x = jax.device_put(expected.copy())
    for i in range(50):
        x = step(x, i)
        expected[i % 7 :][:1] += expected.sum(dtype="int32")
    assert_same(x, expected)


def test_many_small_updates_in_place():
    def step(count, weights):
        return count + 1, [w * 2 + count for w in weights]

    weights = [small(*shape) for shape in [(5,), (3, 100), (300,), (), (2, 3, 4)]]
    result = run(step, np.float32(3), weights, donate_argnums=(0, 1))
    assert_same(result, step(np.float32(3), weights))
