"""Nests of loops and branches: in one kernel that pauses, and as guarded launches."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import check
from inputs import varied
from jax import lax

PRIME = 1009


def on_the_host(x):
    return (x[::-1] + 7) % PRIME


def random_nest(rng, depth, calls_the_host):
    """A function from a state to a state: a key, a vector, and a table with rows of that length."""

    def mix(key, x, table):
        return (key * 31 + x[3] + 1) % PRIME, (jnp.roll(x, 1) * 3 + key + x.max()) % PRIME, table

    def write(key, x, table):
        return key + 1, (x + table[key % 7]) % PRIME, table.at[key % len(table)].set(x)

    def call(key, x, table):
        return key, jax.pure_callback(on_the_host, jax.typeof(x), x), table

    if depth == 0:
        return rng.choice([mix, write, call if calls_the_host else mix])
    first, second = (random_nest(rng, depth - 1, calls_the_host) for _ in range(2))

    def until(*state):
        def step(carry):
            return carry[0] - 1 - carry[1][0] % 2, second(*carry[1])

        state = first(*state)
        return lax.while_loop(lambda carry: carry[0] > 0, step, (state[0] % 7, state))[1]

    def counted(*state):
        return second(*lax.fori_loop(0, 3, lambda _, s: first(*s), state))

    def branch(*state):
        return lax.switch(state[0] % 5 - 1, [first, lambda *s: s, second], *mix(*state))

    return rng.choice([until, until, counted, branch, branch])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("length", "rows", "calls_the_host"), [(6, 3000, False), (70, 9, True), (4100, 9, False)]
)
def test_random_nests(seed, length, rows, calls_the_host):
    nest = random_nest(random.Random(seed * length), 2, calls_the_host)

    def program(count, x, table):
        return lax.fori_loop(0, count, lambda i, s: nest(s[0] + i, *s[1:]), (count, x, table))

    arrays = [abs(varied(*shape, dtype="int32")) % PRIME for shape in ((length,), (rows, length))]
    check(program, np.int32(6), *arrays)


@pytest.mark.parametrize("trips", [0, 1, 4, 5, 13])
def test_trips_that_are_submitted_in_vain_change_nothing(trips):
    def program(count, a, b):
        return lax.while_loop(
            lambda s: s[0] < count, lambda s: (s[0] + 1, s[2], s[1] * 3), (0, a, b)
        )

    check(program, np.int32(trips), *(varied(4100, dtype="int32", seed=seed) for seed in (0, 1)))


def test_a_callback_in_a_small_loop_runs_only_on_its_trips():
    seen = []

    def step(i, x):
        lax.cond(
            i % 40 == 7, lambda: jax.debug.callback(lambda *a: seen.append(a), i, x), lambda: None
        )
        return x + i

    total = jax.jit(lambda x: lax.fori_loop(0, 100, step, x))(np.int32(0))
    assert total == 4950
    assert [(int(i), int(x)) for i, x in seen] == [(7, 21), (47, 1081), (87, 3741)]


@pytest.mark.large
def test_a_long_nest_is_resumed_within_its_inner_loops():
    def program(count, x):
        def inner(i, x):
            return lax.cond(
                i % 3 == 0,
                lambda x: lax.fori_loop(0, 30_000, lambda j, y: y * 3 + j, x),
                lambda x: lax.fori_loop(0, count * 9_000, lambda j, y: y[::-1] + i * j, x),
                x,
            )

        return lax.scan(lambda x, i: (inner(i, x), x), x, jnp.arange(7))

    check(program, np.int32(5), np.int32([1, 2, 3]))


@pytest.mark.parametrize("trips", [6, 7, 8])
def test_large_carries_that_take_turns(trips):
    def program(a, b, c):
        def loop(step):
            return lax.fori_loop(0, trips, lambda i, s: step(i, *s), (a, b, c))

        return {
            "leapfrog": loop(lambda i, a, b, c: (jnp.roll(a, 1) * 2 - b + i, a, c)),
            "rotated": loop(lambda i, a, b, c: (b, c, a + i)),
        }

    check(program, *(varied(4100, dtype="int32", seed=seed) for seed in range(3)))


def test_large_carries_take_turns_in_a_loop_with_no_count():
    def program(trips, a, b, c):
        def loop(step):
            return lax.fori_loop(0, trips, lambda i, s: step(i, *s), (a, b, c))

        return {
            "leapfrog": loop(lambda i, a, b, c: (jnp.roll(a, 1) * 2 - b + i, a, c)),
            "rotated": loop(lambda i, a, b, c: (b, c, a + i)),
            "used twice": loop(lambda i, a, b, c: (b + c + i, a, a)),
        }

    arrays = [varied(4100, dtype="int32", seed=seed) for seed in range(3)]
    for trips in range(5):
        check(program, np.int32(trips), *arrays)
