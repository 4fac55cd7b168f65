"""Programs that must fit a card. They are only compiled, for one that is absent."""

import jax
import jax.numpy as jnp
import pytest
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
