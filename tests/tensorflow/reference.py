"""Compares a computation with TensorFlow's CPU, and tells where each of its ops ran."""

import collections
import contextlib
import functools
import re

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import op_callbacks

MODES = ["eager", "graph", "jit"]
TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "complex64": 2e-5}
# Ops that only hold a value or hand it on, wherever it is.
PLUMBING = {"_Arg", "_Retval", "_Send", "_Recv", "_HostSend", "_HostRecv", "_EagerConst"}
PLUMBING |= {"_DeviceArg", "_DeviceRetval", "Const", "Identity", "IdentityN", "NoOp"}
PLUMBING |= {"Enter", "Exit", "Merge", "Switch", "NextIteration", "LoopCond", "ControlTrigger"}


def device_type(name):
    return tf.DeviceSpec.from_string(name).device_type


def short_name(name):
    return name.rpartition("device:")[2]


def devices_that_ran(op, ran):
    return sorted(name for name, ops in ran.items() if ":" in name and op in ops)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def in_mode(function, mode):
    if mode == "eager":
        return function
    return tf.function(function, jit_compile=mode == "jit", autograph=False)


@contextlib.contextmanager
def placements():
    """Yields the sets of ops that ran on "CPU", "KERMES", "KERMES:1", ..., whole on leaving."""
    ran = collections.defaultdict(set)

    def note(op, device):
        # On some processors TensorFlow turns oneDNN on, which renames the ops that it takes over.
        op = re.sub("^_Mkl(Native)?", "", op)
        if op not in PLUMBING and not op.endswith("PartitionedCall"):
            ran[device_type(device)].add(op)
            ran[short_name(device)].add(op)

    def note_eager_op(op, inputs, attributes, outputs, op_name=None, graph=None):
        if graph is None and outputs:
            is_call = op.startswith(b"__" if isinstance(op, bytes) else "__")
            if not is_call:
                note(op.decode() if isinstance(op, bytes) else op, outputs[0].device)

    op_callbacks.add_op_callback(note_eager_op)
    context.enable_graph_collection()
    try:
        yield ran
        for function in context.export_run_metadata().function_graphs:
            for graph in function.partition_graphs:
                for node in graph.node:
                    note(node.op, node.device)
    finally:
        context.export_run_metadata()  # Or what a failure left would count for the next test.
        context.disable_graph_collection()
        op_callbacks.remove_op_callback(note_eager_op)


def leaves(structure):
    return tf.nest.flatten(structure, expand_composites=True)


def assert_close(actual, expected, tolerance=None):
    for got, wanted in zip(leaves(actual), leaves(expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype.is_floating or got.dtype.is_complex:
            bound = tolerance or TOLERANCES.get(got.dtype.name, 1e-12)
            wide = functools.partial(np.asarray, dtype=np.complex128)
            np.testing.assert_allclose(wide(got), wide(wanted), rtol=bound, atol=bound)
        else:
            np.testing.assert_array_equal(got, wanted)


def check(function, *arguments, mode="eager", on_cpu=(), on_device=(), tolerance=None):
    """No op but those `on_cpu` may fall back. Those `on_device` must run there, and there only."""

    def run(mode):
        return in_mode(function, mode)(*map(tf.constant, arguments))

    with tf.device("CPU:0"):
        expected = run("eager")
    with placements() as ran:
        actual = run(mode)
    assert_close(actual, expected, tolerance)
    assert ran["CPU"] <= set(on_cpu)
    assert set(on_device) <= ran["KERMES"] - ran["CPU"]
    if mode == "jit":
        assert {device_type(result.device) for result in leaves(actual)} == {"KERMES"}
    elif not on_cpu:
        assert ran["KERMES"]
    return actual


def with_gradient(function):
    """The result, and the gradient of a weighted sum of it."""

    def both(*arguments):
        watched = [x for x in arguments if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            result = function(*arguments)
        weights = tf.range(tf.size(result), dtype=result.dtype)
        seed = tf.reshape(tf.cos(weights), tf.shape(result))
        return result, [tf.convert_to_tensor(x) for x in tape.gradient(result, watched, seed)]

    return both
