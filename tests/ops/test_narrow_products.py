"""Products of weights that are stored narrow, and products that allow less than f32."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Roundings, assert_same, compiled, run
from inputs import between, normal
from jax.lax import DotAlgorithmPreset, Precision


def dequantised(weights, scales):
    blocks = weights.astype(scales.dtype).reshape(len(scales), -1, weights.shape[1])
    return (blocks * scales[:, None]).reshape(weights.shape)


@pytest.mark.parametrize("rows", [5, 270])
@pytest.mark.parametrize(
    ("dtype", "blocks"), [("int8", 1), ("int4", 5), ("float8_e4m3fn", 1), ("float8_e5m2", 5)]
)
def test_weights_are_widened_within_the_product(dtype, blocks, rows):
    x, scales = normal(rows, 160, dtype="bfloat16"), normal(blocks, 264, dtype="bfloat16")
    weights = between(-7, 7, 160, 264).astype(jnp.dtype(dtype))
    function = jax.jit(lambda x, weights, scales: x @ dequantised(weights, scales))
    expected = x.astype("float64") @ dequantised(weights, scales).astype("float64")
    assert_same(run(function, x, weights, scales), expected.astype(x.dtype), Roundings(1))
    on_device = jax.device_put((x, weights, scales), jax.devices("kermes")[0])
    assert function.lower(*on_device).compile().memory_analysis().temp_size_in_bytes == 0


def product(precision):
    return lambda x, y: jnp.dot(x, y, precision=precision)


THREE_PARTS = [
    Precision.HIGH,
    DotAlgorithmPreset.BF16_BF16_F32_X3,
    DotAlgorithmPreset.TF32_TF32_F32,
]


@pytest.mark.parametrize(
    ("precision", "operand"),
    [
        (None, None),
        (Precision.HIGHEST, None),
        (DotAlgorithmPreset.BF16_BF16_F32_X6, None),
        (DotAlgorithmPreset.BF16_BF16_F32, "bf16[4096, 4096]"),
        *((precision, "bf16[3, 4096, 4096]") for precision in THREE_PARTS),
    ],
    ids=str,
)
def test_a_card_multiplies_in_bf16_only_if_allowed(precision, operand, tmp_path):
    x = jax.ShapeDtypeStruct((4096, 4096), "float32")
    program = compiled(product(precision), [x, x], tmp_path, "gfx942")
    assert operand in program if operand else "bf16[" not in program


@pytest.mark.parametrize("scale", [1e-25, 1, 3e37])
def test_three_parts_keep_fifteen_bits_and_infinities(scale):
    x, y = normal(130, 4100) * np.float32(scale), normal(4100, 70) / 1024
    x[3, 5], y[5, 0] = np.inf, 0
    if scale > 1:
        x[4, 6] = np.finfo("float32").max  # It would round to an infinite bf16.
    with np.errstate(invalid="ignore"):
        expected = (x.astype("float64") @ y).astype("float32")
    assert_same(run(product(Precision.HIGH), x, y), expected, Roundings(2**8))
