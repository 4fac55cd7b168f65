"""Dense linear algebra, beside LAPACK on a CPU, and expensive element-wise functions.

The entries of PROGRAMS are as in programs.py. Eigenvectors and singular vectors have no fixed
sign, so each decomposition is applied to a vector, and that is compared.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator
from programs import Program, noise

# The side of one matrix, or the count and side of many.
ONE, LARGE, BATCH, BATCH_OF_32 = (2048,), (8192,), (4096, 16), (1024, 32)

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]


def eigh(a: Array, b: Array) -> Any:
    values, vectors = jnp.linalg.eigh(a)
    return values, vectors @ (values[..., None] * (vectors.mT @ b))


def svd(a: Array, b: Array) -> Any:
    u, values, vh = jnp.linalg.svd(a)
    return values, u @ (values[..., None] * (vh @ b))


def cholesky_solve(a: Array, b: Array) -> Any:
    return jax.scipy.linalg.solve(a, b, assume_a="pos")


def qr(a: Array, _: Array) -> Any:
    return jnp.linalg.qr(a)


def triangular_solve(a: Array, _: Array) -> Any:
    return jax.scipy.linalg.solve_triangular(a, a)


def on_matrices(
    function: Callable[..., Any], dtype: str, sizes: tuple[int, ...], rng: Generator, scale: int
) -> Program:
    """Positive definite matrices, and a column for each. The first of `sizes` is scaled."""
    shape = sizes[0] // scale, *sizes[1:]
    x = noise(rng, *shape, shape[-1], dtype=dtype)
    a = x @ x.mT / shape[-1] + np.eye(shape[-1], dtype=dtype)
    return function, (a, noise(rng, *shape, 1, dtype=dtype))


def mixture_density(x: Array, y: Array) -> Array:
    return jnp.logaddexp(x, y) + jnp.log(jnp.abs(y)) * jnp.tanh(x) - jnp.expm1(-x * x)


def rotation(x: Array, y: Array) -> Array:
    return jnp.sin(x) * y + jnp.cos(y) * x


def power_law(x: Array, y: Array) -> Array:
    return jnp.abs(x) ** jnp.abs(y)


def half_angle(x: Array, y: Array) -> Array:
    return jnp.tan(jnp.arctan2(y, jnp.abs(x)) / 2)


def on_elements(function: Callable[..., Any], dtype: str, rng: Generator, scale: int) -> Program:
    return function, tuple(noise(rng, 2**24 // scale**2, dtype=dtype) for _ in range(2))


PROGRAMS: dict[str, Callable[[Generator, int], Program]] = {
    "eigh_f32": partial(on_matrices, eigh, "float32", ONE),
    "eigh_f64": partial(on_matrices, eigh, "float64", ONE),
    "eigh_batched": partial(on_matrices, eigh, "float32", BATCH),
    "eigh_batched_32": partial(on_matrices, eigh, "float32", BATCH_OF_32),
    "svd_f32": partial(on_matrices, svd, "float32", ONE),
    "svd_batched": partial(on_matrices, svd, "float32", BATCH),
    "svd_batched_32": partial(on_matrices, svd, "float32", BATCH_OF_32),
    "qr": partial(on_matrices, qr, "float32", ONE),
    "cholesky_solve": partial(on_matrices, cholesky_solve, "float32", ONE),
    "lu_solve": partial(on_matrices, jnp.linalg.solve, "float32", ONE),
    "lu_solve_large": partial(on_matrices, jnp.linalg.solve, "float32", LARGE),
    "lu_solve_batched": partial(on_matrices, jnp.linalg.solve, "float32", BATCH),
    "triangular_solve": partial(on_matrices, triangular_solve, "float32", ONE),
    "mixture_density_f64": partial(on_elements, mixture_density, "float64"),
    "rotation_f64": partial(on_elements, rotation, "float64"),
    "power_law_f64": partial(on_elements, power_law, "float64"),
    "power_law_f32": partial(on_elements, power_law, "float32"),
    "half_angle_f32": partial(on_elements, half_angle, "float32"),
}
