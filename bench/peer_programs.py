"""The programs of peers.py, small enough for a simulated card."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

Array = np.ndarray[Any, Any]

SIZE = 1024
HEADS, LENGTH, WIDTH = 4, 512, 128


def norm_and_softmax(x: jax.Array, scale: jax.Array) -> jax.Array:
    return nn.softmax(nn.standardize(x) * scale)


def mlp_gradient(x: jax.Array, *weights: jax.Array) -> Any:
    def loss(first: jax.Array, second: jax.Array) -> jax.Array:
        return ((nn.gelu(x @ first) @ second).astype(jnp.float32) ** 2).sum()

    return jax.grad(loss, (0, 1))(*weights)


def attention_block(x: jax.Array, *weights: jax.Array) -> jax.Array:
    q, k, v = ((x @ w).reshape(len(x), 4, -1) for w in weights[:3])
    scores = jnp.einsum("qhd,khd->hqk", q, k, preferred_element_type=jnp.float32) / 8
    shares = nn.softmax(jnp.where(jnp.tri(len(x), dtype=bool), scores, -1e30)).astype(x.dtype)
    return x + jnp.einsum("hqk,khd->qhd", shares, v).reshape(x.shape) @ weights[3]


def residual_block(x: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
    def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)

    return nn.relu(x + convolve(nn.relu(convolve(x, first)), second))


# These two ask for sums in f32, as Triton's kernels have them. IREE would keep them in f16.
def product(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.matmul(a, b, preferred_element_type=jnp.float32).astype(a.dtype)


def attention(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    scores = jnp.einsum("hqd,hkd->hqk", q, k, preferred_element_type=jnp.float32)
    return product(nn.softmax(scores * WIDTH**-0.5).astype(v.dtype), v)


def attention_in_numpy(q: Array, k: Array, v: Array) -> Any:
    weights = np.exp(q @ k.mT * WIDTH**-0.5)
    return weights / weights.sum(-1, keepdims=True) @ v


@dataclass(frozen=True)
class Program:
    function: Callable[..., Any]
    dtype: type
    shapes: list[tuple[int, ...]]
    has_weights: bool = True  # All inputs but the first, scaled so that sums stay near 1.
    in_numpy: Callable[..., Any] | None = None
    triton_sizes: tuple[int, ...] = ()  # Empty if triton_kernels.py has no such kernel.

    def inputs(self) -> list[Array]:
        generator = np.random.default_rng(0)
        arrays: list[Array] = []
        for i, shape in enumerate(self.shapes):
            scale = np.prod(shape[:-1]) ** -0.5 if i > 0 and self.has_weights else 1
            arrays.append(generator.normal(0, scale, shape).astype(self.dtype))
        return arrays

    def expected(self, inputs: list[Array]) -> list[Array]:
        reference = self.in_numpy or self.function
        return jax.tree.leaves(reference(*(array.astype(np.float32) for array in inputs)))

    @property
    def tolerance(self) -> float:
        """As a share of the largest result."""
        return 5e-3 if self.dtype is np.float16 else 1e-5


PROGRAMS = {
    "product": Program(
        product, np.float16, [(SIZE, SIZE)] * 2, in_numpy=np.matmul, triton_sizes=(SIZE,)
    ),
    "attention": Program(
        attention,
        np.float16,
        [(HEADS, LENGTH, WIDTH)] * 3,
        has_weights=False,
        in_numpy=attention_in_numpy,
        triton_sizes=(LENGTH, WIDTH),
    ),
    "norm_and_softmax": Program(norm_and_softmax, np.float32, [(1024, 1024), (1024,)]),
    "mlp_gradient": Program(mlp_gradient, np.float16, [(512, 256), (256, 1024), (1024, 256)]),
    "attention_block": Program(attention_block, np.float16, [(512, 256), *[(256, 256)] * 4]),
    "residual_block": Program(residual_block, np.float16, [(4, 32, 32, 64), *[(3, 3, 64, 64)] * 2]),
}
