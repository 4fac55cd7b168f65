"""Random Pallas kernels on blocks whose sizes are powers of two, which a card keeps in registers.

All values stay small whole numbers, so every type and every order of sums gives the same result.
"""

import os
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import assert_same, run_on_cpu
from jax import lax
from jax.experimental import pallas as pl

pytestmark = pytest.mark.usefixtures("device")

SEEDS = range(*map(int, os.environ.get("PALLAS_SEEDS", "8").split(":")))
SIDE = 64


def wrapped(x):
    return (x.astype("int32") % 7 - 3).astype("float32")


class Program:
    """Its steps take a block, a way to read others, and a number for the item and the trip."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def side(self):
        return self.random.choice([16, 32, 64])

    def part(self, read, i, rows, columns):
        if self.random.random() < 0.4:
            return read(i, columns, rows).T
        return read(i, rows, columns)

    def product(self, x, read, i, columns=None):
        kind = self.random.choice(["float16", "bfloat16", "float16", "float32", "int8"])
        y = self.part(read, i, x.shape[1], columns or self.side()).astype(kind)
        sums = "int32" if kind == "int8" else "float32"
        if self.random.random() < 0.3:
            return wrapped(jnp.dot(y.T, x.astype(kind).T, preferred_element_type=sums).T)
        return wrapped(jnp.dot(x.astype(kind), y, preferred_element_type=sums))

    def reduction(self, x, _read, _i):
        reduce = self.random.choice([jnp.sum, jnp.max, jnp.min])
        return wrapped(x + reduce(x, self.random.choice([0, 1, None]), keepdims=True))

    def mixture(self, x, read, i):
        ramp = lax.broadcasted_iota("int32", x.shape, self.random.randrange(2))
        return jnp.where(ramp % 3 == i % 3, x, wrapped(x * self.part(read, i, *x.shape)))

    def view(self, x, _read, _i):
        rows, columns = x.shape
        return self.random.choice(
            [
                lambda: x.reshape(columns, rows).T,
                lambda: x.reshape(rows, 4, -1).transpose(2, 0, 1).reshape(x.shape),
                lambda: wrapped(x + x.T.reshape(x.shape)),
                lambda: jnp.roll(x, 3, 1),
                lambda: wrapped(x[::-1] + x[:, 1:2]),
            ]
        )()

    def loop(self, x, read, i):
        def trip(j, carry):
            y, total = carry
            y = self.steps(y if self.random.random() < 0.5 else x, read, i + j, depth=1)
            return y, total + y.sum(1)

        y, total = lax.fori_loop(0, self.random.choice([3, i + 1]), trip, (x, x[:, 0]))
        return wrapped(y + total[:, None])

    def branch(self, x, read, i):
        return lax.cond(i % 2 == 0, lambda: self.steps(x, read, i, depth=1), lambda: -x)

    def steps(self, x, read, i, depth=0):
        for _ in range(2 if depth else 4):
            choices = [self.reduction, self.mixture, self.view]
            if depth:
                choices += [lambda x, *rest: self.product(x, *rest, x.shape[1])] * 2
            else:
                choices += [self.product, self.product, self.loop, self.branch]
            x = self.random.choice(choices)(x, read, i)
        return x

    def run(self, read, i):
        return self.steps(self.part(read, i, self.side(), self.side()), read, i)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_kernel(seed):
    def kernel(x, out):
        def read(i, rows, columns):
            return x[pl.ds(i, rows), pl.ds(8 * (i % 2), columns)]

        out[...] = Program(seed).run(read, pl.program_id(0))
        if seed % 2:
            out[...] += out[...][::-1, ::-1]

    def plain(x, i):
        def read(i, rows, columns):
            return lax.dynamic_slice(x, (i, 8 * (i % 2)), (rows, columns))

        y = Program(seed).run(read, i)
        return y + y[::-1, ::-1] if seed % 2 else y

    x = np.random.default_rng(seed).integers(-3, 4, (SIDE + 8, SIDE + 8)).astype("float32")
    expected = run_on_cpu(lambda x: lax.map(lambda i: plain(x, i), jnp.arange(3, dtype="i4")), x)
    block = pl.BlockSpec((None, *expected.shape[1:]), lambda i: (i, 0, 0))
    shape = jax.ShapeDtypeStruct(expected.shape, expected.dtype)
    assert_same(pl.pallas_call(kernel, shape, grid=(3,), out_specs=block)(x), expected)


def long_chain(x):
    for i in range(1500):
        x = (x + i) ^ 5
    return x


@pytest.mark.parametrize("body", [long_chain, lambda x: lax.associative_scan(jnp.add, x, axis=1)])
def test_a_kernel_that_is_too_long_to_unroll(body):
    def kernel(x, out):
        out[...] = body(x[...])

    x, row = (
        np.arange(2048, dtype="int32").reshape(2, -1),
        pl.BlockSpec((1, 1024), lambda i: (i, 0)),
    )
    call = pl.pallas_call(kernel, x, grid=(2,), in_specs=[row], out_specs=row)
    assert_same(call(x), np.asarray(body(x)))
