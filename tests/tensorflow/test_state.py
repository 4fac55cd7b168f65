"""Variables, gradients, checkpoints, SavedModel and tf.data."""

import numpy as np
import pytest
import tensorflow as tf
from reference import MODES, assert_close, check, device_type, floats, in_mode

X = floats(4, 3)


class Linear(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(floats(3, 2))

    @tf.function(input_signature=[tf.TensorSpec([None, 3])], autograph=False)
    def __call__(self, x):
        return tf.tanh(x @ self.weights)


def descend(mode):
    model = Linear()
    before = model.weights.read_value()

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x) ** 2)
        model.weights.assign_sub(0.1 * tape.gradient(loss, model.weights))
        return loss

    step = in_mode(step, mode)
    return [step(tf.constant(X)) for _ in range(3)], before, model.weights.read_value()


@pytest.mark.card
@pytest.mark.parametrize("mode", MODES)
def test_gradient_descent_updates_a_variable_and_spares_its_old_value(mode):
    with tf.device("CPU:0"):
        expected = descend("eager")
    actual = descend(mode)
    assert {device_type(x.device) for x in tf.nest.flatten(actual)} == {"KERMES"}
    assert_close(actual, expected)


def test_parts_of_a_variable():
    def edit(x):
        variable = tf.Variable(x)
        variable[1:3, 0].assign([1.0, 2.0])
        variable.scatter_add(tf.IndexedSlices(x[:2], [3, 3]))
        return tf.gather(variable, [3, 1]), tf.gather_nd(variable, [[2, 0], [3, 1]])

    check(edit, X)


def test_checkpoint(tmp_path):
    saved, restored = Linear(), Linear()
    saved.weights.assign_add(saved.weights)
    tf.train.Checkpoint(restored).read(tf.train.Checkpoint(saved).write(tmp_path / "model"))
    assert device_type(restored.weights.device) == "KERMES"
    np.testing.assert_array_equal(restored.weights, 2 * floats(3, 2))


@pytest.mark.parametrize(("saver", "loader"), [("CPU", "KERMES"), ("KERMES", "CPU")])
def test_saved_model_moves_between_devices(saver, loader, tmp_path):
    with tf.device(saver):
        tf.saved_model.save(Linear(), tmp_path)
    with tf.device(loader):
        result = tf.saved_model.load(tmp_path)(X)
    assert device_type(result.device) == loader
    np.testing.assert_allclose(result, np.tanh(X @ floats(3, 2)), atol=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_branches(mode):
    def branch(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.exp(x) * x, lambda: tf.sin(x) * x)
        return y, tape.gradient(y, x)

    on_cpu = ["OptionalFromValue", "OptionalGetValue", "OptionalNone"] if mode == "graph" else []
    for x in (X, -X):
        check(branch, x, mode=mode, on_cpu=on_cpu)


def batches(device):
    pairs = tf.data.Dataset.from_tensor_slices((X, np.int32([5, 6, 7, 8])))
    pairs = pairs.map(lambda x, label: (x * 2, label)).batch(2)
    return pairs.apply(tf.data.experimental.prefetch_to_device(device))


@pytest.mark.card
def test_prefetch_to_the_device():
    items = list(batches("/device:KERMES:0"))
    assert {device_type(x.backing_device) for x in tf.nest.flatten(items)} == {"KERMES"}
    np.testing.assert_array_equal(tf.concat([x + 1 for x, _ in items], 0), 2 * X + 1)
    np.testing.assert_array_equal(tf.concat([y + 1 for _, y in items], 0), [6, 7, 8, 9])


@pytest.mark.parametrize("device", ["/device:KERMES:0", "/GPU:0"])
def test_a_function_reads_a_prefetched_dataset(device):
    @tf.function(autograph=False)
    def total(iterator):
        x, labels = iterator.get_next_as_optional().get_value()
        return tf.reduce_sum(x), tf.reduce_sum(labels + next(iterator)[1])

    first, labels = total(iter(batches(device)))
    np.testing.assert_allclose(first, 2 * X[:2].sum(), rtol=1e-6)
    assert labels == 26
