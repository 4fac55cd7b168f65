"""Factorisations, checked by multiplying them back together in double precision."""

import itertools

import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
import scipy.linalg
from harness import run
from inputs import normal
from jax import lax

LARGE = pytest.mark.large


def random(*shape, dtype="float32", seed=0):
    if np.dtype(dtype).kind != "c":
        return normal(*shape, dtype=dtype, seed=seed)
    return (normal(*shape, seed=seed) + 1j * normal(*shape, seed=seed + 100)).astype(dtype)


def adjoint(x):
    return x.mT.conj()


def positive_definite(*shape, dtype="float32"):
    x = random(*shape, shape[-1], dtype=dtype)
    return x @ adjoint(x) / shape[-1] + np.eye(shape[-1], dtype=dtype)


def compute(function, *arguments):
    """The results in double precision, so that checking them adds no error."""
    results = run(function, *arguments)
    return [np.asarray(x, x.dtype if x.dtype.kind == "i" else "complex128") for x in results]


def assert_near(actual, expected, dtype, roundings=30):
    __tracebackhide__ = True
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected + 0 * actual)
    assert error <= roundings * np.finfo(dtype).eps


def assert_orthonormal(columns, dtype, roundings=30):
    __tracebackhide__ = True
    assert_near(adjoint(columns) @ columns, np.eye(columns.shape[-1]), dtype, roundings)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((2, 5), "complex64"),
        ((70,), "float32"),
        ((2, 150), "complex64"),
        pytest.param((2, 530), "float64", marks=LARGE),
    ],
)
def test_cholesky(shape, dtype):
    a = positive_definite(*shape, dtype=dtype)
    rubbish = np.triu(np.full_like(a, np.nan), 1)
    (factor,) = compute(lambda a: [lax.linalg.cholesky(a, symmetrize_input=False)], a + rubbish)
    assert_near(factor, np.linalg.cholesky(a.astype("complex128")), dtype, 4)


def test_cholesky_fails_only_for_the_matrices_that_are_not_positive_definite():
    a = np.array([[[4, 2], [2, 10]], [[4, 2], [2, 1]], [[4, 2], [2, -1]]], "float32")
    failed = [[np.nan, 0], [np.nan, np.nan]]
    np.testing.assert_array_equal(run(jnp.linalg.cholesky, a), [[[2, 0], [1, 3]], failed, failed])


def test_cholesky_update():
    a, w = positive_definite(6), random(6)
    (r,) = compute(lambda r, w: [lax.linalg.cholesky_update(r, w)], np.linalg.cholesky(a).T, w)
    assert_near(r, np.linalg.cholesky(a + np.outer(w, w)).T, "float32")


@pytest.mark.parametrize(
    ("n", "k", "dtype", "flags"),
    [
        (4, 3, "complex64", "left_side lower transpose_a conjugate_a"),
        (4, 3, "float32", "transpose_a unit_diagonal"),
        (3, 70, "float64", "lower"),
        (70, 1, "float32", "left_side"),
        (150, 37, "float32", "left_side lower"),  # On a card, in strips of 128 x 32.
        pytest.param(530, 130, "complex64", "left_side lower", marks=LARGE),
    ],
)
def test_triangular_solve(n, k, dtype, flags):
    flags = dict.fromkeys(flags.split(), True)
    a = positive_definite(2, n, dtype=dtype)
    b = random(2, *((n, k) if "left_side" in flags else (k, n)), dtype=dtype)
    is_read = np.tri(n, k=-1 if "unit_diagonal" in flags else 0, dtype=bool)
    is_read = is_read if "lower" in flags else is_read.T
    (x,) = compute(
        lambda a, b: [lax.linalg.triangular_solve(a, b, **flags)], np.where(is_read, a, np.nan), b
    )
    t = np.where(is_read, a, np.eye(n))
    t = t.mT if "transpose_a" in flags else t
    t = t.conj() if "conjugate_a" in flags else t
    assert_near(t @ x if "left_side" in flags else x @ t, b, dtype, 4)


@LARGE
@pytest.mark.lapack
@pytest.mark.parametrize("sides", [1, 3, 43])
def test_an_infinity_leaves_the_earlier_rows_of_a_solve_alone(sides):
    for left, lower, unit in itertools.product([False, True], repeat=3):
        flags = {"left_side": left, "lower": lower, "unit_diagonal": unit}
        b = random(103, sides)
        rows = (50 + np.arange(sides)) % 103
        b[rows, np.arange(sides)] = np.inf
        (x,) = compute(
            lambda a, b, flags=flags: [lax.linalg.triangular_solve(a, b, **flags)],
            np.eye(103, dtype=b.dtype),
            b if left else b.T,
        )
        row = np.arange(103)[:, None]
        is_earlier = row <= rows if lower == left else row >= rows
        np.testing.assert_array_equal((x if left else x.T)[is_earlier], b[is_earlier])


