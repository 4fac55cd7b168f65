"""Sizes that only the run decides, against NumPy on arrays of those sizes."""

from pathlib import Path

import numpy as np
import pytest
from inputs import small
from written import RefusedError, assert_results, in_both_formats, run_written

PROGRAMS = Path(__file__).with_name("hlo")
NUMBERS = np.indices((6, 4))[0]

at_several_sizes = pytest.mark.parametrize(("n", "m"), [(5, 3), (6, 4), (2, 1), (1, 2), (0, 0)])


def poisoned(n, m):
    """Padding that leaks into a result shows as a NaN."""
    whole = np.full((6, 4), np.nan, "float32")
    whole[:n, :m] = small(n, m)
    return whole


def run_program(name, whole, n, m):
    text = (PROGRAMS / f"{name}.hlo").read_text()
    return run_written(text, whole, np.int32(n), np.int32(m), form="hlo")


@at_several_sizes
def test_movement(n, m):
    whole = poisoned(n, m)
    x = whole[:n, :m]
    spaced = np.full((max(2 * n - 1, 0), m), 9.0)
    spaced[::2] = x
    patched = np.full((7, 5), 9.0)
    patched[min(3, 7 - n) :, 1:][:n, :m] = x
    expected = {
        "x": x,
        "height": n,
        "sum": NUMBERS[:n, :m] + x,
        "transposed": x.T,
        "spread": np.stack([x, x], 1),
        "reversed": x[::-1, ::-1],
        "sliced": x[1:5:2, :3],
        "moved": x[1:4],
        "padded": np.pad(spaced, [(1, 2), (0, 1)], constant_values=9),
        "joined": np.concatenate([x, NUMBERS[:, :m], x]),
        "patched": patched,
        "flat": x.ravel(),
        "halves": whole[:n].reshape(2 * n, 2),
        "turned": x.reshape(m, n),
        "bits": x.copy().view("uint8").reshape(n, m, 4),
        "a size of 1 is broadcast": NUMBERS[:3] - whole[:1],
        "slices that end at the bound": np.diff(x, axis=0),
    }
    assert_results(run_program("bounded_movement", whole, n, m), expected)


@at_several_sizes
def test_sums(n, m):
    whole = poisoned(n, m)
    x = whole[:n, :m]
    totals, places = x.sum(1), np.array([5, 0, 1, 1, 2, 0])[:n]
    order = np.argsort(-x, 1, stable=True)[:, :3]
    centred = np.pad(totals, (n % 2, 1))

    def filtered(signal, starts):
        return np.reshape([signal[i : i + 3] @ [0, 1, 2] for i in starts], (1, len(starts), 1))

    expected = {
        "sums": 9 + x.sum(0),
        "gram": x.T @ x,
        "sorted": np.sort(x, 0),
        "top": np.take_along_axis(x, order, 1),
        "top's positions": order,
        "running": x[::-1].cumsum(0)[::-1],
        "pooled": x[: n // 2 * 2].reshape(n // 2, 2, m).sum(1),
        "valid": filtered(totals, range(n - 2)),
        "same": filtered(centred, range(0, n, 2)),
        "gathered": x[np.minimum(places, n - 1)],
        "scattered": np.bincount(places, totals, 6),
    }
    assert_results(run_program("bounded_sums", whole, n, m), expected)


@pytest.mark.parametrize(("n", "m"), [(4, 2), (0, 0), (99, 7)])
def test_loops_and_branches(n, m):
    whole = small(6, 4)
    expected = {"dropped": whole[m:], "chosen": -whole[:n] if n > m else whole}
    assert_results(run_program("bounded_control", whole, n, m), expected)


STABLEHLO = """
!v = tensor<?xf32, #stablehlo.bounds<6>>
!m = tensor<2x?xf32, #stablehlo.bounds<?, 6>>
func.func @main(%x: tensor<6xf32>, %n: tensor<i32>) -> (!v, !m, !v) {
  %v = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<6xf32>, tensor<i32>) -> !v
  %length = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %count = stablehlo.dynamic_iota %length, dim = 0 : (tensor<1xi32>) -> !v
  %two = stablehlo.constant dense<2> : tensor<1xi32>
  %shape = stablehlo.concatenate %two, %length, dim = 0
    : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %twice = stablehlo.dynamic_broadcast_in_dim %v, %shape, dims = [1] : (!v, tensor<2xi32>) -> !m
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %chosen = "stablehlo.case"(%zero) ({
    %sum = stablehlo.add %v, %count : !v
    stablehlo.return %sum : !v
  }) : (tensor<i32>) -> !v
  return %v, %twice, %chosen : !v, !m, !v
}"""


@in_both_formats
def test_bounded_types_of_stablehlo(form):
    x = small(6)
    expected = {"v": x[:4], "twice": [x[:4], x[:4]], "captured": x[:4] + np.arange(4)}
    assert_results(run_written(STABLEHLO, x, np.int32(4), form=form), expected)


@pytest.mark.parametrize(
    ("root", "complaint"),
    [
        ("c64[4,<=4] fft(x), fft_type=FFT, fft_length={4}", "fft: a run-time size for a dimension"),
        ('c64[4,<=4] custom-call(x), custom_call_target="LuDecomposition"', "size for LuDecomp"),
        ("c64[4,<=2,<=2] reshape(x)", "reshape: splitting a run-time size"),
    ],
)
def test_refuses_what_would_read_the_padding(root, complaint):
    program = f"""HloModule refused
    ENTRY main {{
      whole = c64[4,4] parameter(0)
      n = s32[] parameter(1)
      x = c64[4,<=4] set-dimension-size(whole, n), dimensions={{1}}
      ROOT y = {root}
    }}"""
    with pytest.raises(RefusedError, match=complaint):
        run_written(program, form="hlo")
