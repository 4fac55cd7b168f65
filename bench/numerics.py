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
    function: Callable[..., Any], dtype: str, is_batched: bool, rng: Generator, scale: int
) -> Program:
    """One large positive definite matrix, or many small ones, and a column for each."""
    shape = (4096 // scale, 16) if is_batched else (2048 // scale,)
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
    "eigh_f32": partial(on_matrices, eigh, "float32", False),
    "eigh_f64": partial(on_matrices, eigh, "float64", False),
    "eigh_batched": partial(on_matrices, eigh, "float32", True),
    "svd_f32": partial(on_matrices, svd, "float32", False),
    "svd_batched": partial(on_matrices, svd, "float32", True),
    "qr": partial(on_matrices, qr, "float32", False),
    "cholesky_solve": partial(on_matrices, cholesky_solve, "float32", False),
    "lu_solve": partial(on_matrices, jnp.linalg.solve, "float32", False),
    "lu_solve_batched": partial(on_matrices, jnp.linalg.solve, "float32", True),
    "triangular_solve": partial(on_matrices, triangular_solve, "float32", False),
    "mixture_density_f64": partial(on_elements, mixture_density, "float64"),
    "rotation_f64": partial(on_elements, rotation, "float64"),
    "power_law_f64": partial(on_elements, power_law, "float64"),
    "power_law_f32": partial(on_elements, power_law, "float32"),
    "half_angle_f32": partial(on_elements, half_angle, "float32"),
}
