"""Irregular work, in the form of programs.py: narrow types, small loops, sparsity and routing."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn
from numpy.random import Generator
from programs import Program, Weights, dense, noise, rms_norm

BF16 = jnp.bfloat16


def transformer_gradient_bf16(rng: Generator, scale: int) -> Program:
    length, width = 2048 // scale, 2048 // scale

    def loss(w: Weights, x: Array) -> Array:
        queries, keys, values = ((rms_norm(x) @ m).reshape(2, length, 8, -1) for m in w["qkv"])
        mixed = nn.dot_product_attention(queries, keys, values, is_causal=True)
        x += mixed.reshape(x.shape) @ w["out"]
        x += nn.gelu(rms_norm(x) @ w["up"]) @ w["down"]
        return jnp.square(x.astype(jnp.float32)).mean()

    weights = {
        "qkv": [dense(rng, width, width, dtype=BF16) for _ in range(3)],
        "out": dense(rng, width, width, dtype=BF16),
        "up": dense(rng, width, 4 * width, dtype=BF16),
        "down": dense(rng, 4 * width, width, dtype=BF16),
    }
    return jax.grad(loss), (weights, noise(rng, 2, length, width, dtype=BF16))


def decoding_int8_weights(rng: Generator, scale: int) -> Program:
    width = 8192 // scale

    def project(x: Array, matrix: tuple[Array, Array]) -> Array:
        return x @ (matrix[0].astype(BF16) * matrix[1])

    def decode(layers: list[Any], x: Array) -> Array:
        for up, down in layers:
            x += project(nn.silu(project(rms_norm(x), up)), down)
        return x

    def quantised(rows: int, columns: int) -> Any:
        steps = np.full(columns, 1 / (70 * np.sqrt(rows)), BF16)
        return rng.integers(-127, 128, (rows, columns), np.int8), steps

    layers = [(quantised(width, 3 * width), quantised(3 * width, width)) for _ in range(4)]
    return decode, (layers, noise(rng, 1, width, dtype=BF16))


def routed_experts(rng: Generator, scale: int) -> Program:
    tokens, width, experts = 8192 // scale, 1024 // scale, 16

    def layer(w: Weights, x: Array) -> Array:
        shares, picks = (y.ravel() for y in lax.top_k(nn.softmax(x @ w["router"]), 2))
        order, counts = jnp.argsort(picks), jnp.bincount(picks, length=experts)
        hidden = nn.silu(lax.ragged_dot(x[order // 2], w["up"], counts))
        answers = lax.ragged_dot(hidden, w["down"], counts) * shares[order, None]
        return jax.ops.segment_sum(answers, order // 2, tokens)

    weights = {
        "router": dense(rng, width, experts),
        "up": dense(rng, experts, width, 2 * width),
        "down": dense(rng, experts, 2 * width, width),
    }
    return layer, (weights, noise(rng, tokens, width))


def batch_norm_network_gradient(rng: Generator, scale: int) -> Program:
    batch, channels = max(64 // scale, 2), max(256 // scale, 8)

    def normalised(x: Array, kernel: Array) -> Array:
        layout = "NHWC", "HWIO", "NHWC"
        y = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
        return nn.standardize(y, axis=(0, 1, 2))

    def loss(blocks: list[Any], x: Array) -> Array:
        for inner, outer in blocks:
            x = nn.silu(x + normalised(nn.silu(normalised(x, inner)), outer))
        return jnp.square(x).mean()

    blocks = [[dense(rng, 3, 3, channels, channels) for _ in range(2)] for _ in range(2)]
    return jax.grad(loss), (blocks, noise(rng, batch, 28, 28, channels))


def message_passing_gradient(rng: Generator, scale: int) -> Program:
    nodes, width = 40_000 // scale, 48

    def loss(rounds: list[Any], x: Array, ends: Array) -> Array:
        for to_message, to_change in rounds:
            messages = jnp.tanh(jnp.hstack([x[ends[0]], x[ends[1]]]) @ to_message)
            x += jnp.tanh(jax.ops.segment_sum(messages, ends[1], nodes) @ to_change)
        return jnp.square(x).mean()

    rounds = [(dense(rng, 2 * width, width), dense(rng, width, width)) for _ in range(2)]
    ends = rng.integers(nodes, size=(2, 8 * nodes), dtype=np.int32)
    return jax.grad(loss), (rounds, noise(rng, nodes, width), ends)


def neural_ode_gradient(rng: Generator, scale: int) -> Program:
    def loss(w: tuple[Array, Array], start: Array) -> Array:
        def slope(y: Array) -> Array:
            return jnp.tanh(y @ w[0]) @ w[1]

        def midpoint_step(_: int, y: Array) -> Array:
            return y + 0.01 * slope(y + 0.005 * slope(y))

        return jnp.square(lax.fori_loop(0, 800 // scale, midpoint_step, start)).mean()

    return jax.grad(loss), ((dense(rng, 3, 64), dense(rng, 64, 3)), noise(rng, 32, 3))


def policy_rollout(rng: Generator, scale: int) -> Program:
    worlds, steps = 2048 // scale, 800 // scale

    def play(policy: tuple[Array, Array], starts: Array, seed: Array) -> Any:
        def step(state: Array, key: Array) -> tuple[Array, Array]:
            force = jnp.tanh(jnp.tanh(state @ policy[0]) @ policy[1] + 0.1 * jax.random.normal(key))
            _, speed, angle, spin = state
            rates = jnp.stack([speed, force - 5 * speed, spin, -jnp.sin(angle + force) - 5 * spin])
            return state + 0.02 * rates, jnp.cos(angle)

        keys = jax.random.split(jax.random.key(seed), (worlds, steps))
        return jax.vmap(lambda start, own: lax.scan(step, start, own))(starts, keys)

    policy = dense(rng, 4, 32), noise(rng, 32) / 6
    return play, (policy, noise(rng, worlds, 4) / 10, rng.integers(1000, dtype=np.int32))


def langevin_sampler(rng: Generator, scale: int) -> Program:
    """Of a logistic regression. Each step is two products with a narrow matrix."""

    def sample(x: Array, labels: Array, kicks: Array) -> Any:
        def log_likelihood(w: Array) -> Array:
            return (labels * (x @ w) - nn.softplus(x @ w)).sum()

        def step(w: Array, kick: Array) -> tuple[Array, Array]:
            return w + 1e-3 * jax.grad(log_likelihood)(w) + 0.045 * kick, w

        return lax.scan(step, jnp.zeros_like(x[0]), kicks)[1]

    labels = rng.integers(2, size=300).astype(np.float32)
    return sample, (noise(rng, 300, 12), labels, noise(rng, 4000 // scale, 12))


def gaussian_process_gradient(rng: Generator, scale: int) -> Program:
    points = 4800 // scale

    def surprise(scales: Array, x: Array, y: Array) -> Array:
        distances = jnp.square((x * scales)[:, None] - x * scales).sum(-1)
        root = jnp.linalg.cholesky(jnp.exp(-distances) + jnp.eye(points))
        whitened = jax.scipy.linalg.solve_triangular(root, y, lower=True)
        return whitened @ whitened / 2 + jnp.log(jnp.diag(root)).sum()

    return jax.grad(surprise), (np.ones(5, np.float32), noise(rng, points, 5), noise(rng, points))


def spectral_steps_3d(rng: Generator, scale: int) -> Program:
    side = 384 // scale

    def simulate(start: Array) -> Any:
        squares = jnp.square(jnp.fft.fftfreq(side))
        decay = jnp.exp(-squares[:, None, None] - squares[:, None] - squares[: side // 2 + 1])

        def step(_: int, u: Array) -> Array:
            return jnp.fft.irfftn(decay * jnp.fft.rfftn(u * (1 - 0.01 * u)))

        return lax.fori_loop(0, 2, step, start)

    return simulate, (noise(rng, side, side, side),)


def top_k_of_a_vocabulary(rng: Generator, scale: int) -> Program:
    return lambda logits: lax.top_k(logits, 50), (noise(rng, max(32 // scale, 1), 128_000),)


PROGRAMS: dict[str, Callable[[Generator, int], Program]] = {
    make.__name__: make
    for make in [
        transformer_gradient_bf16,
        decoding_int8_weights,
        routed_experts,
        batch_norm_network_gradient,
        message_passing_gradient,
        neural_ode_gradient,
        policy_rollout,
        langevin_sampler,
        gaussian_process_gradient,
        spectral_steps_3d,
        top_k_of_a_vocabulary,
    ]
}
