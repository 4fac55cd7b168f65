"""How JAX's linear algebra primitives reach Kermes, where JAX has no rule or only a slow one.

Each rule is an ordinary JAX function. Most end in a custom call that the plugin expands into
kernels or calls to LAPACK (src/import/rules/linalg.cc); `eig` and `schur` run on the host, in
SciPy.
"""

import math
import os
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, ShapeDtypeStruct

Range = tuple[int, int] | None

# The targets that are Kermes's own. Exported programs hold them, so they never change.
TARGETS = [
    "kermes.cholesky_update",
    "kermes.hessenberg",
    "kermes.multiply_by_adjoint_of_q",
    "kermes.multiply_by_q",
    "kermes.pivoted_qr",
    "kermes.pivots_to_permutation",
    "kermes.svd",
    "kermes.tridiagonal_solve",
]


def create_options() -> dict[str, str]:
    """Offers the host the LAPACK that SciPy links, without the cost of importing SciPy."""
    scipy = find_spec("scipy")
    if os.environ.get("KERMES_LAPACK") or not scipy:
        return {}
    folders = [f"{root}/linalg" for root in scipy.submodule_search_locations or []]
    module = PathFinder.find_spec("cython_lapack", folders)
    return {"lapack": module.origin} if module and module.origin else {}


def _call(
    target: str, results: Sequence[ShapeDtypeStruct], *operands: Array, config: str = ""
) -> Sequence[Array]:
    call = jax.ffi.ffi_call(
        target, results, custom_call_api_version=1, legacy_backend_config=config
    )
    return call(*operands)


def _result(shape: tuple[int, ...], dtype: Any) -> ShapeDtypeStruct:
    return ShapeDtypeStruct(shape, dtype)  # type: ignore[no-untyped-call]


def _like(x: Array) -> ShapeDtypeStruct:
    return _result(x.shape, x.dtype)


def _each(matrices: Array, *shape: int, dtype: Any = None) -> ShapeDtypeStruct:
    """A result of this shape for each matrix."""
    return _result((*matrices.shape[:-2], *shape), dtype or matrices.dtype)


def _real(x: Array) -> Any:
    return np.zeros((), x.dtype).real.dtype


def _adjoint(x: Array) -> Array:
    return x.mT.conj()


def cholesky_update(r: Array, w: Array) -> Array:
    return _call("kermes.cholesky_update", [_like(r)], r, w)[0]


def lu(a: Array) -> Sequence[Array]:
    m, n = a.shape[-2:]
    lists = [_each(a, size, dtype="int32") for size in (min(m, n), m)]
    return _call("LuDecomposition", [_like(a), *lists], a)


def lu_pivots_to_permutation(pivots: Array, *, permutation_size: int) -> Array:
    result = _result((*pivots.shape[:-1], permutation_size), "int32")
    return _call("kermes.pivots_to_permutation", [result], pivots)[0]


def tridiagonal_solve(dl: Array, d: Array, du: Array, b: Array, *, perturb_singular: bool) -> Array:
    bands = jnp.stack([dl, d, du], axis=-1)
    least_pivot = jnp.zeros(d.shape[:-1], _real(d))
    if perturb_singular:
        entries = jnp.concatenate([dl[..., 1:], d, du[..., :-1]], axis=-1)
        info = np.finfo(d.dtype)
        largest = abs(entries).max(axis=-1, initial=0)
        # A matrix of zeros has no scale of its own, and gets that of one, as in LAPACK's `lagts`.
        least_pivot = info.eps * jnp.maximum(jnp.where(largest == 0, 1, largest), info.tiny)
    return _call("kermes.tridiagonal_solve", [_like(b)], bands, b, least_pivot)[0]


def geqp3(a: Array, jpvt: Array, **_: Any) -> Sequence[Array]:
    """JAX's `qr` passes zeros for `jpvt`, which leave every column free to move."""
    results = [_like(a), _like(jpvt), _each(a, min(a.shape[-2:]))]
    factors, order, taus = _call("kermes.pivoted_qr", results, a)
    return factors, order + 1, taus


def ormqr(a: Array, taus: Array, c: Array, *, left: bool, transpose: bool) -> Array:
    if not left:
        return _adjoint(ormqr(a, taus, _adjoint(c), left=True, transpose=not transpose))
    target = "kermes.multiply_by_adjoint_of_q" if transpose else "kermes.multiply_by_q"
    return _call(target, [_like(c)], a, taus, c)[0]


def hessenberg(a: Array) -> Sequence[Array]:
    return _call("kermes.hessenberg", [_like(a), _each(a, max(a.shape[-1] - 1, 0))], a)


