"""What would give wrong numbers in silence, if the device just ran XLA's form of each op."""

import numpy as np
import pytest
import tensorflow as tf
from reference import MODES, assert_close, check, device_type, floats, in_mode, with_gradient
from tensorflow.compiler.tf2xla.python import xla

X = floats(4, 3)
uncompiled = pytest.mark.parametrize("mode", ["eager", "graph"])


@pytest.mark.card
@pytest.mark.parametrize("mode", MODES)
def test_int32_is_right_in_host_and_device_memory(mode):
    def mix(x, i):
        size = tf.shape(x)[0] + i
        return tf.constant([7, 9]) + size, tf.size(x), tf.reshape(x, [tf.size(x) // 2, 2]), i

    assert tf.constant([7, 9]).numpy().tolist() == [7, 9]
    check(mix, X, np.int32([1, 2]), mode=mode)


@uncompiled
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_check_numerics(mode, bad):
    checked = in_mode(lambda x: tf.debugging.check_numerics(x * 2, "doubled"), mode)
    assert checked(tf.constant(1.0)) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="doubled"):
        checked(tf.constant(bad))


@uncompiled
def test_assert(mode):
    def checked(x):
        tf.raw_ops.Assert(condition=x[0] > 0, data=[x])
        tf.debugging.assert_less(x, 9.0, "too large")
        return x * 2

    checked = in_mode(checked, mode)
    assert checked(tf.constant([1.0])) == 2
    for x, message in [(-1.0, "assertion failed"), (10.0, "too large")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            checked(tf.constant([x]))


def test_a_function_with_an_assertion_compiles():
    def checked(x):
        tf.debugging.assert_less(x, 9.0, "too large")
        return x * 2

    check(checked, X, mode="jit")


GATHERS = {
    "rows": lambda x, i: tf.gather(x, [0, i + 1]),
    "columns": lambda x, i: tf.gather(x, [i], axis=-1),
    "batched": lambda x, i: tf.gather(x, [[0], [0], [i], [1]], batch_dims=1),
    "elements": lambda x, i: tf.gather_nd(x, [[3, 0], [0, i]]),
}


@uncompiled
@pytest.mark.parametrize("holder", [tf.constant, tf.Variable])
@pytest.mark.parametrize("name", GATHERS)
def test_a_gather_refuses_an_index_out_of_range(name, holder, mode):
    x = holder(X)
    gather = in_mode(lambda i: GATHERS[name](x, i), mode)
    result = gather(tf.constant(2))
    assert device_type(result.device) == "KERMES"
    with tf.device("CPU:0"):
        np.testing.assert_array_equal(result, GATHERS[name](X, 2))
    for i in (3, -2):
        with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
            gather(tf.constant(i)).numpy()


def test_a_gather_checks_the_shape_that_a_variable_has_now():
    x = tf.Variable(X, shape=tf.TensorShape(None))
    with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
        x.sparse_read([4]).numpy()


s = np.s_
SLICES = [s[::2], s[::-1], s[3:0:-2, 1], s[..., None, ::-2], s[-1, ..., 1:], s[9:], s[:, -9:9:7]]
SLICES += [s[None, 1, 2, 0], s[..., 0], s[1:3]]


@pytest.mark.parametrize("where", SLICES, ids=str)
def test_assignment_to_a_slice(where):
    expected = floats(4, 3, 5)
    variable = tf.Variable(expected)
    shape = expected[where].shape
    for value in floats(*shape, seed=1), floats(*shape[-1:], seed=2), np.float32(7):
        before, snapshot = expected.copy(), variable.read_value()
        variable[where].assign(value)
        expected[where] = value
        np.testing.assert_array_equal(variable, expected)
        np.testing.assert_array_equal(snapshot, before)


def test_max_pooling_with_channels_first():
    x = tf.constant(floats(2, 5, 4, 3))

    def transposed(x):
        y = tf.nn.max_pool2d(tf.transpose(x, [0, 3, 1, 2]), 3, 2, "SAME", "NCHW")
        return tf.transpose(y, [0, 2, 3, 1])

    with tf.device("CPU:0"):
        expected = with_gradient(lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"))(x)
    assert_close(with_gradient(transposed)(x), expected)


@uncompiled
def test_empty_inputs_of_the_adapters_own_kernels(mode):
    def several(x):
        rows = tf.reshape(x, [0, 4])
        pooled = with_gradient(lambda x: tf.nn.max_pool2d(tf.nn.relu(x), 2, 2, "SAME"))(x)
        patches = tf.image.extract_patches(x, [1, 2, 2, 1], [1] * 4, [1] * 4, "SAME")
        return pooled, patches, tf.image.resize(x, [3, 5]), tf.argmax(rows, 1), tf.math.top_k(rows)

    check(several, floats(0, 2, 2, 1), mode=mode)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", "bool"])
def test_parallel_stack(dtype):
    stack = in_mode(lambda x: tf.parallel_stack([x, x[::-1], x[:, ::-1]]), "graph")
    for x in ((3 * X).astype(int).astype(dtype), (X > 0).astype(dtype)):
        np.testing.assert_array_equal(stack(tf.constant(x)), [x, x[::-1], x[:, ::-1]])


@pytest.mark.parametrize("is_lower", [True, False])
def test_xlas_own_eigh_of_a_complex_matrix(is_lower):
    x = (floats(4, 4) + 1j * floats(4, 4, seed=1)).astype(np.complex64)
    np.fill_diagonal(x, x.diagonal().real)
    values, _ = in_mode(lambda x: xla.self_adjoint_eig(x, is_lower, 15, 1e-6), "jit")(x)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(x, "L" if is_lower else "U"), atol=2e-5)


@pytest.mark.parametrize("device", ["CPU:0", "KERMES:0"])
def test_jit_compile_drops_checks_on_any_device(device):
    def unchecked(x, i):
        tf.debugging.Assert(i < 0, [i])
        return tf.gather(tf.debugging.check_numerics(x, "x"), i)

    with tf.device(device):
        assert in_mode(unchecked, "jit")(tf.constant([np.nan, 2.0]), tf.constant(5)) == 2


@uncompiled
def test_what_xla_gets_wrong_is_left_to_the_cpu(mode):
    assert in_mode(tf.reduce_mean, mode)(tf.constant([2_000_000_000] * 3)) == 2_000_000_000
    values = in_mode(tf.linalg.svd, mode)(tf.constant(X * 1e-7))[0]
    np.testing.assert_allclose(values, np.linalg.svd(X * 1e-7)[1], rtol=1e-5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
        in_mode(tf.linalg.inv, mode)(tf.ones([2, 2]))


def test_what_a_gpu_does_not_check_is_as_documented():
    ids = tf.constant([0, 5, -1])
    assert tf.scatter_nd(ids[:, None], [1, 2, 3], [2]).numpy().tolist() == [1, 0]
    assert tf.math.unsorted_segment_sum([1, 2, 3], ids, 2).numpy().tolist() == [1, 0]
    assert tf.cast(tf.constant([300.0]), tf.uint8).numpy().tolist() == [255]
    assert np.isnan(tf.nn.sparse_softmax_cross_entropy_with_logits(ids, X[:3])[1:]).all()
    assert in_mode(tf.gather, "jit")([1, 2, 3], ids).numpy().tolist() == [1, 3, 1]
