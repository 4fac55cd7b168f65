"""Every type: on the device where there are kernels, and else on the CPU."""

import numpy as np
import pytest
import tensorflow as tf
from reference import MODES, check, device_type, floats

NUMBERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]


def numbers(name):
    x = 4 * np.abs(floats(2, 3))
    return (x + 1j * x[::-1] if "complex" in name else x).astype(tf.as_dtype(name).as_numpy_dtype)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", NUMBERS)
def test_arithmetic(name, mode):
    check(lambda x: tf.transpose(x * x + x), numbers(name), mode=mode)


@pytest.mark.parametrize("mode", MODES)
def test_bool(mode):
    check(lambda x, y: tf.reduce_any(x & ~y, 0), floats(2, 3) > 0, floats(3) > 0, mode=mode)


@pytest.mark.parametrize("name", ["bool", *NUMBERS])
def test_variable(name):
    x = numbers(name)
    variable = tf.Variable(x)
    assert device_type(variable.device) == "KERMES"
    tf.function(lambda: variable.assign(variable[::-1]), jit_compile=True, autograph=False)()
    np.testing.assert_array_equal(variable.numpy(), x[::-1])


@pytest.mark.parametrize("name", ["qint8", "quint8", "qint32", "qint16", "quint16"])
def test_quantized(name):
    """XLA has no kernels for the 16-bit ones, so what moves their elements is the CPU."""

    def there_and_back(x):
        quantized, low, high = tf.quantization.quantize(x, 0, 9, tf.as_dtype(name))
        return tf.quantization.dequantize(tf.gather(quantized, [1, 0]), low, high)

    on_cpu, on_device = ["QuantizeV2", "Dequantize"], []
    (on_cpu if "16" in name else on_device).append("GatherV2")
    check(there_and_back, numbers("float32"), on_cpu=on_cpu, on_device=on_device)


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_string(mode):
    def lengths(words):
        return tf.square(tf.strings.length(tf.gather(words, [1, 0]) + "!"))

    on_cpu = ["GatherV2", "Add", "AddV2", "StringLength"]
    check(lengths, ["a", "bcd"], mode=mode, on_cpu=on_cpu, on_device=["Square"])


@pytest.mark.parametrize("device", [None, "KERMES:0"])
def test_variant(device):
    x = tf.constant(floats(2, 3)) * 2
    with tf.device(device):
        items = tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=[3])
        items = tf.raw_ops.TensorListPushBack(input_handle=tf.identity(items), tensor=x[0])
        stacked = tf.raw_ops.TensorListStack(
            input_handle=items, element_shape=[3], element_dtype=tf.float32
        )
        optional = tf.experimental.Optional.from_value(x)
        np.testing.assert_array_equal(optional.get_value(), x)
    np.testing.assert_array_equal(stacked, x.numpy()[[0, 1, 0]])


def test_resource_other_than_a_variable():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [2.0]), 3.0)
    found = tf.square(table[tf.constant(["a", "b"])])
    assert device_type(found.device) == "KERMES"
    assert found.numpy().tolist() == [4, 9]