def tridiagonal(a: Array, *, lower: bool) -> Sequence[Array]:
    """The Hessenberg form of a Hermitian matrix is tridiagonal."""
    if not lower:
        factors, *lists = tridiagonal(a[..., ::-1, ::-1], lower=True)
        return factors[..., ::-1, ::-1], *(x[..., ::-1] for x in lists)
    below = jnp.broadcast_to(jnp.tri(a.shape[-1], k=-1, dtype=bool), a.shape)

    def with_real_diagonal(x: Array, above: Array) -> Array:
        return jnp.where(below, x, jnp.where(below.mT, above, x.real.astype(x.dtype)))

    factors, taus = hessenberg(with_real_diagonal(a, _adjoint(a)))
    d, e = (jnp.diagonal(factors.real, offset, -2, -1) for offset in (0, -1))
    return with_real_diagonal(factors, a), d, e, taus


def eigh(a: Array, *, lower: bool, subset_by_index: Range, **_: Any) -> Sequence[Array]:
    results = [_like(a), _each(a, a.shape[-1], dtype=_real(a))]
    vectors, values = _call("Eigh", results, a, config=f"{lower:d},1,100,1e-6")
    subset = slice(*subset_by_index or [None])
    return vectors[..., subset], values[..., subset]


def svd(
    a: Array, *, full_matrices: bool, compute_uv: bool, subset_by_index: Range, **_: Any
) -> Sequence[Array]:
    is_wide = a.shape[-2] < a.shape[-1]
    tall = _adjoint(a) if is_wide else a
    m, n = tall.shape[-2:]
    results = [_each(a, n, dtype=_real(a))]
    if compute_uv:
        results += [_each(a, m, m if full_matrices else n), _each(a, n, n)]
    factors = _call("kermes.svd", results, tall)
    if subset_by_index and not (full_matrices and compute_uv):
        factors = [x[..., slice(*subset_by_index)] for x in factors]
    if not compute_uv:
        return factors
    values, u, v = factors
    return (values, v, _adjoint(u)) if is_wide else (values, u, _adjoint(v))


def _on_host(
    function: Callable[[Any], Sequence[Any]], results: Sequence[ShapeDtypeStruct], a: Array
) -> Sequence[Array]:
    """Applies `function` to each matrix. Where it cannot succeed, the results are NaN."""

    def for_each(matrices: Any) -> list[Any]:
        outputs = [np.full(result.shape, np.nan, result.dtype) for result in results]
        for at in np.ndindex(*matrices.shape[:-2]):
            try:
                parts = function(np.asarray(matrices)[at])
            except ValueError:  # It is not finite, or does not converge.
                continue
            for output, part in zip(outputs, parts, strict=True):
                output[at] = part
        return outputs

    outputs: Sequence[Array] = jax.pure_callback(for_each, results, a)
    return outputs


def _into_safe_range(matrix: Any) -> float:
    """A power of two that spares `geev` from scaling, which SciPy 1.17's does not undo."""
    largest = np.maximum(abs(matrix.real), abs(matrix.imag)).max(initial=0)
    exponent, limit = math.frexp(largest)[1], np.finfo(matrix.dtype).maxexp // 4
    return math.ldexp(1, min(max(exponent, -limit), limit) - exponent)


def eig(
    a: Array, *, compute_left_eigenvectors: bool, compute_right_eigenvectors: bool, **_: Any
) -> Sequence[Array]:
    # SciPy is slow to import, and seldom needed.
    import scipy.linalg  # type: ignore[import-untyped]

    def solve(matrix: Any) -> Sequence[Any]:
        scale = _into_safe_range(np.asarray_chkfinite(matrix))
        parts = scipy.linalg.eig(
            matrix * scale, left=compute_left_eigenvectors, right=compute_right_eigenvectors
        )
        values, *vectors = parts if isinstance(parts, tuple) else [parts]
        return values * (1 / scale), *vectors

    n, dtype = a.shape[-1], np.result_type(a.dtype, "complex64")
    sides = compute_left_eigenvectors + compute_right_eigenvectors
    return _on_host(solve, [_each(a, n, dtype=dtype), *[_each(a, n, n, dtype=dtype)] * sides], a)


def schur(
    a: Array, *, compute_schur_vectors: bool, sort_eig_vals: bool, **_: Any
) -> Sequence[Array]:
    import scipy.linalg

    if sort_eig_vals:
        raise NotImplementedError("schur cannot sort eigenvalues, here as on JAX's CPU.")
    count = 1 + compute_schur_vectors
    return _on_host(lambda matrix: scipy.linalg.schur(matrix)[:count], [_like(a)] * count, a)


# Each has the name of its primitive.
RULES: list[Callable[..., Any]] = [
    cholesky_update,
    eig,
    eigh,
    geqp3,
    hessenberg,
    lu,
    lu_pivots_to_permutation,
    ormqr,
    schur,
    svd,
    tridiagonal,
    tridiagonal_solve,
]
