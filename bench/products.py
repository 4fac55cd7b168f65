"""Matrix products of awkward shapes and layouts, in the form of programs.py.

The scale is ignored, since the shapes are the point. NumPy can run the functions too, though it has
no BLAS for bf16.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator
from programs import Program, noise


def product(
    sizes: tuple[int, ...], flipped: str = "", dtype: Any = np.float32
) -> Callable[[Generator, int], Program]:
    """`sizes` is (batch..., m, k, n). An operand named in `flipped` is stored transposed."""
    *batch, m, k, n = sizes

    def multiply(a: Any, b: Any) -> Any:
        return (a.mT if "a" in flipped else a) @ (b.mT if "b" in flipped else b)

    def make(rng: Generator, _: int) -> Program:
        if dtype == np.float64:
            jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
        array = partial(noise, rng, *batch, dtype=dtype)
        a = array(k, m) if "a" in flipped else array(m, k)
        return multiply, (a, array(n, k) if "b" in flipped else array(k, n))

    return make


PROGRAMS = {
    "square": product((512, 512, 512)),
    "square_at": product((512, 512, 512), "a"),
    "square_bt": product((512, 512, 512), "b"),
    "square_at_bt": product((512, 512, 512), "ab"),
    "odd": product((509, 499, 521)),
    "small": product((100, 100, 100)),
    "tiny": product((16, 16, 16)),
    "tall": product((20_000, 64, 64)),
    "tall_3_columns": product((20_000, 128, 3)),
    "tall_10_columns": product((4096, 512, 10)),
    "tall_3_deep": product((100_000, 3, 3)),
    "wide": product((64, 64, 20_000)),
    "shallow": product((1024, 8, 1024)),
    "deep": product((32, 50_000, 32)),
    "deep_at": product((32, 50_000, 32), "a"),
    "deep_bt": product((32, 50_000, 32), "b"),
    "deep_4_by_4_at": product((4, 200_000, 4), "a"),
    "deep_4_by_4_bt": product((4, 200_000, 4), "b"),
    "4_rows": product((4, 1024, 2048)),
    "4_rows_bt": product((4, 1024, 2048), "b"),
    "16_rows": product((16, 1024, 2048)),
    "16_rows_bt": product((16, 1024, 2048), "b"),
    "matrix_vector": product((2048, 1024, 1)),
    "vector_matrix": product((1, 1024, 2048)),
    "batch_of_3": product((20_000, 3, 3, 3)),
    "batch_of_8": product((4096, 8, 8, 8)),
    "batch_of_20_bt": product((1024, 20, 20, 20), "b"),
    "batch_of_64": product((64, 64, 64, 64)),
    "batch_of_vectors": product((4096, 12, 12, 1)),
    "square_f64": product((384, 384, 384), dtype=np.float64),
    "4_rows_f64": product((4, 1024, 1024), dtype=np.float64),
    "square_bf16": product((512, 512, 512), dtype=jnp.bfloat16),
    "4_rows_bf16": product((4, 1024, 2048), dtype=jnp.bfloat16),
}
