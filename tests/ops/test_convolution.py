import functools

import jax
import numpy as np
import pytest
from harness import Roundings, assert_same, check, check_in_float64, run, run_on_cpu, with_gradients
from inputs import normal, small
from jax import lax, nn

CHANNELS_LAST = {
    3: ("NWC", "WIO", "NWC"),
    4: ("NHWC", "HWIO", "NHWC"),
    5: ("NDHWC", "DHWIO", "NDHWC"),
}

# The shapes of the input and the filter, and whatever else is not the default.
CASES = {
    "same": ((2, 8, 8, 3), (3, 3, 3, 16), {}),
    "valid": ((2, 9, 7, 5), (3, 2, 5, 7), {"padding": "VALID"}),
    "one by one": ((3, 5, 6, 17), (1, 1, 17, 33), {}),
    "one channel": ((2, 10, 19, 1), (5, 5, 1, 1), {}),
    "many channels": ((1, 4, 5, 34), (3, 3, 34, 66), {}),
    "strided": ((2, 11, 10, 4), (3, 3, 4, 6), {"window_strides": (2, 3)}),
    "patches": ((2, 8, 12, 3), (4, 4, 3, 8), {"window_strides": (4, 4), "padding": "VALID"}),
    "stride beyond the filter": ((1, 10, 9, 2), (2, 1, 2, 3), {"window_strides": (3, 2)}),
    "uneven padding": ((2, 6, 7, 3), (3, 3, 3, 4), {"padding": [(4, 0), (1, 2)]}),
    "filter beyond the input": ((2, 2, 3, 3), (5, 5, 3, 4), {}),
    "dilated filter": ((2, 11, 12, 3), (3, 2, 3, 5), {"rhs_dilation": (2, 3)}),
    "dilated input": (
        (2, 5, 4, 3),
        (3, 3, 3, 5),
        {"lhs_dilation": (2, 3), "padding": [(2, 2), (1, 0)]},
    ),
    "dilated input, in one product": (
        (2, 3, 5, 9),
        (3, 3, 4, 4),
        {"lhs_dilation": (2, 2), "padding": [(2, 2), (5, -1)], "dimension_numbers": None},
    ),
    "everything": (
        (2, 7, 6, 4),
        (3, 2, 2, 6),
        {
            "window_strides": (2, 3),
            "padding": [(2, -1), (1, 3)],
            "lhs_dilation": (3, 2),
            "rhs_dilation": (2, 2),
            "feature_group_count": 2,
        },
    ),
    "groups": ((2, 6, 6, 12), (3, 3, 4, 15), {"feature_group_count": 3}),
    "depthwise": ((2, 7, 7, 18), (3, 3, 1, 18), {"feature_group_count": 18}),
    "depthwise, two each": ((2, 7, 7, 5), (3, 3, 1, 10), {"feature_group_count": 5}),
    "batch groups": ((4, 6, 6, 3), (3, 3, 3, 6), {"batch_group_count": 2}),
    "channels first": ((2, 3, 9, 18), (5, 3, 3, 3), {"dimension_numbers": None}),
    "mixed layouts": ((7, 3, 2, 8), (5, 2, 3, 3), {"dimension_numbers": ("HCNW", "OWIH", "CWHN")}),
    "1-d": ((3, 40, 4), (5, 4, 9), {"window_strides": (2,)}),
    "1-d causal": ((2, 33, 6), (3, 6, 6), {"padding": [(8, 0)], "rhs_dilation": (4,)}),
    "3-d": ((2, 4, 5, 6, 3), (2, 3, 3, 3, 4), {"window_strides": (1, 2, 1)}),
}


def convolve(x, w, **options):
    defaults = {
        "window_strides": (1,) * (x.ndim - 2),
        "padding": "SAME",
        "dimension_numbers": CHANNELS_LAST[x.ndim],
    }
    return lax.conv_general_dilated(x, w, **(defaults | options))


@pytest.mark.parametrize("case", CASES)
def test_convolution_and_its_gradients(case):
    input_shape, filter_shape, options = CASES[case]
    program = functools.partial(with_gradients, functools.partial(convolve, **options))
    check(program, small(*input_shape), small(*filter_shape))


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16", "int8", "int32"])
def test_types(dtype):
    x, w = small(2, 6, 7, 3), small(3, 3, 3, 5)
    windows = [(i, j) for i in range(3) for j in range(3)]
    expected = sum(x[:, i : i + 4, j : j + 5] @ w[i, j] for i, j in windows).astype(dtype)
    actual = run(functools.partial(convolve, padding="VALID"), x.astype(dtype), w.astype(dtype))
    assert_same(actual, expected)


def test_negative_padding_crops():
    """JAX's CPU back end gets this one wrong, so there the input is cropped beforehand."""

    def padded(x, w):
        return convolve(x, w, padding=[(-2, 1), (0, -1)])

    def cropped(x, w):
        return convolve(x[:, 2:, :-1], w, padding=[(0, 1), (0, 0)])

    x, w = small(2, 9, 9, 3), small(2, 3, 3, 4)
    expected = run_on_cpu(functools.partial(with_gradients, cropped), x, w)
    assert_same(run(functools.partial(with_gradients, padded), x, w), expected)


def test_padding_is_added_after_the_work_before():
    def program(x, w, bias):
        hidden = nn.relu(convolve(x + 1, w) + bias)
        return hidden, convolve(hidden - 2, w[::-1]), lax.conv_transpose(x, w, (2, 2), "SAME")

    check(program, small(2, 6, 7, 4), small(3, 3, 4, 4), small(4))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_infinite_edge_does_not_leak_into_the_padding(dtype):
    """A card loads the nearest pixel for the padding. Were that used, the corner would be NaN."""
    x, w = small(2, 5, 6, 16), abs(small(3, 3, 16, 8)) + 1
    x[0, 0, 0, 0] = np.inf
    w[:2, :2] *= -1
    w[1, 1] *= -1
    x, w = x.astype(dtype), w.astype(dtype)
    padding = [(1, 3), (1, -1)]
    wide = np.pad(x.astype("float64"), [(0, 0), (1, 3), (1, 0), (0, 0)])[:, :, :-1]
    taps = [(i, j) for i in range(3) for j in range(3)]
    expected = sum(wide[:, i : i + 7, j : j + 4] @ w[i, j].astype("float64") for i, j in taps)
    assert_same(run(functools.partial(convolve, padding=padding), x, w), expected.astype(dtype))


def test_an_input_that_is_a_constant_or_an_iota():
    def program(x, w):
        counted = lax.broadcasted_iota(x.dtype, x.shape, 2)
        return jax.grad(lambda x: convolve(x, w).sum())(x), convolve(counted, w)

    check(program, small(2, 5, 6, 8), small(3, 3, 8, 4))


def test_a_transposed_convolution_spreads_infinity_only_as_far_as_its_filter():
    x, w = small(1, 9, 2), abs(small(5, 2, 3)) + 1
    x[0, 4, 1] = np.inf
    expected = np.zeros((1, 29, 3), "float32")
    for tap in range(5):
        expected[:, tap : tap + 25 : 3] += (x[..., None] * w[4 - tap]).sum(2)
    assert_same(run(lambda x, w: lax.conv_transpose(x, w, (3,), "VALID"), x, w), expected)


def test_accuracy():
    check_in_float64(convolve, normal(1, 6, 6, 32), normal(3, 3, 32, 8), within=Roundings(16))
