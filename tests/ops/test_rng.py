"""The op `rng`, which has no state to pass, and must still never repeat itself."""

import jax
import numpy as np
import pytest
from jax import lax
from scipy import stats
from written import run_written

# Every run draws other numbers, so a test may fail by chance, but only this often.
UNLIKELY = 1e-9

STABLEHLO = """
!floats = tensor<24000xf32>
func.func @main(%a: tensor<f32>, %b: tensor<f32>) -> (!floats, !floats, tensor<24000xi32>) {
  %shape = stablehlo.constant dense<24000> : tensor<1xi64>
  %0 = stablehlo.rng %a, %b, %shape, distribution = UNIFORM
    : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> !floats
  %1 = stablehlo.rng %a, %b, %shape, distribution = NORMAL
    : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> !floats
  %i = stablehlo.convert %a : (tensor<f32>) -> tensor<i32>
  %j = stablehlo.convert %b : (tensor<f32>) -> tensor<i32>
  %2 = stablehlo.rng %i, %j, %shape, distribution = UNIFORM
    : (tensor<i32>, tensor<i32>, tensor<1xi64>) -> tensor<24000xi32>
  return %0, %1, %2 : !floats, !floats, tensor<24000xi32>
}"""

HLO = """HloModule rng
ENTRY main {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  uniform = f32[24000] rng(a, b), distribution=rng_uniform
  gaussian = f32[24000] rng(a, b), distribution=rng_normal
  i = s32[] convert(a)
  j = s32[] convert(b)
  whole = s32[24000] rng(i, j), distribution=rng_uniform
  ROOT results = tuple(uniform, gaussian, whole)
}"""


@pytest.mark.parametrize("form", ["text", "bytecode", "hlo"])
def test_distributions(form):
    program = HLO if form == "hlo" else STABLEHLO
    uniform, gaussian, whole = run_written(program, np.float32(-2), np.float32(3), form=form)
    assert stats.kstest(uniform, stats.uniform(-2, 5).cdf).pvalue > UNLIKELY
    assert stats.kstest(gaussian, stats.norm(-2, 3).cdf).pvalue > UNLIKELY
    assert stats.pearsonr(uniform, gaussian).pvalue > UNLIKELY
    values, counts = np.unique(whole, return_counts=True)
    assert list(values) == [-2, -1, 0, 1, 2]
    assert stats.chisquare(counts).pvalue > UNLIKELY


def test_every_run_call_and_trip_draws_afresh():
    @jax.jit
    def draw():
        return lax.rng_uniform(np.float32(0), np.float32(1), (4,))

    def repeat(function):
        return lax.scan(lambda _, i: (None, function(i)), None, np.arange(3))[1]

    @jax.jit
    def program():
        nested = repeat(lambda _: repeat(lambda i: lax.cond(i > 0, draw, lambda: 1 - draw())))
        return draw(), draw(), repeat(lambda _: draw()), nested

    rows = np.concatenate([np.reshape(x, (-1, 4)) for x in (*program(), *program())])
    assert len(np.unique(rows, axis=0)) == len(rows) == 28
