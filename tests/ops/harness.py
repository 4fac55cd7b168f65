"""Runs a function on Kermes and compares its results with a reference.

Compiling is most of what a test costs, so a function returns a dictionary of many named results
from one program, and a failure lists each result that was wrong.
"""

import functools
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from inputs import is_float, small

# References run once, on little data. This makes them several times cheaper.
QUICK_TO_COMPILE = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    QUICK_TO_COMPILE["xla_cpu_use_fusion_emitters"] = False


def exactly(actual, expected):
    """Equal values. Any NaN will do for another, and so will either zero."""
    return (actual == expected) | ((actual != actual) & (expected != expected))


def identically(actual, expected):
    """As `exactly`, and zeros have the same sign."""
    same_sign = (expected != 0) | (np.signbit(actual) == np.signbit(expected))
    return exactly(actual, expected) & same_sign


@dataclass(frozen=True)
class Ulps:
    """Each element is within so many representable values of the expected one."""

    count: int

    def __call__(self, actual, expected):
        info = jnp.finfo(expected.dtype)
        a, e = actual.astype("float64"), expected.astype("float64")
        _, exponent = np.frexp(np.maximum(abs(e), float(info.tiny)))
        near = abs(a - e) <= self.count * np.ldexp(float(info.eps), exponent - 1)
        return identically(actual, expected) | (near & np.isfinite(e) & (a != e))


@dataclass(frozen=True)
class Roundings:
    """Each element is within so many roundings of the result's largest element.

    This is the measure for sums, whose error follows the size of their terms: a sum that nearly
    cancels has no small relative error in any order of adding.
    """

    count: int

    def __call__(self, actual, expected):
        if not is_float(expected.dtype):
            return exactly(actual, expected)
        a, e = actual.astype("float64"), expected.astype("float64")
        largest = np.max(abs(e), initial=0, where=np.isfinite(e))
        allowed = self.count * float(jnp.finfo(expected.dtype).eps) * largest
        return exactly(actual, expected) | (abs(a - e) <= allowed)


def describe_difference(actual, expected, within):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    with np.errstate(all="ignore"):
        wrong = np.argwhere(~within(actual, expected))
    first = [tuple(at) for at in wrong[:4].tolist()]
    samples = [f"{list(at)} is {actual[at]}, not {expected[at]}" for at in first]
    return f"{len(wrong)} of {actual.size} differ: {'; '.join(samples)}" if samples else None


def assert_same(actual, expected, within=exactly):
    """Compares two trees of arrays, of which the first is on the device under test."""
    __tracebackhide__ = True
    results, structure = jax.tree.flatten_with_path(actual)
    assert results, "there is nothing to compare"
    complaints = []
    for (path, result), reference in zip(results, structure.flatten_up_to(expected), strict=True):
        assert result.devices() == {jax.devices("kermes")[0]}
        if difference := describe_difference(np.asarray(result), np.asarray(reference), within):
            complaints.append(f"{jax.tree_util.keystr(path)} {result.dtype}: {difference}")
    if complaints:
        pytest.fail("\n".join(complaints))


def is_wide(dtype):
    return dtype.itemsize >= 8 and dtype != np.complex64


def run_on(platform, function, *arguments, **jit_options):
    # Programs get 64-bit types only by taking one, so the rest have JAX's usual 32-bit indices.
    wide = any(is_wide(leaf.dtype) for leaf in jax.tree.leaves(arguments))
    with jax.enable_x64(wide), jax.default_device(jax.devices(platform)[0]):
        return jax.jit(function, **jit_options)(*arguments)


def run(function, *arguments, **jit_options):
    return run_on("kermes", function, *arguments, **jit_options)


def run_on_cpu(function, *arguments):
    return run_on("cpu", function, *arguments, compiler_options=QUICK_TO_COMPILE)


def check(function, *arguments, within=exactly):
    """Against JAX's CPU back end. That flushes denormals, so the arguments should hold none."""
    __tracebackhide__ = True
    assert_same(run(function, *arguments), run_on_cpu(function, *arguments), within)


def check_numpy(function, *arguments, within=exactly):
    """Against NumPy, for a function that takes `numpy` or `jax.numpy` before its arguments."""
    __tracebackhide__ = True
    with np.errstate(all="ignore"):
        expected = function(np, *arguments)
    assert_same(run(functools.partial(function, jnp), *arguments), expected, within)


def check_in_float64(function, *arguments, within):
    """Against the CPU back end given float64 arguments, so that all the error is Kermes's."""
    __tracebackhide__ = True
    actual = run(function, *arguments)
    wide = jax.tree.map(lambda x: x.astype("float64") if is_float(x.dtype) else x, arguments)
    precise = run_on_cpu(function, *wide)
    expected = jax.tree.map(lambda e, a: np.asarray(e).astype(a.dtype), precise, actual)
    assert_same(actual, expected, within)


def compiled(function, arguments, folder, target="host"):
    """The optimised IR, as text."""
    program = folder / "program.mlir"
    program.write_text(jax.jit(function).lower(*arguments).as_text())
    command = [Path(sys.executable).with_name("kermes"), "compile", program, "--target", target]
    return subprocess.check_output([*command, "--emit", "ir"], text=True)


def with_gradients(function, *arguments):
    """The result, and the gradients of a weighted sum of it, with small whole weights."""
    result, pull_back = jax.vjp(function, *arguments)
    return result, pull_back(small(*result.shape, dtype=result.dtype, seed=9))
