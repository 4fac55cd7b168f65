"""Typical JAX programs, for benchmarks on any platform.

Each entry of PROGRAMS takes a generator of random numbers and a scale, and returns a function to
jit and its arguments. At scale 1 they suit a data-centre GPU; each doubling of the scale halves
their longer dimensions, so 4 suits a CPU, and 64 an interpreter.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn
from numpy.random import Generator
from numpy.typing import NDArray

Program = tuple[Callable[..., Any], tuple[Any, ...]]
Weights = dict[str, Any]

PROGRAMS: dict[str, Callable[[Generator, int], Program]] = {}


def program(make: Callable[[Generator, int], Program]) -> Callable[[Generator, int], Program]:
    PROGRAMS[make.__name__] = make
    return make


def noise(rng: Generator, *shape: int, dtype: Any = np.float32) -> NDArray[Any]:
    return rng.standard_normal(shape, np.float32).astype(dtype)


def dense(rng: Generator, *shape: int, dtype: Any = np.float32) -> NDArray[Any]:
    """Weights that keep the size of what they multiply."""
    weights: NDArray[Any] = noise(rng, *shape) * np.sqrt(shape[-1] / np.prod(shape))
    return weights.astype(dtype)


def rms_norm(x: Array) -> Array:
    wide = x.astype(jnp.float32)
    return (wide * lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + 1e-6)).astype(x.dtype)


@program
def matmul_f32(rng: Generator, scale: int) -> Program:
    n = 4096 // scale
    return jnp.matmul, (noise(rng, n, n), dense(rng, n, n))


@program
def gated_mlp_bf16(rng: Generator, scale: int) -> Program:
    tokens, width = 4096 // scale, 2048 // scale

    def block(x: Array, gate: Array, up: Array, down: Array) -> Array:
        normal = rms_norm(x)
        return x + (nn.silu(normal @ gate) * (normal @ up)) @ down

    shapes = (width, 3 * width), (width, 3 * width), (3 * width, width)
    weights = [dense(rng, *shape, dtype=jnp.bfloat16) for shape in shapes]
    return block, (noise(rng, tokens, width, dtype=jnp.bfloat16), *weights)


@program
def causal_attention_f16(rng: Generator, scale: int) -> Program:
    length = 2048 // scale

    def attend(queries: Array, keys: Array, values: Array) -> Array:
        scores = jnp.einsum("hqd,hkd->hqk", queries, keys, preferred_element_type=jnp.float32) / 8
        shares = nn.softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -jnp.inf))
        return shares.astype(values.dtype) @ values

    heads = max(32 // scale, 2)
    return attend, tuple(noise(rng, heads, length, 64, dtype=np.float16) for _ in range(3))


@program
def autoencoder_adam(rng: Generator, scale: int) -> Program:
    batch, width = 1024 // scale, 2048 // scale
    widths = [width, width // 2, width // 8, width // 2, width]

    def loss(layers: list[Array], x: Array) -> Array:
        y = x
        for layer in layers:
            y = jnp.tanh(y @ layer)
        return jnp.square(y - x).sum(-1).mean()

    def train(layers: list[Array], means: list[Array], squares: list[Array], x: Array) -> Any:
        value, slopes = jax.value_and_grad(loss)(layers, x)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, slopes, strict=True)]
        squares = [0.99 * v + 0.01 * g * g for v, g in zip(squares, slopes, strict=True)]
        steps = [1e-3 * m / (jnp.sqrt(v) + 1e-8) for m, v in zip(means, squares, strict=True)]
        return value, [w - step for w, step in zip(layers, steps, strict=True)], means, squares

    layers = [dense(rng, widths[i], widths[i + 1]) for i in range(4)]
    means, squares = [np.zeros_like(w) for w in layers], [np.ones_like(w) for w in layers]
    return train, (layers, means, squares, noise(rng, batch, width))


@program
def residual_block_gradient(rng: Generator, scale: int) -> Program:
    batch, side, channels = max(64 // scale, 2), max(32 // scale, 6), max(128 // scale, 8)

    def loss(filters: list[Array], images: Array) -> Array:
        y = images
        for kernel in filters:
            layout = "NHWC", "HWIO", "NHWC"
            y = lax.conv_general_dilated(y, kernel, (1, 1), "SAME", dimension_numbers=layout)
            y = nn.silu(nn.standardize(y, axis=(1, 2)))
        return jnp.square(images + y).mean()

    filters = [dense(rng, 3, 3, channels, channels) for _ in range(2)]
    return jax.value_and_grad(loss), (filters, noise(rng, batch, side, side, channels))


@program
def gru_sequence(rng: Generator, scale: int) -> Program:
    steps, batch, width = 256 // scale, max(64 // scale, 4), max(512 // scale, 16)

    def run(weights: Weights, inputs: Array) -> Array:
        def step(state: Array, x: Array) -> tuple[Array, Array]:
            reset, keep = jnp.split(nn.sigmoid(jnp.hstack([x, state]) @ weights["gates"]), 2, -1)
            fresh = jnp.tanh(jnp.hstack([x, reset * state]) @ weights["fresh"])
            state = keep * state + (1 - keep) * fresh
            return state, state

        return lax.scan(step, jnp.zeros_like(inputs[0]), inputs)[1]

    weights = {"gates": dense(rng, 2 * width, 2 * width), "fresh": dense(rng, 2 * width, width)}
    return run, (weights, noise(rng, steps, batch, width))


@program
def token_loss_gradient(rng: Generator, scale: int) -> Program:
    tokens, vocabulary = 2048 // scale, 32000 // scale

    def loss(logits: Array, labels: Array) -> Array:
        return (nn.logsumexp(logits, -1) - logits[jnp.arange(tokens), labels]).mean()

    labels = rng.integers(vocabulary, size=tokens, dtype=np.int32)
    return jax.value_and_grad(loss), (noise(rng, tokens, vocabulary), labels)


@program
def embedding_gradient(rng: Generator, scale: int) -> Program:
    rows, bags = 100_000 // scale, 8192 // scale

    def loss(table: Array, ids: Array) -> Array:
        return nn.softplus(table[ids].mean(1)).sum()

    ids = rng.integers(rows, size=(bags, 20), dtype=np.int32)
    return jax.grad(loss), (noise(rng, rows, 64), ids)


@program
def nucleus_filter(rng: Generator, scale: int) -> Program:
    def kept_mass(logits: Array) -> Array:
        shares = jnp.sort(nn.softmax(logits), descending=True)
        return jnp.minimum(jnp.cumsum(shares, -1), 0.9)

    return kept_mass, (noise(rng, max(64 // scale, 2), 32000 // scale),)


@program
def option_prices(rng: Generator, scale: int) -> Program:
    paths = 2**18 // scale**2

    def price(seed: Array, strikes: Array) -> Array:
        moves = 0.02 * jax.random.normal(jax.random.key(seed), (paths, 64))
        average = jnp.exp(jnp.cumsum(moves, 1)).mean(1)
        return nn.relu(average - strikes[:, None]).mean(1)

    return price, (rng.integers(1000, dtype=np.int32), np.linspace(0.8, 1.1, 8, dtype=np.float32))


@program
def wave_equation(rng: Generator, scale: int) -> Program:
    def step(_: int, fields: tuple[Array, Array]) -> tuple[Array, Array]:
        before, now = fields
        around = [jnp.roll(now, shift, axis) for shift in (1, -1) for axis in (0, 1)]
        return now, 2 * now - before + 0.2 * (sum(around) - 4 * now)

    def simulate(start: Array) -> Any:
        return lax.fori_loop(0, max(200 // scale, 8), step, (start, start))[1]

    return simulate, (noise(rng, 2048 // scale, 2048 // scale),)


@program
def spectrogram(rng: Generator, scale: int) -> Program:
    def power(frames: Array) -> Array:
        return jnp.square(jnp.abs(jnp.fft.rfft(frames * jnp.hanning(512))))

    return power, (noise(rng, 16384 // scale**2, 512),)


@program
def ridge_regression(rng: Generator, scale: int) -> Program:
    samples, features = 8192 // scale, 512 // scale

    def fit(x: Array, y: Array) -> Any:
        return jax.scipy.linalg.solve(x.T @ x + jnp.eye(features), x.T @ y, assume_a="pos")

    return fit, (noise(rng, samples, features), noise(rng, samples))
