"""Programs that must fit a card. Most are only compiled, for one that is absent."""

import sys

import jax
import jax.numpy as jnp
import pytest
from fresh_process import KERMES, run_fresh
from jax import lax, nn
from jax.experimental import topologies


def shape(*dims, dtype="float32"):
    return jax.ShapeDtypeStruct(dims, jnp.dtype(dtype))


def temporary_mib(function, *arguments, **options):
    card = topologies.get_topology_desc("gfx1100", "kermes").devices[0]
    place = jax.sharding.SingleDeviceSharding(card)
    arguments = jax.tree.map(lambda x: x.update(sharding=place), arguments)
    compiled = jax.jit(function, **options).lower(*arguments).compile()
    return compiled.memory_analysis().temp_size_in_bytes / 2**20


def attend(q, k, v):
    return nn.dot_product_attention(q, k, v, is_causal=True)


def in_a_scan(q, k, v):
    return lax.scan(lambda x, _: (attend(x, k, v), None), q, length=2)[0]


@pytest.mark.parametrize(("function", "head"), [(attend, 64), (attend, 256), (in_a_scan, 64)])
def test_the_gradient_of_attention_grows_with_the_length(function, head):
    q = shape(1, 16384, 1024 // head, head, dtype="bfloat16")  # 32 MiB. Its scores take gigabytes.
    gradient = jax.grad(lambda *qkv: jnp.square(function(*qkv).astype("float32")).sum(), (0, 1, 2))
    assert temporary_mib(gradient, q, q, q) <= 16 * 32


def test_experts_need_no_copy_of_the_rows():
    rows, weights = shape(16384, 2048, dtype="bfloat16"), shape(64, 2048, 1024, dtype="bfloat16")
    gradient = jax.grad(lambda *x: jnp.square(lax.ragged_dot(*x)).sum(), (0, 1))
    assert temporary_mib(gradient, rows, weights, shape(64, dtype="int32")) <= 3 * 64


def test_pairs_that_are_only_summed_are_not_stored():
    gradient = jax.grad(lambda x: (1 / (((x[:, None] - x) ** 2).sum(-1) + 0.1)).sum())
    assert temporary_mib(gradient, shape(20000, 3)) <= 16


def test_many_rows_are_sorted_in_turns():
    assert temporary_mib(jnp.sort, shape(2684, 100000)) <= 1024


def test_siblings_take_turns():
    def sums(distances, y):
        return [(jnp.exp(-distances * k) @ y).sum() for k in range(1, 9)]

    assert temporary_mib(sums, shape(4096, 4096), shape(4096, 64)) <= 2 * 64


def test_a_checkpoint_keeps_only_its_inputs():
    def block(scale, x):
        for i in range(4):
            x = jnp.sin(x * scale + i)
        return x

    def loss(scales, x):
        for scale in scales:
            x = jax.checkpoint(block)(scale, x)
        return (x**2).mean()

    assert temporary_mib(jax.grad(loss), [shape(256)] * 12, shape(8192, 256)) <= (12 + 12) * 8


def test_an_activation_keeps_its_input_and_its_result():
    def loss(weights, x):
        for w in weights:
            x = nn.gelu(x @ w)
        return (x**2).mean()

    assert temporary_mib(jax.grad(loss), [shape(256, 256)] * 8, shape(8192, 256)) <= (2 * 8 + 2) * 8


def test_a_program_that_would_not_fit_computes_arrays_again():
    def loss(weights, x):
        for up, down in weights:
            x += nn.gelu(x @ up) @ down
        return (x**2).mean()

    # Each layer would keep 2.25 GiB, and the card has 24.
    weights = [(shape(1024, 4096), shape(4096, 1024))] * 24
    assert temporary_mib(jax.grad(loss), weights, shape(65536, 1024)) <= 22 << 10


CROWDED = """
import jax, jax.numpy as jnp, numpy as np

def loss(weights, x, ballast):
    for w in weights:
        x += jax.nn.gelu(jax.nn.standardize(x) @ w)
    return (x**2).mean() * ballast[7]

random = np.random.default_rng(0)
weights = list(random.normal(0, 0.2, (10, 16, 16)).astype("f4"))
x = random.random((16384, 16), "f4")
gradient, results, sizes = jax.jit(jax.grad(loss)), [], []
for mib in 1, 960:
    arguments = weights, x, np.ones(mib << 18, "f4")
    sizes.append(gradient.lower(*arguments).compile().memory_analysis().temp_size_in_bytes)
    results.append(np.array(gradient(*arguments)))
assert sizes[1] < 0.6 * sizes[0], sizes
np.testing.assert_allclose(*results, atol=1e-5 * abs(results[0]).max())
"""


def test_arrays_that_are_computed_again_give_the_same_gradient():
    sim = KERMES, "sim", "gfx942", "--set", "memory=1100M", "--"
    done = run_fresh(*sim, sys.executable, "-c", CROWDED, JAX_PLATFORMS="kermes")
    assert done.returncode == 0, done.stderr


def test_a_cross_entropy_stores_only_the_logits_and_their_gradient():
    def loss(w, x, labels):
        logs = nn.log_softmax((x @ w).astype("float32"))
        return -jnp.take_along_axis(logs, labels[:, None], -1).mean()

    w, x = shape(512, 32768, dtype="bfloat16"), shape(4096, 512, dtype="bfloat16")
    assert temporary_mib(jax.grad(loss, (0, 1)), w, x, shape(4096, dtype="int32")) <= 2.2 * 256


def test_donated_weights_are_updated_after_their_last_use():
    def step(weights, x):
        gradients = jax.grad(lambda ws: jnp.square(jnp.tanh(x @ ws[0]) @ ws[1]).sum())(weights)
        return jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradients)

    weights = [shape(4096, 4096)] * 2
    assert temporary_mib(step, weights, shape(32, 4096), donate_argnums=0) < 64


def test_a_loop_writes_a_table_in_place():
    def under_a_branch(table):
        def step(i, table):
            return lax.cond(i % 10 == 0, lambda t: t.at[i].set(1), lambda t: t, table)

        return lax.fori_loop(0, 500, step, table)

    def after_a_read(table):
        return lax.scan(lambda t, i: (t.at[i].set(1), t[i].sum()), table, jnp.arange(500))

    def rows(table):
        return lax.scan(
            lambda h, i: (jnp.tanh(h + table[i]), None), jnp.zeros(4096), jnp.arange(50)
        )[0].sum()

    for function in under_a_branch, after_a_read, jax.grad(rows):
        assert temporary_mib(function, shape(4096, 4096), donate_argnums=0) < 8
