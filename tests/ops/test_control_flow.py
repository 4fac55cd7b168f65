import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import check, compiled, with_gradients
from inputs import between, small, varied
from jax import lax

# Ways for a loop's body to get its three carries from the last three, which a planner that
# updates them in place has to get right.
BODIES = {
    "swapped": lambda i, a, b, c: (b, a, c + 1),
    "rotated": lambda i, a, b, c: (b, c, a),
    "duplicated": lambda i, a, b, c: (a + b + c,) * 3,
    "copied": lambda i, a, b, c: (a + c, a, a),
    "passed through": lambda i, a, b, c: (a, b + a, c),
    "fibonacci": lambda i, a, b, c: (b, a + b, c * a),
    "each reads the others": lambda i, a, b, c: (b + c, a - c, a * b),
    "transposed": lambda i, a, b, c: (a.T, b.T + b, c[::-1] + i),
    "rolled": lambda i, a, b, c: (jnp.roll(a, 1, 0), jnp.roll(b, -1, 1) + 1, c - c[0]),
    "multiplied": lambda i, a, b, c: (a @ b, b @ b, c + a @ c),
    "reduced": lambda i, a, b, c: (a - a.sum(0), b - b.max(1, keepdims=True), c + c.sum()),
    "updated": lambda i, a, b, c: (a.at[i].set(a[i + 1]), b.at[:, i].set(b[i]), c + a),
    "scattered": lambda i, a, b, c: (a.at[b[0] % 5].add(a), b + a, c.at[c[0] % 5].add(1)),
    "reset": lambda i, a, b, c: (jnp.ones_like(a), jnp.full_like(b, i), c + a + b),
}


def squares():
    return [varied(18, 18, dtype="int32", seed=seed) for seed in range(3)]


@pytest.mark.parametrize("body", BODIES)
def test_loop_carries(body):
    def program(count, a, b, c):
        shared = a + 1
        carries = lax.fori_loop(0, count, lambda i, x: BODIES[body](i, *x), (shared, b, shared))
        again = lax.fori_loop(0, count, lambda i, x: BODIES[body](i, *x), (*carries[:2], c))
        return again, carries[0], shared, b

    for count in np.int32([0, 1, 4]):
        check(program, count, *squares())


