"""What scripts that were written for a GPU ask of TensorFlow."""

import gc

import jax
import numpy as np
import pytest
import tensorflow as tf
from reference import MODES, assert_close, in_mode
from scripts import python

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
    assert len(tf.config.list_logical_devices("GPU")) == len(expected)


@pytest.mark.parametrize("name", ["/GPU:1", "gpu:1", "/job:localhost/device:GPU:1"])
def test_the_second_gpu_is_the_second_device(name):
    def placed():
        with tf.device(name):
            return tf.square([2.0])

    assert (
        placed().device[-8:]
        == tf.function(placed, autograph=False)().backing_device[-8:]
        == "KERMES:1"
    )


def test_a_gpu_that_is_not_there_is_named():
    with pytest.warns(UserWarning, match="There is no /GPU:2"), tf.device("/GPU:2"):
        assert tf.square([2.0]).numpy() == 4


def test_memory_info(device_kind):
    name = "KERMES:1" if device_kind.startswith("host") else "GPU:1"
    gc.collect()  # Or an earlier test's tensors might be freed between the two readings.
    before = tf.config.experimental.get_memory_info(name)["current"]
    with tf.device("KERMES:1"):
        held = tf.constant(np.zeros(2**16, np.float32))
    info = tf.config.experimental.get_memory_info(name)
    assert info["peak"] >= info["current"] >= before + 4 * len(held)
    del held
    tf.config.experimental.reset_memory_stats(name)
    assert tf.config.experimental.get_memory_info(name) == {"current": before, "peak": before}
    with pytest.raises(ValueError, match="No matching devices"):
        tf.config.experimental.get_memory_info("KERMES:7")


LIMITED = """
import numpy as np, tensorflow as tf
first = tf.config.list_physical_devices("KERMES")[0]
tf.config.set_logical_device_configuration(first, [tf.config.LogicalDeviceConfiguration(8)])
print(tf.config.get_logical_device_configuration(first)[0].memory_limit)
held = tf.constant(np.zeros(5 << 20, np.uint8))
try:
    tf.constant(np.zeros(5 << 20, np.uint8))
except tf.errors.ResourceExhaustedError:
    print("exhausted")
try:
    tf.config.set_logical_device_configuration(first, [tf.config.LogicalDeviceConfiguration(9)])
except RuntimeError:
    print("too late")
"""


def test_memory_limit():
    printed, _ = python(LIMITED, KERMES_BACKEND="host")
    assert printed == ["8", "exhausted", "too late"]


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_ops_on_variables_that_only_the_cpu_has(mode):
    def run():
        generator, counter = tf.random.Generator.from_seed(1), tf.Variable(3)

        def draw():
            return generator.binomial([5], 10.0, 0.5), counter.count_up_to(9)

        draw = in_mode(draw, mode)
        return draw(), draw(), generator.state.value(), counter.value()

    with tf.device("CPU:0"):
        expected = run()
    assert_close(run(), expected)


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
    assert result.device == jax.devices("kermes")[0]
    assert tf.square(result.tolist()).numpy().tolist() == [4, 25]


def test_the_profiler_sees_kernels(tmp_path):
    x = tf.ones((16, 16))
    with tf.profiler.experimental.Profile(str(tmp_path)):
        (x @ x).numpy()
    (path,) = tmp_path.rglob("*.xplane.pb")
    planes = jax.profiler.ProfileData.from_file(str(path)).planes
    lines = [line for plane in planes if plane.name.startswith("/device:") for line in plane.lines]
    assert "contraction_0" in {event.name for line in lines for event in line.events}
