"""Fourier transforms, against NumPy in double precision."""

import jax.numpy as jnp
import numpy as np
import pytest
from harness import assert_same, run
from inputs import normal


def check_transform(function, x):
    """Each element may be off by a few roundings of the largest."""
    actual = run(lambda x: function(jnp.fft, x), x)
    expected = function(np.fft, x.astype(np.result_type(x, "float64"))).astype(actual.dtype)
    allowed = 8 * np.finfo(x.dtype).eps * abs(expected).max(initial=0)
    assert_same(actual, expected, lambda a, e: abs(a - e) <= allowed)


def signal(*shape, dtype="complex64"):
    return (normal(*shape, dtype="float64") + 1j * normal(*shape, dtype="float64", seed=1)).astype(
        dtype
    )


@pytest.mark.parametrize(
    ("length", "dtype"),
    [
        (1, "complex64"),
        (37, "complex64"),  # A prime that one matrix takes.
        (66, "complex128"),  # Butterflies, and then a matrix.
        (420, "complex128"),  # Butterflies of 7, 6, 5 and 2 points.
        (512, "complex64"),
        (1080, "complex64"),  # Two stages.
        (131, "complex64"),  # Bluestein's algorithm.
        pytest.param(3 << 15, "complex64", marks=pytest.mark.large),  # A factored twiddle table.
    ],
)
def test_lengths(length, dtype):
    check_transform(lambda fft, x: fft.ifft(x), signal(2, length, dtype=dtype))


@pytest.mark.parametrize("axis", [0, 1])
def test_many_signals_of_either_layout(axis):
    check_transform(lambda fft, x: fft.fft(x, axis=axis), signal(36, 45))


def test_three_axes():
    check_transform(lambda fft, x: fft.fftn(x, axes=(1, 2, 3)), signal(2, 3, 4, 5))


@pytest.mark.parametrize("length", [6, 7, 42])
def test_real_signals(length):
    check_transform(lambda fft, x: fft.rfft2(x), normal(3, length))
    check_transform(lambda fft, x: fft.irfft2(x, (3, length)), signal(3, length // 2 + 1))


@pytest.mark.parametrize(
    ("length", "dtype"),
    [
        (74, "float64"),  # Half of it is a prime that one matrix takes.
        pytest.param(262, "float32", marks=pytest.mark.large),  # And one for Bluestein's algorithm.
        pytest.param(9 << 14, "float32", marks=pytest.mark.large),  # A factored table.
    ],
)
def test_real_signals_are_transformed_at_half_their_length(length, dtype):
    check_transform(lambda fft, x: fft.rfft(x), normal(2, length, dtype=dtype))
    spectrum = signal(2, length // 2 + 1, dtype=np.result_type(dtype, "complex64"))
    check_transform(lambda fft, x: fft.irfft(x), spectrum)


def test_real_signals_do_not_disturb_each_other():
    x = normal(4, 32)
    x[0], x[3] = np.nan, 1e30
    check_transform(lambda fft, x: fft.rfft(x)[1:3], x)