def test_while_with_a_condition_on_the_data():
    def collatz_steps(n):
        def step(state):
            n, count = state
            return jnp.where(n % 2 == 0, n // 2, 3 * n + 1), count + 1

        return lax.while_loop(lambda state: state[0] != 1, step, (n, 0))[1]

    def program(n, x):
        return {
            "scalar": collatz_steps(n[5]),
            "batched": jax.vmap(collatz_steps)(n),
            "a reduction": lax.while_loop(lambda x: x.sum() < 1000, lambda x: abs(x) * 2, x),
            "a carried flag": lax.while_loop(
                lambda s: s[0], lambda s: (s[1] < 3, s[1] + 1), (n[0] > 0, 0)
            ),
            "never": lax.while_loop(lambda x: False, lambda x: x + 1, x),
        }

    check(program, np.arange(1, 9, dtype="int32"), small(5, 7))


def test_scan():
    def program(start, xs):
        def step(carry, x):
            return carry * 2 + x, (carry, x.sum())

        def nested(carry, x):
            return lax.scan(lambda c, v: (c + v, c[0]), carry, x)

        return {
            "forward": lax.scan(step, start, xs),
            "reverse": lax.scan(step, start, xs, reverse=True),
            "unrolled": lax.scan(step, start, xs, unroll=3),
            "one step": lax.scan(step, start, xs[:1]),
            "no steps": lax.scan(step, start, xs[:0]),
            "no inputs": lax.scan(lambda c, _: (c + xs[0], c), start, length=4),
            "an empty carry": lax.scan(lambda c, x: (c * 2, x + c.sum()), start[:0], xs),
            "nested": lax.scan(nested, start, xs[:3, :4]),
            "gradient": with_gradients(lambda *a: lax.scan(step, *a)[1][0], start, xs),
        }

    check(program, small(19), small(7, 19))


def test_cond():
    def program(flag, a, b):
        y = a * 3
        return {
            "computed": lax.cond(flag, lambda: a @ b, lambda: a - b.T),
            "an operand": lax.cond(flag, lambda: a, lambda: b),
            "swapped": lax.cond(flag, lambda: (y, b), lambda: (b, y)),
            "duplicated": lax.cond(flag, lambda: (a + 1,) * 2, lambda: (y, y)),
            "constant": lax.cond(flag, lambda: 1, lambda: 2),
            "updated, the old still live": lax.cond(flag, lambda: y.at[2].set(0), lambda: y) + y,
            "nested": lax.cond(flag, lambda: lax.cond(a.sum() > 0, lambda: -a, lambda: b), a.copy),
            "around a loop": lax.cond(
                flag, lambda: lax.fori_loop(0, 3, lambda i, x: x * 2 + i, b), lambda: b
            ),
        }

    for flag in np.array([False, True]):
        check(program, flag, *squares()[:2])


def test_switch():
    branches = [lambda x: x + 1, lambda x: x.T, lambda x: x, jnp.zeros_like, lambda x: x @ x]

    def program(index, indices, x):
        return {
            "once": lax.switch(index, branches, x),
            "in a loop": lax.scan(lambda x, i: (lax.switch(i, branches, x), x[0]), x, indices),
            "batched": jax.vmap(lambda i: lax.switch(i, branches, x))(indices),
        }

    for index in np.int32([-1, 0, 1, 2, 3, 4, 9]):
        check(program, index, np.roll(between(-1, 5, 6), index), squares()[0])


def test_rematerialisation_and_barriers():
    def program(x, w):
        layer = jax.checkpoint(lambda x, w: jax.nn.relu(x @ w))
        kept = lax.optimization_barrier((x + 1, w, w))
        return with_gradients(lambda x, w: layer(layer(x, w), w), x, w), kept

    check(program, small(5, 9), small(9, 9))


def test_a_small_loop_with_tables_a_branch_and_an_inner_loop():
    table, matrix = np.arange(5, dtype="int32") ** 2, np.array([[1, 2], [3, 1]], "int32")

    def step(state, x):
        state = lax.fori_loop(0, 3, lambda i, s: (matrix @ s + jnp.asarray(table)[i]) % 101, state)
        state = lax.cond(x > 0, lambda s: s + table[3:], lambda s: s[::-1], state)
        return state, state.sum()

    check(lambda s, xs: lax.scan(step, s, xs), np.int32([1, 2]), small(40, dtype="int32"))


@pytest.mark.large
@pytest.mark.parametrize("trips", [0, 1_000_003])
def test_a_long_small_loop_is_resumed_where_it_paused(trips):
    def program(x, n):
        def step(i, x):
            return x * 3 + i

        return lax.fori_loop(0, trips, step, x), lax.fori_loop(0, n, step, x)

    check(program, np.int32([1, 2, 3]), np.int32(trips))


def test_a_small_loop_with_a_long_body():
    """The host compiles it in parts, which share its arrays."""

    def body(trip, x):
        for i in range(40):
            x = (jnp.roll(x, i) + x.max() * trip) % 1009
            if i % 16 == 0:
                x = lax.cond(x[0] % 2 == 0, lambda x: x + x.sum(), lambda x: x[::-1], x)
        return x

    check(lambda x: lax.fori_loop(0, 4, body, x), np.arange(24, dtype="int32"))


@pytest.mark.parametrize("trips", [0, 3])
def test_loops_with_work_that_no_trip_changes(trips, tmp_path):
    def iterate(x, y, w, trips):
        def outer(i, w):
            def inner(_, v):
                return (v + y @ x + (x @ w) @ x + jnp.exp(0 * y).sum()) % 5

            return lax.fori_loop(0, 2, inner, w + i)

        return lax.fori_loop(0, trips, outer, w)

    arguments = small(100, 5), small(100, seed=1), small(5, seed=2), np.int32(trips)
    check(iterate, *arguments)
    before_loops = compiled(iterate, arguments, tmp_path).split(" while ")[0]
    assert " exp " in before_loops and "f32[5, 100]" in before_loops
