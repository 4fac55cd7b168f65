"""Which ops compile to what the CPU computes. The table is the adapter's: see placement.cc."""

import functools
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework import kernels

from kermes._tensorflow import adapter

TABLE = "KERMES_CLUSTER"  # No device has this type.


class Lowering(NamedTuple):
    label: str = ""  # Selects a lowering of the adapter's own.
    constants: tuple[int, ...] = ()  # The inputs whose values the compiler must know.


def find(op: Any) -> Lowering | None:
    if any(tensor.dtype == tf.string for tensor in (*op.inputs, *op.outputs)):
        return None
    for row in _rows(op.type):
        if all(
            _holds(constraint, op.node_def.attr[constraint.name]) for constraint in row.constraint
        ):
            named = zip(_input_names(op), op.inputs, strict=True)
            constants = [
                i
                for i, (name, tensor) in enumerate(named)
                if name in row.host_memory_arg and tensor.dtype != tf.resource
            ]
            return Lowering(row.label, tuple(constants))
    return None


def has_check(op: Any) -> bool:
    definition = op.node_def.SerializeToString()
    return bool(adapter().kermes_tensorflow_has_check(definition, len(definition)))


@functools.cache
def _rows(op_type: str) -> list[Any]:
    rows = kernels.get_registered_kernels_for_op(op_type).kernel
    return [row for row in rows if row.device_type == TABLE]


def _holds(constraint: Any, value: Any) -> bool:
    allowed = constraint.allowed_values.list
    if allowed.s:
        return value.s in allowed.s
    return set(value.list.type if value.HasField("list") else [value.type]) <= set(allowed.type)


def _input_names(op: Any) -> list[str]:
    names = []
    for argument in op.op_def.input_arg:
        count = op.get_attr(argument.number_attr) if argument.number_attr else 1
        types = op.get_attr(argument.type_list_attr) if argument.type_list_attr else [None]
        names += [argument.name] * (count * len(types))
    return names
