"""Loops and branches that a card decides by itself, counted by the doorbells that they need."""

import re

import pytest
from fresh_process import run_jax

PROGRAMS = """
    import sys
    from jax import lax

    def newton(x):
        return lax.while_loop(lambda y: abs(y * y - x) > 1e-4 * x, lambda y: (y + x / y) / 2, x)

    def nested(x):
        step = lambda s: (s[0] + 1, s[1] + newton(s[0]))
        return lax.while_loop(lambda s: s[0] < 100, step, (x, x))

    def checked(x):
        def step(i, x):
            return lax.cond(x < 0, lambda: jax.pure_callback(abs, x, x), lambda: newton(x + i))

        return lax.fori_loop(0, 100, step, x)

    def into_a_table(x):
        def step(i, table):
            return lax.cond(i % 3 == 0, lambda t: t.at[i].set(newton(x + i)), lambda t: t, table)

        return lax.fori_loop(0, 100, step, jnp.zeros((128, 256)))

    def with_a_solve(x):
        def step(i, v):
            return jnp.linalg.solve(jnp.eye(3) + jnp.outer(v, v), jnp.sort(v)) + newton(x)

        return lax.fori_loop(0, 30, step, jnp.arange(3.0))

    def large_trips(x):
        return lax.while_loop(lambda v: v[0] < 200, lambda v: jnp.roll(v, 1) + 1, jnp.full(4200, x))

    def large_branches(x):
        def step(i, v):
            return lax.cond(v[0] % 3 == 0, lambda v: v + 2, lambda v: v[::-1] + 1, v)

        return lax.fori_loop(0, 100, step, jnp.full(4200, x))

    one = jnp.float32(0) + 1
    for program in nested, checked, into_a_table, with_a_solve, large_trips, large_branches:
        f = jax.jit(program)
        jax.block_until_ready(f(one))
        print("begin", program.__name__, file=sys.stderr, flush=True)
        jax.block_until_ready(f(one))
        print("end", file=sys.stderr, flush=True)
"""


@pytest.fixture(scope="module")
def doorbells():
    log = run_jax(PROGRAMS, cards="gfx1100 races=on", KERMES_LOG="debug").stderr
    runs = re.findall(r"^begin (\w+)(.*?)^end$", log, re.DOTALL | re.MULTILINE)
    return {name: lines.count("doorbell for") for name, lines in runs}


@pytest.mark.parametrize("program", ["nested", "checked", "into_a_table", "with_a_solve"])
def test_a_small_nest_is_one_kernel(doorbells, program):
    assert 0 < doorbells[program] < 10


@pytest.mark.parametrize("program", ["large_trips", "large_branches"])
def test_larger_trips_are_submitted_ahead(doorbells, program):
    assert 0 < doorbells[program] < 25
