"""For the parts of TensorFlow that cannot work with the device as they are."""

import ctypes
import inspect
import sys
import zlib
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import gen_state_ops, gen_stateful_random_ops

from kermes import _NATIVE
from kermes._tensorflow import DEVICE_TYPE, Function, adapter, replace

# These load a model into a session of their own, and read its variables as host memory.
CONVERTERS = {
    "tensorflow.compiler.mlir.lite.python.wrap_converter": "wrapped_convert",
    "tensorflow.python.pywrap_mlir": "experimental_convert_saved_model_v1_to_mlir",
}
# These ops change a few words of a variable, and only the CPU has their kernels.
ON_THE_CPU = [
    (gen_stateful_random_ops, "stateful_random_binomial", "StatefulRandomBinomial"),
    (gen_stateful_random_ops, "stateful_standard_normal", "StatefulStandardNormal"),
    (gen_stateful_random_ops, "stateful_truncated_normal", "StatefulTruncatedNormal"),
    (gen_state_ops, "resource_count_up_to", "ResourceCountUpTo"),
]


def set_global_seed(original: Function, owner: Any, seed: Any) -> None:
    """Under jit_compile, XLA drops the seeds of random ops. Kermes gives each run one instead."""
    original(owner, seed)
    start = None if seed is None else ctypes.byref(ctypes.c_uint64(zlib.crc32(str(seed).encode())))
    ctypes.CDLL(str(_NATIVE / "lib" / "libkermes.so")).kermes_restart_seeds(start)


def without_devices(original: Function, *args: Any, **kwargs: Any) -> Any:
    """A session that is opened meanwhile on this thread has only TensorFlow's own devices."""
    adapter().kermes_tensorflow_withhold(True)
    try:
        return original(*args, **kwargs)
    finally:
        adapter().kermes_tensorflow_withhold(False)


def on_a_copy(original: Function, *args: Any, **kwargs: Any) -> Any:
    """Runs an op on the CPU, with a copy of its variable that is then written back."""
    named = inspect.signature(original).bind(*args, **kwargs).arguments
    handle = named["resource"]
    if tf.executing_eagerly() and DEVICE_TYPE not in handle.device:
        return original(**named)
    dtype = named.get("T", tf.int64)
    value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
    with tf.device("CPU:0"):
        name = context.anonymous_name()
        copy = tf.raw_ops.VarHandleOp(dtype=dtype, shape=value.shape, shared_name=name)
        # Adding gives the copy its own bytes. The binomial kernel loses an update to shared ones.
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=copy, value=value * 0)]):
            filled = tf.raw_ops.AssignAddVariableOp(resource=copy, value=value)
        with tf.control_dependencies([filled]):
            result = original(**named | {"resource": copy})
        with tf.control_dependencies([result]):
            changed = tf.raw_ops.ReadVariableOp(resource=copy, dtype=dtype)
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=changed)]):
        return tf.identity(result)


def initialize() -> None:
    replace(context.Context, "_set_global_seed", set_global_seed)
    for module_name, name in CONVERTERS.items():
        if hasattr(sys.modules.get(module_name), name):
            replace(sys.modules[module_name], name, without_devices)
    for module, function, op in ON_THE_CPU:
        replace(module, function, on_a_copy)
        replace(tf.raw_ops, op, on_a_copy)
