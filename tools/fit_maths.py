"""Print the polynomial coefficients of src/schedule/maths/.

Each polynomial minimises the largest error that it causes in the function built on it, relative
to that function. Coefficients are rounded one at a time, and the rest then fitted again. Those
for f64 are fitted to values in x86's extended precision.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]


def nodes(low: float, high: float) -> Array:
    angles = (np.arange(2000) + 0.5) * np.pi / 2000
    return np.asarray((low + high) / 2 + (high - low) / 2 * np.cos(angles))


def each(function: Callable[[float], float], x: Array) -> Array:
    return np.array([function(value) for value in x])


def least_squares(basis: Array, target: Array) -> Array:
    """In the precision of `target`, by solving again for what is left."""
    solution = np.zeros(basis.shape[1], target.dtype)
    for _ in range(1 if target.dtype == np.float64 else 2):
        left = target - basis @ solution
        solution += np.linalg.lstsq(basis.astype(float), left.astype(float), rcond=0)[0]
    return solution


def minimax(basis: Array, target: Array) -> Array:
    """Lawson's algorithm: least squares, with ever more weight where the error is largest."""
    emphasis = np.ones(len(target), target.dtype)
    for _ in range(200 if target.dtype == np.float64 else 20):
        root = np.sqrt(emphasis)
        solution = least_squares(basis * root[:, None], target * root)
        emphasis *= np.abs(basis @ solution - target) + 1e-30
        emphasis /= emphasis.sum()
    return solution


def fit(name: str, terms: int, x: Array, target: Array, weight: Array) -> None:
    is_single = x.dtype == np.float64
    basis = np.vander(x, terms, increasing=True) * weight[:, None]
    residual = target * weight
    coefficients = []
    for term in range(terms):
        coefficient = (np.float32 if is_single else float)(minimax(basis[:, term:], residual)[0])
        residual = residual - basis[:, term] * float(coefficient)
        coefficients.append(f"{coefficient!s}{'F' * is_single}")
    bits = 24 if is_single else 53
    print(f"constexpr double {name}{32 if is_single else 64}[] = {{{', '.join(coefficients)}}};")
    print(f"// Largest error: {np.abs(residual).max() * 2**bits:.3f} / 2^{bits}")


def fit_both(
    name: str,
    terms: tuple[int, int],
    x: Array,
    problem: Callable[[Array], tuple[Array, Array, Array]],
) -> None:
    for count, points in zip(terms, (x, x.astype(np.longdouble)), strict=True):
        fit(name, count, *problem(points))


def atanh_tail(s: Array, first: int) -> Array:
    """The series of atanh(s) from s^first on, over that power. Subtracting would lose digits."""
    return np.asarray(sum(s ** (2 * k) / (first + 2 * k) for k in reversed(range(16))))


def main() -> None:
    r = nodes(-0.347, 0.347)
    fit_both("kExp", (5, 11), r, lambda r: (r, (np.expm1(r) - r) / r**2, r**2 / np.expm1(r)))

    f = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    fit("kLog", 8, f, (np.log1p(f) - f) / f**2, f**2 / np.log1p(f))
    s = nodes(0.001, 0.1716).astype(np.longdouble)
    fit("kLog", 7, s**2, 2 * atanh_tail(s, 3), s**2 / 2)
    s = nodes(0.001, 0.1716)
    fit_both("kPowLog", (3, 7), s, lambda s: (s**2, 3 * atanh_tail(s, 5), s**4 / 3))

    r = nodes(0.001, 1.573)
    fit("kHalfTurnSin", 4, r**2, (np.sin(r) - r) / r**3, r**3 / np.sin(r))
    r = nodes(0.001, 0.787)
    fit_both("kSin", (3, 6), r, lambda r: (r**2, (np.sin(r) - r) / r**3, r**3 / np.sin(r)))
    fit_both(
        "kCos", (3, 6), r, lambda r: (r**2, (np.cos(r) - 1 + r**2 / 2) / r**4, r**4 / np.cos(r))
    )
    t = nodes(0.001, 0.5)
    fit_both("kAtan", (5, 12), t, lambda t: (t**2, (np.arctan(t) - t) / t**3, t**3 / np.arctan(t)))

    x = nodes(0.001, 1)
    fit("kErf", 6, x**2, each(math.erf, x) / x - 1, x / each(math.erf, x))

    x = nodes(1, 4)
    root = each(math.erfc, x) ** 0.25
    fit("kErfcRoot", 9, x - 1, root, 4 * root**3 / each(math.erf, x))


if __name__ == "__main__":
    main()
