"""Checks within a cluster, which wait for nothing.

A failed check leaves a fault on the device: a few numbers, of which the first names the message.
While there is one, clusters change no variable. So the model is as the CPU's would be, however
many steps are under way when the error is raised.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import errors

from kermes._tensorflow import adapter, lowerings
from kermes._tensorflow.dataflow import Node

FAULT_SIZE = 8  # As in src/tensorflow/fault.h.
SHOWN = 3  # The elements of each tensor that a failed assertion prints.
ASSERTIONS = {"Assert", "CheckNumerics", "CheckNumericsV2"}
LIST_ACCESSES = {"TensorListGetItem", "TensorListSetItem"}
INCREMENTS = {"AssignAddVariableOp", "AssignSubVariableOp"}

# The messages of assertions, whose numbers count down from -1. The adapter's are positive.
_messages: dict[str, int] = {}


def is_checked(node: Node) -> bool:
    return node.op.type in ASSERTIONS | LIST_ACCESSES or lowerings.has_check(node.op)


def has_fixed_message(assertion: Node) -> bool:
    texts = [value for value in assertion.inputs if value.tensor.dtype == tf.string]
    others = [value.tensor.dtype for value in assertion.inputs if value not in texts]
    are_real = all(kind.is_floating or kind.is_integer or kind.is_bool for kind in others)
    return are_real and all(value.node.op.type == "Const" for value in texts)


def check(node: Node, inputs: Sequence[Any], fault: Any) -> Any:
    """The fault after the node's check. An earlier one stays. The inputs that are text are None."""
    if node.op.type == "Assert":
        return _check_assertion(node, inputs, fault)
    if node.op.type in ASSERTIONS:
        for name, test in [("NaN", tf.math.is_nan), ("Inf", tf.math.is_inf)]:
            message = f"{_escape(node.op.get_attr('message'))} : Tensor had {name} values"
            fault = _record(fault, tf.reduce_any(test(inputs[0])), message, [])
        return fault
    if node.op.type in LIST_ACCESSES:
        index, length = inputs[1], tf.raw_ops.TensorListLength(input_handle=inputs[0])
        message = "Trying to access element {} in a list with {} elements"
        return _record(fault, (index < 0) | (index >= length), message, [index, length])
    # A check looks only at a variable's shape, so this read costs nothing.
    inputs = [_read(x, _variable_type(node)) if x.dtype == tf.resource else x for x in inputs]
    attributes = {
        "T": tf.compat.v1.AttrValue(list={"type": [x.dtype.as_datatype_enum for x in inputs]}),
        "node": tf.compat.v1.AttrValue(s=node.op.node_def.SerializeToString()),
    }
    graph = tf.compat.v1.get_default_graph()
    op = graph.create_op("KermesCheck", [*inputs, fault], [tf.float64], attrs=attributes)
    op.outputs[0].set_shape(fault.shape)
    return op.outputs[0]


def _check_assertion(node: Node, inputs: Sequence[Any], fault: Any) -> Any:
    parts = []
    numbers: list[Any] = []
    for value, tensor in zip(node.inputs[1:], inputs[1:], strict=True):
        if tensor is None:
            parts.append(" ".join(map(_escape, np.ravel(tf.get_static_value(value.tensor)))))
            continue
        size = tensor.shape.num_elements()
        count = min(size or 0, SHOWN, FAULT_SIZE - 1 - len(numbers))
        numbers += tf.unstack(tf.cast(tf.reshape(tensor, [-1])[:count], tf.float64), count)
        parts.append(" ".join(["{}"] * count) + ("" if count == size else "..."))
    message = "assertion failed: " + " ".join(f"[{part}]" for part in parts)
    return _record(fault, ~tf.reduce_all(inputs[0]), message, numbers)


def _escape(text: bytes) -> str:
    return text.decode(errors="replace").replace("{", "{{").replace("}", "}}")


def _record(fault: Any, has_failed: Any, message: str, numbers: list[Any]) -> Any:
    name = _messages.setdefault(message, -1 - len(_messages))
    padding = [0] * (FAULT_SIZE - 1 - len(numbers))
    found = tf.stack([tf.cast(number, tf.float64) for number in (name, *numbers, *padding)])
    return tf.where(has_failed & is_clear(fault), found, fault)


def _read(handle: Any, dtype: Any) -> Any:
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)


def _variable_type(node: Node) -> Any:
    return node.op.get_attr("dtype" if "dtype" in node.op.node_def.attr else "T")


def is_clear(fault: Any) -> Any:
    return tf.equal(fault[0], 0)


def first(fault: Any, later: Any) -> Any:
    return tf.where(is_clear(fault), later, fault)


def can_guard(write: Node) -> bool:
    kind = write.op.type
    return kind == "AssignVariableOp" or kind in INCREMENTS or kind.startswith("ResourceScatter")


def guard(write: Node, inputs: Sequence[Any], fault: Any) -> list[Any]:
    """Inputs with which the op leaves its variable as it is, if there is a fault."""
    handle, given, *rest = inputs
    if write.op.type == "AssignVariableOp":
        idle = _read(handle, given.dtype)
    else:  # A scatter drops what has an index of -1.
        idle = tf.constant(0 if write.op.type in INCREMENTS else -1, given.dtype)
    return [handle, tf.where(is_clear(fault), given, idle), *rest]


def error(fault: Sequence[float]) -> tf.errors.OpError:
    if fault[0] < 0:
        numbers = (int(x) if x.is_integer() else np.float32(x) for x in fault[1:])
        message = list(_messages)[-1 - int(fault[0])].format(*map(str, numbers))
        return tf.errors.InvalidArgumentError(None, None, message)
    text = ctypes.c_char_p()
    code = adapter().kermes_tensorflow_describe(
        (ctypes.c_double * FAULT_SIZE)(*fault), ctypes.byref(text)
    )
    return errors.exception_type_from_error_code(code)(None, None, ctypes.string_at(text).decode())
