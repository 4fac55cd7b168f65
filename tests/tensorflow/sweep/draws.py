"""Seeded inputs. A regime changes only values, so one compiled program serves all of them."""

import zlib

import ml_dtypes
import numpy as np

INTEGER_REGIMES = ["ordinary", "ties", "huge", "bad indices"]
FLOAT_REGIMES = [*INTEGER_REGIMES, "tiny", "small", "tails", "large", "NaN", "infinite"]
FLOAT_REGIMES += ["zeros and infinities", "ill-conditioned", "singular"]


class Variable:
    """An argument that is passed as a resource. What it then holds counts as a result."""

    def __init__(self, value):
        self.value = value


class Draw:
    """Calling one gives an array of its type. `n` is the size that grows when memory is watched."""

    def __init__(self, dtype, regime, seed, n=6):
        self.dtype, self.regime, self.n = dtype, regime, n
        self.is_inexact = dtype.is_floating or dtype.is_complex
        self.rng = np.random.default_rng(zlib.crc32(f"{dtype.name} {regime} {seed}".encode()))

    def __call__(self, *shape):
        shape = shape or (self.n, 11)
        if self.dtype.is_complex:
            return self.cast(self._reals(shape) + 1j * self._reals(shape, is_finite=True))
        if self.dtype.is_floating:
            return self.cast(self._reals(shape))
        if self.dtype.is_bool:
            return self.rng.random(shape) < 0.5
        return self.cast(self._integers(shape))

    def cast(self, x):
        with np.errstate(all="ignore"):
            return np.asarray(x).astype(self.dtype.as_numpy_dtype)

    def scalar(self):
        return self(8)[0, ...]

    def positive(self, *shape):
        return self.cast(np.abs(self(*shape)))

    def between(self, low, high, *shape):
        """The same in every regime."""
        return self.cast(self.rng.uniform(low, high, shape))

    def indices(self, limit, *shape, dtype=np.int32, bad=None):
        drawn = self.rng.integers(limit, size=shape)
        return self.spoil(drawn, limit if bad is None else bad).astype(dtype)

    def distinct(self, limit, count):
        return self.spoil(self.rng.permutation(limit)[:count], limit).astype(np.int32)

    def spoil(self, indices, bad):
        if self.regime == "bad indices":
            indices.flat[-1] = bad
        return indices

    def matrices(self, is_positive=False):
        n = self.n
        x = self.rng.normal(size=(2, n, n)) / np.sqrt(n)
        if self.dtype.is_complex:
            x = x + 1j * self.rng.normal(size=x.shape) / np.sqrt(n)
        x = x @ x.conj().mT + np.eye(n) if is_positive else x + 3 * np.eye(n)
        if self.regime == "ill-conditioned":
            units = np.logspace(0, 3 if self.dtype.size > 2 else 1, n)
            x = x * units[:, None] * (units if is_positive else units[:, None])
        elif self.regime == "singular":
            x[0, 2] = x[0, :, 2] = 0
        elif self.regime in ("NaN", "infinite"):
            x[0, 2, 1] = x[0, 1, 2] = np.nan if self.regime == "NaN" else np.inf
        return self.cast(x * self._scale())

    def _scale(self):
        limits = ml_dtypes.finfo(self.dtype.real_dtype.as_numpy_dtype)
        tiny, huge = float(limits.tiny) ** 0.7, float(limits.max) ** 0.7
        scales = {"tiny": tiny, "small": max(1e-7, tiny), "large": min(1e6, huge), "huge": huge}
        return {**scales, "tails": 30}.get(self.regime, 1)

    def _reals(self, shape, is_finite=False):
        if self.regime == "ties":
            return self.rng.integers(-4, 5, shape) / 2
        if self.regime == "zeros and infinities":
            return self.rng.choice(
                [0.0, -0.0, 1, -1, 0.5, 2, np.inf, -np.inf][: 6 if is_finite else 8], shape
            )
        x = self.rng.normal(size=shape) * self._scale()
        if self.regime in ("NaN", "infinite") and not is_finite:
            places = self.rng.permutation(x.size)[: max(1, min(8, x.size // 8))]
            signs = self.rng.choice([-1, 1], len(places))
            x.flat[places] = np.nan if self.regime == "NaN" else signs * np.inf
        return x

    def _integers(self, shape):
        stored = np.dtype(self.dtype.name.removeprefix("q"))
        limits = np.iinfo(stored)
        if self.regime == "huge":  # The least integer over -1 would kill the CPU's process.
            return self.rng.integers(limits.min + 1, limits.max, shape, stored, endpoint=True)
        if self.regime == "ties":
            return self.rng.integers(max(limits.min, -2), 3, shape)
        signs = self.rng.choice([-1, 1], shape) if limits.min else 1
        return self.rng.integers(1, 8, shape) * signs