@LARGE
@pytest.mark.lapack
def test_triangular_solves_in_every_layout():
    a, b = positive_definite(70), random(70, 70)
    forms = list(itertools.product([False, True], repeat=3))

    def solve(a, b):
        return [
            lax.linalg.triangular_solve(a, b, left_side=left, lower=lower, transpose_a=turned)
            for left, lower, turned in forms
        ]

    for (left, lower, turned), x in zip(forms, compute(solve, a, b), strict=True):
        t = np.tril(a) if lower else np.triu(a)
        t = t.T if turned else t
        assert_near(t @ x if left else x @ t, b, "float32", 4)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((2, 7, 5), "complex64"),
        ((1, 66, 70), "float32"),
        pytest.param((2, 600, 530), "float64", marks=LARGE),
    ],
)
def test_lu(shape, dtype):
    def factorise(a):
        factors, pivots, permutation = lax.linalg.lu(a)
        return factors, pivots, permutation, lax.linalg.lu_pivots_to_permutation(pivots, shape[1])

    a, k = random(*shape, dtype=dtype), min(shape[1:])
    factors, pivots, permutation, from_pivots = compute(factorise, a)
    lower, upper = np.tril(factors[..., :k], -1) + np.eye(shape[1], k), np.triu(factors[:, :k])
    assert_near(lower @ upper, np.take_along_axis(a, permutation[..., None], 1), dtype, 50)
    np.testing.assert_array_equal(pivots, [scipy.linalg.lu_factor(x)[1] for x in a])
    np.testing.assert_array_equal(from_pivots, permutation)


def test_lu_passes_over_a_zero_pivot():
    a = np.array([[0, 1, 2], [0, 2, 4], [0, 4, 8]], "float32")
    np.testing.assert_array_equal(run(lax.linalg.lu, a)[0], [[0, 1, 2], [0, 4, 8], [0, 0.5, 0]])


def test_tridiagonal_solve_pivots():
    below, on, above = (random(2, 6, seed=seed) for seed in range(3))
    on[:, 0], below[:, 0], above[:, -1] = 0, np.nan, np.nan
    b = random(2, 6, 2)
    (x,) = compute(lambda *xs: [lax.linalg.tridiagonal_solve(*xs)], below, on, above, b)
    for i in range(2):
        a = np.diag(below[i, 1:], -1) + np.diag(on[i]) + np.diag(above[i, :-1], 1)
        assert_near(a @ x[i], b[i], "float32")


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((2, 7, 5), "complex64"),
        ((66, 70), "float32"),
        pytest.param((600, 530), "complex128", marks=LARGE),
    ],
)
def test_qr(shape, dtype):
    a = random(*shape, dtype=dtype)
    q, r = compute(lambda a: jnp.linalg.qr(a, "complete"), a)
    assert_near(q @ r, a, dtype, 10)
    assert_orthonormal(q, dtype, 10)


def test_qr_of_denormal_columns_is_orthogonal():
    q, _ = compute(jnp.linalg.qr, random(6, 4) * np.float32(1e-43))
    assert_orthonormal(q, "float32", 10)


def test_pivoted_qr_and_hessenberg_forms_are_those_of_lapack():
    def factorise(a):
        return (
            *jsl.qr(a, mode="r", pivoting=True),
            jsl.hessenberg(a),
            *lax.linalg.tridiagonal(a, lower=False),
        )

    a = random(5, 5)
    expected = [
        *scipy.linalg.qr(a, mode="r", pivoting=True),
        scipy.linalg.hessenberg(a),
        *scipy.linalg.lapack.ssytrd(a)[:4],
    ]
    for result, reference in zip(compute(factorise, a), expected, strict=True):
        assert_near(result, reference, "float32")


def hard_cases(m, n, dtype):
    """Random, huge, tiny, of rank one, and with two repeated singular values."""
    a = random(m, n, dtype=dtype)
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    repeated = u * (1 + np.arange(min(m, n)) % 2) @ vh
    return np.array([a, a * 1e30, a * 1e-30, np.ones_like(a), repeated], dtype)


