"""Every factorisation and solve holds at any scale and rank. A shape's matrices are one batch."""

import factorisations as f
import jax.numpy as jnp
import matrices
import numpy as np
import pytest
from harness import run
from jax import lax

# Shapes lie either side of the sizes at which a method changes: 32 for Jacobi's method and for
# applying reflections one by one, and 64 for blocks and for the host's LAPACK.
SMALL = [
    (f.Svd, 8, 8, "float32"),
    (f.Svd, 3, 4, "complex128"),
    (f.Eigh, 5, 5, "complex64"),
    (f.Eigh, 33, 33, "float32"),
    (f.Qr, 5, 3, "float32"),
    (f.PivotedQr, 3, 4, "float32"),
    (f.Tridiagonal, 4, 4, "float32"),
    (f.Lu, 4, 4, "complex64"),
    (f.Cholesky, 4, 4, "float32"),
    (f.CholeskyUpdate, 4, 3, "float32"),
    (f.TriangularSolve, 4, 2, "complex64"),
    (f.PerturbedTridiagonalSolve, 4, 1, "float32"),
    (f.Eig, 4, 4, "float32"),
]
LARGE = [
    (f.Svd, 32, 32, "float64"),
    (f.Svd, 20, 33, "complex64"),
    (f.Svd, 40, 33, "float32"),
    (f.SingularValues, 2, 2, "float32"),
    (f.SingularValues, 1, 5, "float64"),
    (f.Eigh, 32, 32, "float64"),
    (f.Qr, 33, 64, "float64"),
    (f.Qr, 70, 65, "complex64"),
    (f.ProductWithQ, 32, 9, "complex128"),
    (f.PivotedQr, 20, 12, "complex128"),
    (f.Hessenberg, 12, 12, "complex64"),
    (f.Lu, 70, 64, "float64"),
    (f.Lu, 66, 70, "float32"),
    (f.Cholesky, 64, 64, "complex64"),
    (f.Cholesky, 65, 65, "float64"),
    (f.CholeskyUpdate, 13, 12, "float64"),
    (f.TriangularSolve, 64, 65, "float32"),
    (f.TriangularSolve, 65, 3, "complex128"),
    (f.TridiagonalSolve, 9, 2, "complex128"),
    (f.Eig, 9, 9, "complex128"),
    (f.Schur, 9, 9, "float64"),
]


def widened(arrays):
    return [x if x.dtype.kind == "i" else matrices.widened(x) for x in arrays]


def solve_all(problem, cases):
    """Yields each case's name, arguments and results."""
    arguments = [problem.arguments(a) for a in cases.values()]
    batches = run(problem.compute, *map(np.array, zip(*arguments, strict=True)))
    yield from zip(cases, arguments, zip(*map(np.asarray, batches), strict=True), strict=True)


def misses(problem, name, arguments, results, roundings):
    errors = problem.errors(*widened(arguments), *widened(results))
    return [
        f"{name}: {what} is {error:.3g}" for what, error in errors.items() if not error <= roundings
    ]


@pytest.mark.parametrize(
    ("factorisation", "m", "n", "dtype"),
    [*SMALL, *(pytest.param(*row, marks=pytest.mark.large) for row in LARGE)],
)
@np.errstate(all="ignore")
def test_hard_matrices(factorisation, m, n, dtype):
    problem = factorisation(m, n, dtype)
    cases = problem.cases()
    broken = matrices.not_finite(cases["random"])
    roundings = 10 + max(m, n)  # Equal entries round alike, so errors are linear, as LAPACK's are.
    wrong = []
    for name, arguments, results in solve_all(problem, cases | broken):
        if name in cases:
            wrong += misses(problem, name, arguments, results, roundings)
        elif all(np.isfinite(x).all() for x in results):
            wrong.append(f"{name}: the results are finite")
    assert not wrong, "\n".join(wrong)


@pytest.mark.large
@pytest.mark.lapack
@pytest.mark.parametrize(
    ("factorisation", "m", "n", "dtype"),
    [
        (f.Svd, 130, 70, "complex64"),
        (f.Eigh, 100, 100, "complex64"),
        (f.Qr, 100, 150, "float32"),
        (f.ProductWithQ, 100, 42, "float32"),
        (f.PivotedQr, 60, 70, "complex64"),
        (f.PivotedQr, 70, 60, "float32"),
        (f.Hessenberg, 65, 65, "float32"),
        (f.Lu, 150, 100, "complex64"),
        (f.Lu, 100, 150, "float32"),
        (f.Cholesky, 100, 100, "complex64"),
        (f.TriangularSolve, 70, 70, "float32"),
        (f.TriangularSolve, 70, 1, "complex64"),
    ],
)
def test_hard_matrices_one_at_a_time(factorisation, m, n, dtype):
    """So that the host's threads share each matrix, where they would share a batch."""

    class InTurn(factorisation):
        def compute(self, *batches):
            return lax.map(lambda each: factorisation.compute(self, *each), batches)

    test_hard_matrices(InTurn, m, n, dtype)


@pytest.mark.large
@pytest.mark.parametrize("n", [2, 65, 300])
def test_lu_swaps_in_a_denormal_pivot(n):
    a = np.eye(n, dtype="float32")
    a[:2, :2] = [[0, 1], [1e-39, 0]]
    factors, _, permutation = run(lax.linalg.lu, a)
    np.testing.assert_array_equal(factors, a[[1, 0, *range(2, n)]])
    np.testing.assert_array_equal(permutation, [1, 0, *range(2, n)])


@pytest.mark.large
def test_qr_of_a_tall_matrix_of_equal_rows():
    """The error is that of a sum of 512 equal terms, however many rows there are."""
    a = np.tile(np.arange(1, 66, dtype="float32"), (2000, 1))
    q, r = map(np.asarray, run(jnp.linalg.qr, a))
    assert not misses(f.Qr(*a.shape, a.dtype), "repeated rows", [a], [q, r], 512)


def test_norm_and_rank_of_repeated_rows():
    a = np.tile(np.arange(1, 9, dtype="float32"), (8, 1))
    norm, rank = run(lambda a: (jnp.linalg.norm(a, 2), jnp.linalg.matrix_rank(a)), a)
    assert (norm, rank) == (pytest.approx(np.sqrt(8 * 204)), 1)
