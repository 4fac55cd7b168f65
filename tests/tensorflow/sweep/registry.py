"""Which ops and types a device has kernels for, as TensorFlow's registry says."""

import collections
import functools

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

# The attribute that a row's Draw sets is the first of these that the op has.
MAIN_ATTRIBUTES = ["dtype", "Tparams", "SrcT", "Ta", "T", "Tout", "Tcomplex"]
OTHER_ATTRIBUTES = {"Range": ["Tidx"], "InTopKV2": [], "StatelessRandomGetKeyCounter": ["Tseed"]}
TYPES = """float32 float64 float16 bfloat16 complex64 complex128 int32 int64 int8 int16 uint8 uint16
    uint32 uint64 bool qint8 quint8 qint32 float8_e5m2 float8_e4m3fn"""


@functools.cache
def kernels_of(device_type):
    found = collections.defaultdict(list)
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type == device_type and not kernel.label:
            found[kernel.op].append(kernel)
    return dict(found)


def main_attribute(op):
    attributes = {one.name: one for one in op_def_registry.get(op).attr}
    names = ["Treal"] if op.startswith("RFFT") else OTHER_ATTRIBUTES.get(op, MAIN_ATTRIBUTES)
    return next((attributes[name] for name in names if name in attributes), None)


def types_of(op, device_type):
    """An op with no attribute for its type is given that of its first input."""
    attribute = main_attribute(op)
    if attribute is None:
        first = tf.as_dtype(op_def_registry.get(op).input_arg[0].type)
        return [tf.int64 if first == tf.resource else first]

    def allows(kernel, dtype):
        limits = [one for one in [attribute, *kernel.constraint] if one.name == attribute.name]
        lists = [one.allowed_values.list.type for one in limits]
        return all(not types or dtype.as_datatype_enum in types for types in lists)

    found = kernels_of(device_type).get(op, []) + kernels_of("DEFAULT").get(op, [])
    types = map(tf.as_dtype, TYPES.split())
    return [dtype for dtype in types if any(allows(kernel, dtype) for kernel in found)]


def shared_types(op):
    """Those that both devices take, with the commonest first."""
    lists = [types_of(op, "KERMES"), types_of(op, "CPU")]
    if any(one.type == tf.resource for one in op_def_registry.get(op).input_arg):
        lists.append(types_of("VarHandleOp", "KERMES"))
    return [dtype for dtype in lists[0] if all(dtype in types for types in lists)]
