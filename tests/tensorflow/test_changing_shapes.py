"""Eager loops whose offsets and lengths keep changing: the CPU's results, from few programs."""

import numpy as np
import pytest
import tensorflow as tf
from reference import assert_close, floats, with_gradient
from scripts import python

LENGTHS = [5, 6, 7, 9, 11, 13, 3, 17, 33]  # The first few get programs of their own.
TABLE = floats(40, 3)


def positions(x):
    return tf.cast(tf.abs(x[:, 0]) * 10, tf.int32) % 40


ROW_WISE = {
    "element-wise": lambda x: tf.where(x > 0, tf.tanh(x) * x[:, :1] + TABLE[0], 1 / x),
    "lower rank": lambda x: x[:, None] * x[:, :, None] - TABLE[:1, None],
    "outer": lambda x: x[:, :1] * x[:, 0],
    "integers": lambda x: 1000 // (positions(x) + 1),
    "layer": lambda x: tf.nn.softmax(tf.nn.bias_add(x @ TABLE[:3], TABLE[3])),
    "gathers": lambda x: (
        tf.gather(TABLE, positions(x)),
        tf.gather_nd(TABLE, positions(x)[:, None]),
    ),
    "mask": lambda x: tf.boolean_mask(x, x[:, 0] > 0),
    "sums": lambda x: [
        f(x, axis) for f in (tf.reduce_sum, tf.reduce_mean) for axis in (None, 0, 1)
    ],
    "products": lambda x: [tf.reduce_prod(x, axis) for axis in (0, -1)],
    "narrow mean": lambda x: tf.reduce_mean(tf.cast(x, tf.half), 0),
    "extrema": lambda x: (
        tf.reduce_max(-x * x, 0),
        tf.reduce_min(x * x),
        tf.argmax(x),
        tf.argmin(x, 1),
    ),
    "truths": lambda x: (tf.reduce_all(x < 9, 0), tf.reduce_any(x > 9)),
    "no columns": lambda x: x @ TABLE[:3, :0],
    "gradient": with_gradient(lambda x: tf.nn.relu(x[1:] - x[:-1])),
}


def on_both(function, *arguments):
    with tf.device("CPU:0"):
        expected = function(*map(tf.constant, arguments))
    assert_close(function(*map(tf.constant, arguments)), expected)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.card] * (name == "mask")) for name in ROW_WISE]
)
def test_padded_rows(name):
    for length in LENGTHS:
        on_both(ROW_WISE[name], floats(length, 3))


def test_padding_keeps_errors():
    for length in LENGTHS:
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"\[{length - 1}\] = 40 "):
            tf.gather(TABLE, [0] * (length - 1) + [40]).numpy()
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"\[{length},3\]"):
            tf.add(floats(length, 3), floats(length, 2))


def random_index(rng, shape):
    def item(size):
        start, stop = (rng.choice([None, *range(-size - 1, size + 2)]) for _ in range(2))
        bounds = slice(start, stop, rng.choice([None, 1, 1, 2, -1, -3]))
        return [bounds, bounds, slice(None), int(rng.integers(-size, size))][rng.integers(4)]

    items = [item(size) for size in shape[: rng.integers(1, len(shape) + 1)]]
    items.insert(rng.integers(len(items) + 1), None)
    return tuple(items)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("int8", marks=pytest.mark.card)])
def test_random_slices(dtype):
    rng, x = np.random.default_rng(0), (floats(5, 4, 3) * 30).astype(dtype)
    for _ in range(60 if dtype == "float32" else 12):
        index = random_index(rng, x.shape)
        np.testing.assert_array_equal(tf.constant(x)[index], x[index], strict=True)
        variable, expected = tf.Variable(x), x.copy()
        before = tf.identity(variable) if rng.integers(2) else x
        expected[index] = -x[index]
        variable[index].assign(-x[index])
        np.testing.assert_array_equal(variable, expected)
        np.testing.assert_array_equal(before, x)
        if dtype == "float32":
            on_both(with_gradient(lambda x, index=index: x[index]), x)


@pytest.mark.card
def test_reshaping_and_joining():
    def moved(x):
        reshaped = tf.reshape(x, [2, -1]), tf.squeeze(x[:1, None], [-3]), tf.expand_dims(x, -1)
        joined = tf.concat([x, x[:0], x[1:]], 0), tf.concat([x[:1], x[1:2]], -1)
        return reshaped, joined, tf.stack([x, x]), tf.stack([x, x], 1), tf.slice(x, [1, 1], [2, -1])

    for dtype in "float32", "uint8", "bool":
        on_both(moved, np.abs(floats(4, 3) * 2).astype(int).astype(dtype))


@pytest.mark.parametrize(
    "refused",
    [
        lambda x: tf.reshape(x, [5, -1]),
        lambda x: tf.reshape(x, [-1, -1]),
        lambda x: tf.squeeze(x, [0]),
        lambda x: tf.expand_dims(x, 3),
        lambda x: tf.concat([x, x[:, 1:]], 0),
        lambda x: tf.stack([x, x[1:]]),
        lambda x: tf.slice(x, [3, 0], [2, 1]),
        lambda x: x[4],
    ],
)
def test_bad_shapes_are_refused(refused):
    with pytest.raises(tf.errors.InvalidArgumentError):
        refused(tf.constant(floats(4, 3)))


def test_what_the_cpu_lets_pass():
    def lax(x):
        shaped = tf.reshape(x, -1), tf.reshape(x, 12), tf.fill(3, 1.0), tf.concat([x, x], [1])
        return shaped, tf.range(tf.constant([3.0])), x == x[1:], x != x[1:], x == x[0]

    on_both(lax, floats(4, 3))


def test_a_reshaped_tensor_keeps_its_value():
    variable = tf.Variable(TABLE)
    flat = tf.reshape(variable, [-1])
    other = tf.Variable(flat)
    variable.assign_add(TABLE)
    other[:3].assign(tf.zeros(3))
    np.testing.assert_array_equal(flat, TABLE.ravel())
    np.testing.assert_array_equal(variable, 2 * TABLE)


LOOP = """
import os, numpy as np, tensorflow as tf
x = tf.constant(np.ones((256, 8), np.float32))
for i in range(129, 250):
    if i == 140:
        before = len(os.listdir(os.environ["KERMES_CACHE_DIR"]))
    kept = tf.boolean_mask(x, np.arange(256) < i)
    assert tf.reduce_mean(2 * kept) + tf.reduce_sum(x[i : i + 4, 1:3]) + x[i][0] == 11
print(before > 0, len(os.listdir(os.environ["KERMES_CACHE_DIR"])) - before)
"""


def test_a_new_length_or_offset_compiles_nothing(tmp_path):
    assert python(LOOP, KERMES_BACKEND="host", KERMES_CACHE_DIR=str(tmp_path))[0] == ["True 0"]
