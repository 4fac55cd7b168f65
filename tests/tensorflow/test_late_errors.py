"""On a card a check waits for nothing, so its error comes at the first use of a result."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from reference import floats

pytestmark = pytest.mark.card
X = floats(4, 3)


def bad_rows():
    return tf.gather(X, [1, 4])


def raises():
    return pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] = 4 is not in")


def on_the(device, x):
    with tf.device(device):
        return x + 1


USES = {
    "numpy": lambda x: x.numpy(),
    "array": np.asarray,
    "truth": lambda x: bool(x[0, 0] > 0),
    "computed": lambda x: float(tf.reduce_sum(tf.reshape(tf.concat([X, 2 * x], 0), [-1]))),
    "on the CPU": lambda x: on_the("CPU:0", x),
    "on another card": lambda x: on_the("KERMES:1", x).numpy(),
    "compiled": tf.function(lambda x: -x, jit_compile=True),
    "as a shape": lambda x: tf.zeros(tf.cast(x[0] * 0, tf.int32)),
    "new variable": tf.Variable,
}


@pytest.mark.parametrize("use", USES)
def test_any_use_raises(use):
    with raises():
        USES[use](bad_rows())


def test_no_variable_takes_a_bad_result():
    variable = tf.Variable(X[:2])
    for write in (
        variable.assign,
        variable.assign_add,
        variable[:].assign,
        lambda rows: variable.scatter_nd_max([[0], [1]], rows),
        tf.function(variable.assign_sub, jit_compile=True, autograph=False),
    ):
        with raises():
            write(bad_rows())
        np.testing.assert_array_equal(variable, X[:2])


def test_an_error_reaches_only_its_own_results(device_kind):
    if device_kind.startswith("host"):
        with raises():
            bad_rows()
        return
    suspect = bad_rows()
    good = ThreadPoolExecutor().submit(lambda: tf.gather(X, [1, 3]).numpy())
    np.testing.assert_array_equal(good.result(), X[[1, 3]])
    for _ in range(2):
        with raises():
            suspect.numpy()


def test_an_error_outlasts_many_checks():
    with raises():
        total = bad_rows()
        for i in range(150):
            total += tf.gather(X, [1, i % 4])
        total.numpy()
