"""Runs a row on the device and on the CPU, and says how they differ."""

import inspect

import ml_dtypes
import numpy as np
import tensorflow as tf
from reference import TOLERANCES

from sweep.draws import FLOAT_REGIMES, INTEGER_REGIMES, Draw, Variable

DEVICE, CPU = "KERMES:0", "CPU:0"
# An op may use this many times the bytes of its inputs and outputs, and this many bytes more.
MEMORY_FACTOR, MEMORY_SLACK = 16, 2**20


def as_tensor(x):
    """Or the op would convert an array to the default of its type attribute."""
    with tf.device(CPU):
        return tf.constant(x) if isinstance(x, np.ndarray | np.generic) else x


def run(op, arguments, device):
    """The op's results and then its variables, or the error that it raises."""
    *inputs, attributes = arguments if isinstance(arguments[-1], dict) else (*arguments, {})
    function = getattr(tf.raw_ops, op)
    names = list(inspect.signature(function).parameters)[: len(inputs)]
    with tf.device(device):
        named, variables = (
            dict(zip(names, tf.nest.map_structure(as_tensor, inputs), strict=True)),
            [],
        )
        for name, value in named.items():
            if isinstance(value, Variable):
                variables.append(tf.Variable(as_tensor(value.value)))
                named[name] = variables[-1].handle
        if "seed" in attributes:
            tf.random.set_seed(0)  # This discards the kernels, and so their place in the stream.
        try:
            results = tf.nest.flatten(function(**named, **attributes))
            return [np.asarray(x.numpy()) for x in results + variables if x is not None]
        except tf.errors.OpError as error:
            return error


def widened(arguments, narrow, wide):
    def widen(x):
        if isinstance(x, Variable):
            return Variable(widen(x.value))
        if isinstance(x, np.ndarray | np.generic) and x.dtype == narrow.as_numpy_dtype:
            return x.astype(wide.as_numpy_dtype)
        return x

    return tf.nest.map_structure(widen, arguments)


def run_precisely(op, row, arguments, dtype):
    """Results from a wider type. These settle it where the CPU's own rounding is the larger."""
    if row.exact and (dtype.is_floating or dtype.is_complex):
        wide = tf.complex128 if dtype.is_complex else tf.float64
        return tf.nest.flatten(row.exact(*widened(arguments, dtype, wide)))
    for wide in [tf.complex128] if dtype.is_complex else [tf.float64, tf.float32]:
        if (dtype.is_floating or dtype.is_complex) and wide.size > dtype.size:
            results = run(op, widened(arguments, dtype, wide), CPU)
            if isinstance(results, list):
                return results
    return None


def agree(got, wanted, dtype, sums, slack=0):
    """For each element. NaN and infinities must be in the same places."""
    if not (dtype.is_floating or dtype.is_complex):
        return got == wanted
    limits = ml_dtypes.finfo(dtype.real_dtype.as_numpy_dtype)
    tolerance = TOLERANCES.get(dtype.name, 2 * float(limits.eps) if dtype.size == 1 else 1e-12)
    rounded = wanted.astype(dtype.as_numpy_dtype)
    got, wanted = (x.astype(complex if dtype.is_complex else float) for x in (got, rounded))
    is_finite = np.isfinite(wanted)
    size = np.abs(wanted[is_finite]).max(initial=0) if sums else np.abs(wanted)
    # The CPU flushes subnormal numbers to zero.
    is_close = np.abs(got - wanted) <= tolerance * size + float(limits.tiny) + slack
    if dtype.is_complex:  # Which part of an infinite product is NaN depends on the order of terms.
        return np.where(is_finite, is_close, ~np.isfinite(got))
    return np.where(is_finite, is_close, (got == wanted) | np.isnan(got) & np.isnan(wanted))


def rounding_error(rounded, precise):
    errors = np.abs(rounded.astype(complex) - precise)
    return errors[np.isfinite(errors)].max(initial=0)


def are_both_lost(got, wanted, row, regime):
    is_lost, was_lost = ~np.isfinite(got), ~np.isfinite(wanted)
    if regime in ("NaN", "infinite", "zeros and infinities"):
        return (is_lost | was_lost) & (row.spreads and is_lost.any() and was_lost.any())
    # Whether a sum that overflows ends as NaN or an infinity depends on the order of its terms.
    return is_lost & was_lost & row.sums


def difference(op, row, draw):
    """None if the device does as the CPU does."""
    arguments = row.arguments(draw)
    wanted, got = run(op, arguments, CPU), run(op, arguments, DEVICE)
    if isinstance(wanted, tf.errors.UnimplementedError):
        return None  # The CPU registers a few types that it lacks.
    if isinstance(wanted, Exception):
        if draw.regime == "ordinary":
            return f"the CPU refuses the row: {wanted.message[:200]}"
        if type(got) is type(wanted) or (row.on_gpus and draw.regime == "bad indices"):
            return None
        return f"the CPU alone raises {type(wanted).__name__}: {wanted.message[-150:]}"
    if isinstance(got, Exception):
        return f"the device alone raises {type(got).__name__}: {got.message[:200]}"

    view = row.view or (lambda *results: results)
    for i, (ours, theirs) in enumerate(zip(view(*got), view(*wanted), strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"result {i} is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        if row.is_erratic_with_nan and draw.regime == "NaN":
            continue
        dtype = tf.as_dtype(ours.dtype)
        is_right = agree(ours, theirs, dtype, row.sums)
        if not is_right.all() and (precise := run_precisely(op, row, arguments, draw.dtype)):
            precise = view(*precise)[i]
            slack = rounding_error(theirs, precise) if row.sums and not row.exact else 0
            is_right = is_right | agree(ours, precise, dtype, row.sums, slack)
        if not is_right.all() and (dtype.is_floating or dtype.is_complex):
            is_right = is_right | are_both_lost(ours, theirs, row, draw.regime)
        if not is_right.all():
            at = np.argmin(is_right)
            return f"result {i} has {ours.flat[at]} at {at}, not {theirs.flat[at]}"
    return None


def misses(op, row, dtype, seed):
    found = {}
    for regime in FLOAT_REGIMES if dtype.is_floating or dtype.is_complex else INTEGER_REGIMES:
        with np.errstate(all="ignore"):
            if how := difference(op, row, Draw(dtype, regime, f"{op} {seed}")):
                found[regime] = how
    return found


def excess_memory(op, row, draw):
    """The bytes that a large run takes beyond its allowance."""
    arguments = row.arguments(draw)
    arrays = [x.value if isinstance(x, Variable) else x for x in tf.nest.flatten(arguments)]
    arrays += run(op, arguments, CPU)
    allowance = MEMORY_FACTOR * sum(getattr(x, "nbytes", 0) for x in arrays) + MEMORY_SLACK
    tf.config.experimental.reset_memory_stats(DEVICE)
    before = tf.config.experimental.get_memory_info(DEVICE)["current"]
    results = run(op, arguments, DEVICE)
    assert isinstance(results, list), results
    peak = tf.config.experimental.get_memory_info(DEVICE)["peak"]
    return max(0, peak - before - allowance)