@pytest.mark.parametrize(
    ("n", "dtype"),
    [(7, "float32"), (4, "complex128"), pytest.param(150, "float32", marks=LARGE)],
)
def test_eigh(n, dtype):
    cases = hard_cases(n, n, dtype)
    cases[-1] = cases[-1] @ adjoint(cases[-1])
    cases = cases + adjoint(cases)
    results = compute(lambda a: jnp.linalg.eigh(a, "U", symmetrize_input=False), np.triu(cases))
    for a, values, vectors in zip(cases.astype("complex128"), *results, strict=True):
        assert_near(values, np.linalg.eigvalsh(a), dtype)
        assert_near(vectors * values, a @ vectors, dtype)
        assert_orthonormal(vectors, dtype)


@pytest.mark.parametrize(
    ("m", "n", "dtype"),
    [(7, 5, "float32"), (3, 4, "complex64"), pytest.param(170, 150, "float64", marks=LARGE)],
)
def test_svd(m, n, dtype):
    cases, k = hard_cases(m, n, dtype), min(m, n)
    roundings = 10 + m / 3  # Equal entries round alike, so the error is linear, as LAPACK's is.
    results = compute(jnp.linalg.svd, cases)
    for a, u, values, vh in zip(cases.astype("complex128"), *results, strict=True):
        assert_near(values, np.linalg.svdvals(a), dtype, roundings)
        assert_near(u[:, :k] * values @ vh[:k], a, dtype, roundings)
        assert_orthonormal(u, dtype)
        assert_orthonormal(vh, dtype)


def hard_spectra(n, dtype):
    """Hermitian matrices, by name, that are hard to divide and conquer."""
    eps, i = float(np.finfo(dtype).eps), np.arange(n)
    q = np.linalg.qr(random(n, n, dtype=dtype).astype(np.result_type(dtype, "float64")))[0]
    x = random(n, n, dtype=dtype, seed=1)
    x = x + adjoint(x)
    grades = np.geomspace(1, eps, n)
    edge = float(np.finfo(dtype).max) ** 0.9

    def with_values(values):
        return q * values @ adjoint(q)

    def with_bands(on, beside):
        return np.diag(on) + np.diag(beside[1:], 1) + np.diag(beside[1:], -1)

    cases = {
        "random": x,
        "huge": x * edge,
        "tiny": x / edge,
        "one cluster": with_values(1 + i * eps),
        "three clusters": with_values(i % 3 - 1 + i * eps**0.75),
        "repeated": with_values(i % 2 * 2 - 1),
        "graded values": with_values(grades**2),
        "graded entries": grades[:, None] ** 3 * x * grades**3,
        "graded upwards": (grades[:, None] * x * grades)[::-1, ::-1],
        "of rank three": with_values(i < 3),
        "of ones": np.ones((n, n)),
        "with zero rows": x * (i % 3 > 0) * (i % 3 > 0)[:, None],
        "a second difference": with_bands(2 + 0 * i, -1 + 0 * i),
        "the identity": np.eye(n),
        "diagonal": np.diag(i % 4 * 0.1 ** (i % 9)),
        "hollow": with_bands(0 * i, 1 + 0 * i),
        "glued Wilkinson": with_bands(abs(i % 11 - 5), np.where(i % 11, 1, eps**0.5)),
    }
    return {name: a.astype(dtype) for name, a in cases.items()}


def zero_and_broken(n, dtype):
    """A matrix of zeros, and two that are not finite."""
    a = np.zeros((3, n, n), dtype)
    a[1, -1, -1], a[2, 2, 1], a[2, 1, 2] = np.inf, np.nan, np.nan
    return a


def assert_zero_and_broken(dtype, values, *factors):
    __tracebackhide__ = True
    np.testing.assert_array_equal(values[-3], 0)
    for columns in factors:
        assert_orthonormal(columns[-3], dtype)
    assert all(np.isnan(x[-2:]).all() for x in (values, *factors))


# Beyond Jacobi's sizes. Halving them meets odd sizes, and the last takes two stages to reduce.
# Small residuals and orthonormal vectors bound the values' errors, more tightly than LAPACK's own.
DIVIDED = [
    pytest.param(67, "complex64", marks=LARGE),
    pytest.param(50, "complex128", marks=LARGE),
    pytest.param(128, "float32", marks=LARGE),
    pytest.param(261, "float64", marks=LARGE),
]


