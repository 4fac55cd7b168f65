"""Single layers in f32 and in narrow types, in the form of programs.py, and the same in PyTorch.

Each entry of IN_PYTORCH takes the program's arguments as tensors. Both sides get them in the layout
that suits them, and PyTorch's results are views in JAX's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator
from programs import Program, dense, noise

Work = Callable[[], Any]


def product(dtype: Any, rng: Generator, scale: int) -> Program:
    n = 6144 // scale
    return jnp.matmul, (noise(rng, n, n, dtype=dtype), dense(rng, n, n, dtype=dtype))


def product_in_pytorch(a: Any, b: Any) -> Work:
    return lambda: a @ b


def integer_product(rng: Generator, scale: int) -> Program:
    a, b = rng.integers(-127, 128, (2, 6144 // scale, 6144 // scale), np.int8)
    return partial(jnp.matmul, preferred_element_type=jnp.int32), (a, b)


def integer_product_in_pytorch(a: Any, b: Any) -> Work:
    import torch

    return lambda: torch._int_mm(a, b)


def matrix_vector(dtype: Any, rng: Generator, scale: int) -> Program:
    rows, depth = 16384 // scale, 32768 // scale
    weights = noise(rng, rows, depth, dtype=dtype)
    return lambda x, w: x @ w.T, (noise(rng, 1, depth, dtype=dtype), weights)


def matrix_vector_in_pytorch(x: Any, weights: Any) -> Work:
    from torch.nn.functional import linear

    return lambda: linear(x, weights)


def convolution(dtype: Any, rng: Generator, scale: int) -> Program:
    def convolve(images: Array, filters: Array) -> Array:
        layout = "NHWC", "OHWI", "NHWC"
        return lax.conv_general_dilated(images, filters, (1, 1), "SAME", dimension_numbers=layout)

    images = noise(rng, max(32 // scale, 1), 56, 56, 128, dtype=dtype)
    return convolve, (images, noise(rng, 128, 3, 3, 128, dtype=dtype))


def convolution_in_pytorch(images: Any, filters: Any) -> Work:
    from torch.nn.functional import conv2d

    return lambda: conv2d(images.movedim(3, 1), filters.movedim(3, 1), padding=1).movedim(1, 3)


def attention_gradient(dtype: Any, rng: Generator, scale: int) -> Program:
    def loss(queries: Array, keys: Array, values: Array) -> Array:
        return jnp.square(jax.nn.dot_product_attention(queries, keys, values, is_causal=True)).sum()

    arguments = tuple(noise(rng, 1, 12288 // scale, 4, 64, dtype=dtype) for _ in range(3))
    return jax.grad(loss, (0, 1, 2)), arguments


def attention_gradient_in_pytorch(*arguments: Any) -> Work:
    from torch.autograd import grad
    from torch.nn.functional import scaled_dot_product_attention

    by_head = [x.transpose(1, 2).contiguous().requires_grad_() for x in arguments]

    def work() -> Any:
        loss = scaled_dot_product_attention(*by_head, is_causal=True).square().sum()
        return [slope.transpose(1, 2) for slope in grad(loss, by_head)]

    return work


PROGRAMS: dict[str, Callable[[Generator, int], Program]] = {"product_int8": integer_product}
IN_PYTORCH: dict[str, Callable[..., Work]] = {"product_int8": integer_product_in_pytorch}
for layer in product, matrix_vector, convolution, attention_gradient:
    for suffix, element in ("f32", np.float32), ("bf16", jnp.bfloat16):
        PROGRAMS[f"{layer.__name__}_{suffix}"] = partial(layer, element)
        IN_PYTORCH[f"{layer.__name__}_{suffix}"] = globals()[f"{layer.__name__}_in_pytorch"]
