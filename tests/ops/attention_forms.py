"""Attention, in the forms that frameworks and people write it."""

import flax.linen
import jax
import jax.numpy as jnp
from harness import Roundings, compiled
from inputs import normal, small

attend = jax.nn.dot_product_attention
WITHIN = {"float32": Roundings(16), "float16": Roundings(2), "bfloat16": Roundings(2)}


def fused_ops(function, arguments, folder):
    return compiled(function, arguments, folder).count("= attention ")


def inputs(queries, keys, depth, features=None, dtype="float32", heads=(2, 2), batch=1):
    """As [batch, length, heads, width]."""
    shapes = [(queries, heads[0], depth), (keys, heads[1], depth)]
    shapes.append((keys, heads[1], features or depth))
    return [normal(batch, *shape, dtype=dtype, seed=i) for i, shape in enumerate(shapes)]


def by_hand(q, k, v, softmax=jax.nn.softmax):
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type="float32")
    weights = softmax(scores * q.shape[-1] ** -0.5).astype(v.dtype)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


def capped_with_slopes(q, k, v):
    def softmax(s):
        distance = abs(jnp.arange(s.shape[2])[:, None] - jnp.arange(s.shape[3]))
        slopes = jnp.array([0.5, 0.125])[:, None, None]
        return jax.nn.softmax(3 * jnp.tanh(s / 3) - slopes * distance)

    return by_hand(q, k, v, softmax)


def keys_first(q, k, v):
    q, k, v = (x[0].transpose(2, 1, 0) for x in (q, k, v))
    q, k, v = jax.lax.optimization_barrier((q + 1, k + 1, v + 1))
    weights = jax.nn.softmax(jnp.einsum("dhk,dhq->kqh", k, q) / 8, axis=0)
    return jnp.tanh(jnp.einsum("kqh,fhk->hfq", weights, v))


def heads_in_the_batch(q, k, v, bias):
    def merged(x):
        return x.transpose(0, 2, 1, 3).reshape(-1, x.shape[1], x.shape[3])

    scores = (merged(q) @ merged(k).mT / 4).reshape(2, 3, q.shape[1], -1) + bias
    weights = jax.nn.softmax(scores.reshape(-1, k.shape[1]))
    return weights.reshape(6, q.shape[1], -1) @ merged(v)


def over_an_image(q, k, v):
    q, k, v = (x.reshape(6, 7, 2, -1) for x in (q, k, v))
    weights = jax.nn.softmax(jnp.einsum("yxhd,jihd->hyxji", q, k) / 4, axis=(3, 4))
    return jnp.einsum("hyxji,jihd->yxhd", weights, v)


def in_layers(q, k, v):
    return jax.lax.fori_loop(0, 2, lambda _, x: x + attend(x, k, v), q)


def with_dropout(q, k, v, kept):
    return by_hand(q, k, v, lambda s: jnp.where(kept, jax.nn.softmax(s) / 0.5, 0))


def with_flax(q, k, v, bias, mask):
    return flax.linen.dot_product_attention(q, k, v, bias, mask)


def mask_with_empty_rows(*shape):
    mask = small(*shape, dtype="bool")
    mask[..., ::7, :] = False
    mask[..., 1::7, :-3] = False
    return mask
