"""Checks scatters whose updates meet against NumPy, and prints a checksum of each result's bits."""

import zlib

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

random = np.random.default_rng(0)

# The first four may be folded in any grouping. Doubling may not, and nor may overwriting.
COMBINERS = {
    "add": (lax.scatter_add, np.add),
    "sub": (lax.scatter_sub, np.subtract),
    "mul": (lax.scatter_mul, np.multiply),
    "max": (lax.scatter_max, np.maximum),
    "set": (lax.scatter, lambda old, new: new),
    "double": (None, lambda old, new: 2 * old - new),
}


def scatter_with(combine, operand, indices, updates, numbers, mode):
    scalar = jax.ShapeDtypeStruct((), operand.dtype)
    plain = jax.make_jaxpr(lambda *arrays: lax.scatter(*arrays, numbers, mode=mode))
    parameters = plain(operand, indices, updates).eqns[-1].params
    combiner = {"update_jaxpr": jax.make_jaxpr(combine)(scalar, scalar).jaxpr}
    return lax.scatter_p.bind(operand, indices, updates, **parameters | combiner)


def check(name, result, expected, tolerance):
    result = np.asarray(result)
    wide = result.astype(expected.dtype)
    np.testing.assert_allclose(wide, expected, rtol=tolerance, atol=tolerance, err_msg=name)
    print(name, zlib.crc32(result.tobytes()))


def random_scatter(name, roles, index_type):
    """Each of the operand's dimensions has a role: batch, indexed, a window, or those two."""
    scatter, combine = COMBINERS[name]
    shape = random.integers(2, 6, len(roles))
    batched, indexed, windowed = ([i for i, r in enumerate(roles) if c in r] for c in "biw")
    indexed = [int(dim) for dim in random.permutation(indexed)]
    window = [int(random.integers(1, shape[dim] + 1)) for dim in windowed]
    batch = [int(random.integers(20, 40) if name != "double" else 9), *shape[batched]]
    places = np.sort(random.permutation(len(batch) + len(window))[: len(window)])
    numbers = lax.ScatterDimensionNumbers(
        update_window_dims=tuple(places.tolist()),
        inserted_window_dims=tuple(i for i, r in enumerate(roles) if r in ("i", "")),
        scatter_dims_to_operand_dims=tuple(indexed),
        operand_batching_dims=tuple(batched),
        scatter_indices_batching_dims=tuple(range(1, len(batch))),
    )
    operand = random.uniform(0.5, 1.5, shape).astype(np.float32)
    indices = random.integers(-1, shape[indexed] + 1, (*batch, len(indexed))).astype(index_type)
    updates = random.uniform(0.9, 1.1, (*batch, *window)).astype(np.float32)

    expected = operand.astype(np.float64)
    for at in np.ndindex(*batch):
        start, size = np.zeros(len(roles), int), np.ones(len(roles), int)
        start[batched], start[indexed], size[windowed] = at[1:], indices[at], window
        if (start >= 0).all() and (start + size <= shape).all():
            part = tuple(map(slice, start, start + size))
            expected[part] = combine(expected[part], updates[at].reshape(size))

    def function(*arrays):
        mode = lax.GatherScatterMode.FILL_OR_DROP
        if scatter:
            return scatter(*arrays, numbers, mode=mode)
        return scatter_with(combine, *arrays, numbers, mode)

    updates = np.moveaxis(updates, range(len(batch), updates.ndim), places)
    check(f"{name} {roles}", jax.jit(function)(operand, indices, updates), expected, 1e-4)


def embedding_gradient(dtype, tokens, width, tolerance):
    """Half of the tokens are padding."""
    ids = random.integers(0, 50, tokens) * (random.random(tokens) < 0.5)
    cotangent = random.uniform(0, 1, (tokens, width)).astype(dtype)
    expected = np.zeros((50, width), np.complex128)
    np.add.at(expected, ids, cotangent.astype(expected.dtype))

    def gradient(ids, cotangent):
        return jax.vjp(lambda table: table[ids], jnp.zeros((50, width), dtype))[1](cotangent)[0]

    check(f"embedding {dtype}", jax.jit(gradient)(ids, cotangent), expected, tolerance)


def in_a_loop():
    """A small loop is one kernel, with its scatter inside."""
    ids, terms = random.integers(0, 3, 500), random.uniform(0, 1, 500).astype(np.float32)

    def loop(ids, terms):
        return lax.fori_loop(0, 3, lambda _, x: x.at[ids].add(terms), jnp.zeros(3))

    check("loop", jax.jit(loop)(ids, terms), 3 * np.bincount(ids, terms), 1e-5)


def overlapping_pool_gradient():
    x, weights = random.standard_normal((2, 1000), np.float32)

    def loss(x):
        return lax.reduce_window(x, -np.inf, lax.max, (9,), (1,), "SAME") @ weights

    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 4, constant_values=-np.inf), 9)
    expected = np.bincount(np.arange(1000) + windows.argmax(1) - 4, weights, 1000)
    check("pool", jax.jit(jax.grad(loss))(x), expected, 1e-5)


def updates_that_would_overflow_without_the_target():
    def program(x, ids, terms, y, factors):
        return x.at[ids[:2]].add(terms), y.at[ids].multiply(factors)

    x, terms = np.float16([-60000, 0]), np.float16([40000, 40000])
    y, factors = np.float32([2**-125, 0]), np.full(200, 2, np.float32)
    total, product = jax.jit(program)(x, np.zeros(200, np.int32), terms, y, factors)
    check("total", total, np.array([20000, 0]), 0)
    check("product", product, np.array([2.0**75, 0]), 0)


if __name__ == "__main__":
    LAYOUTS = [["i"], ["w", "iw"], ["i", "b", "w"], ["iw", "", "b", "i"], ["w"], ["iw", "iw", "w"]]
    for turn, roles in enumerate(LAYOUTS):
        random_scatter("add", roles, [np.int32, np.int8, np.uint32][turn % 3])
        random_scatter(["mul", "double", "set", "double", "sub", "max"][turn], roles, np.int32)
    embedding_gradient(np.float32, 5000, 8, 1e-5)
    embedding_gradient(jnp.bfloat16, 700, 24, 1e-2)
    embedding_gradient(np.complex64, 100, 3, 1e-5)
    in_a_loop()
    updates_that_would_overflow_without_the_target()
    overlapping_pool_gradient()
