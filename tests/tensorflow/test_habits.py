"""What scripts that were written for a GPU ask of TensorFlow."""

import gc

import jax
import numpy as np
import pytest
import tensorflow as tf
from reference import MODES, in_mode

pytestmark = pytest.mark.card


@pytest.mark.parametrize("mode", MODES)
def test_the_gpu_scope_lands_on_the_device(mode):
    with tf.device("/GPU:0"):
        variable = tf.Variable([[2.0, 1.0], [1.0, 0.0]])
        product = in_mode(lambda x: variable @ x, mode)(np.float32([[3, 0], [5, 1]]))
    assert variable.device[-8:] == product.device[-8:] == "KERMES:0"
    assert product.numpy().tolist() == [[11, 1], [3, 0]]


def test_only_cards_are_listed_as_gpus(device_kind):
    devices = tf.config.list_physical_devices("KERMES")
    expected = [] if device_kind.startswith("host") else devices
    assert tf.config.list_physical_devices("GPU") == expected
    assert tf.config.experimental.list_physical_devices(device_type="GPU") == expected
    assert tf.compat.v1.config.get_visible_devices("GPU") == expected
    assert tf.config.list_logical_devices("GPU") == []  # Or Keras would ask for cuDNN.


def test_memory_info(device_kind):
    name = "KERMES:1" if device_kind.startswith("host") else "GPU:1"
    gc.collect()  # Or an earlier test's tensors might be freed between the two readings.
    before = tf.config.experimental.get_memory_info(name)["current"]
    with tf.device("KERMES:1"):
        held = tf.constant(np.zeros(2**16, np.float32))
    info = tf.config.experimental.get_memory_info(name)
    assert info["peak"] >= info["current"] >= before + 4 * len(held)
    with pytest.raises(ValueError, match="No matching devices"):
        tf.config.experimental.get_memory_info("KERMES:7")


def test_asking_for_auto_clustering_does_no_harm():
    def total(x):
        return tf.scan(lambda a, b: (a + b) * 2 - a - b, (x + 1) * 2 - x - 2)

    tf.config.optimizer.set_jit("autoclustering")
    try:
        assert in_mode(total, "graph")(tf.constant([1.0, 2.0, 3.0])).numpy().tolist() == [1, 3, 6]
    finally:
        tf.config.optimizer.set_jit(False)


def test_jax_starts_after_tensorflow():
    squares = tf.square([1.0, 2.0]).numpy()
    result = jax.device_put(squares, jax.devices("kermes")[0]) + 1
    assert result.device.platform == "kermes"
    assert tf.square(result.tolist()).numpy().tolist() == [4, 25]