@pytest.mark.parametrize(("n", "dtype"), DIVIDED)
def test_eigh_of_hard_spectra(n, dtype, subtests):
    cases, others = hard_spectra(n, dtype), zero_and_broken(n, dtype)
    results = compute(jnp.linalg.eigh, np.array([*cases.values(), *others]))
    assert_zero_and_broken(dtype, *results)
    of_diagonal = results[0][list(cases).index("diagonal")]
    np.testing.assert_array_equal(of_diagonal, np.sort(np.diag(cases["diagonal"])))
    for (name, a), values, vectors in zip(cases.items(), *results, strict=False):
        with subtests.test(name):
            size = abs(a).max()
            a, values = a.astype("complex128") / size, values / size
            assert (np.diff(values.real) >= 0).all()
            assert_near(vectors * values, a @ vectors, dtype)
            assert_orthonormal(vectors, dtype)


@pytest.mark.parametrize(("n", "dtype"), DIVIDED)
def test_svd_of_hard_spectra(n, dtype, subtests):
    cases, others = hard_spectra(n, dtype), zero_and_broken(n, dtype)
    cases |= {"a shift": np.eye(n, k=1, dtype=dtype), "a triangle": np.triu(cases["random"])}
    all_u, all_values, all_vh = compute(jnp.linalg.svd, np.array([*cases.values(), *others]))
    assert_zero_and_broken(dtype, all_values, all_u, all_vh)
    for (name, a), u, values, vh in zip(cases.items(), all_u, all_values, all_vh, strict=False):
        with subtests.test(name):
            size = abs(a).max()
            a, values = a.astype("complex128") / size, values / size
            assert (np.diff(values.real, append=0) <= 0).all()
            assert_near(u * values @ vh, a, dtype)
            assert_orthonormal(u, dtype)
            assert_orthonormal(vh, dtype)


def test_spectra_just_beyond_the_sizes_for_jacobi():
    a = random(35, 35)
    values, vectors, u, s, vh = compute(lambda a: (*jnp.linalg.eigh(a), *jnp.linalg.svd(a)), a)
    assert_near(vectors * values @ vectors.T, (a + a.T) / 2, "float32")
    assert_near(u * s @ vh, a, "float32")
    for columns in vectors, u, vh:
        assert_orthonormal(columns, "float32")


@LARGE
@pytest.mark.lapack
def test_a_spectrum_large_enough_for_the_threads_of_lapack():
    a = positive_definite(770)
    values, vectors = compute(jnp.linalg.eigh, a)
    assert_near(vectors * values, a @ vectors, "float32")
    assert_orthonormal(vectors, "float32")


@LARGE
def test_values_without_vectors():
    a = random(70, 64)
    square = a[:64] + a[:64].T
    values, s = compute(lambda x, y: (jnp.linalg.eigvalsh(x), jnp.linalg.svdvals(y)), square, a)
    assert_near(values, np.linalg.eigvalsh(square.astype("float64")), "float32")
    assert_near(s, np.linalg.svdvals(a.astype("float64")), "float32")


def test_spectra_of_matrices_that_are_zero_or_not_finite():
    a = np.array([[[0, 0], [0, 0]], [[1, 0], [0, np.inf]], [[1, np.nan], [np.nan, 1]]], "float32")
    for values in run(lambda a: (jnp.linalg.eigvalsh(a), jnp.linalg.svdvals(a)), a):
        np.testing.assert_array_equal(values, [[0, 0], [np.nan] * 2, [np.nan] * 2])


def test_empty_matrices():
    def factorise(a):
        square = a @ a.T
        return (
            *jnp.linalg.svd(a),
            *lax.linalg.lu(a.T),
            *jnp.linalg.eigh(square),
            jnp.linalg.cholesky(square),
        )

    u, values, vh, factors, pivots, permutation, *rest = run(factorise, random(0, 3))
    np.testing.assert_array_equal(vh, np.eye(3))
    np.testing.assert_array_equal(permutation, [0, 1, 2])
    assert not any(x.size for x in [u, values, factors, pivots, *rest])


def test_eig_and_schur():
    a = np.array([random(4, 4), np.full((4, 4), np.nan)], "float32")
    values, vectors, t, z = compute(lambda a: (*jnp.linalg.eig(a), *lax.linalg.schur(a)), a)
    assert_near(vectors[0] * values[0], a[0] @ vectors[0], "float32")
    assert_near(z[0] @ t[0] @ z[0].T, a[0], "float32")
    assert all(np.isnan(x[1]).all() for x in (values, vectors, t, z))
