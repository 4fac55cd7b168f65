"""Each of TensorFlow's modules against the CPU: op by op, as a graph, and compiled."""

import numpy as np
import pytest
import tensorflow as tf
from reference import MODES, check, floats, with_gradient

tnp = tf.experimental.numpy
X, Y, VECTOR = floats(4, 4), floats(4, 4, seed=1), floats(6)
POSITIVE = X @ X.T + 4 * np.eye(4, dtype=np.float32)
COMPLEX = (X + 1j * Y).astype(np.complex64)
IMAGE, FILTER = floats(1, 4, 4, 3), floats(2, 2, 3, 2)
IDS = np.int32([3, 1, 1, 0, 2, 1])


def unit(x):
    return tf.sigmoid(x)


def rebuilt_from_svd(x):
    s, u, v = tf.linalg.svd(x)
    return s, tf.matmul(u * s, v, transpose_b=True)


def rebuilt_from_eigh(x):
    values, vectors = tf.linalg.eigh(x)
    return values, tf.matmul(vectors * values, vectors, adjoint_b=True)


ON_DEVICE = {
    "linalg.matmul": (with_gradient(tf.matmul), X, Y),
    "linalg.einsum": (lambda x, y: tf.einsum("ij,kj->ik", x, y), X, Y),
    "linalg.cholesky": (tf.linalg.cholesky, POSITIVE),
    "linalg.triangular_solve": (tf.linalg.triangular_solve, POSITIVE, Y),
    "linalg.qr": (tf.linalg.qr, POSITIVE),
    "linalg.eigh": (rebuilt_from_eigh, POSITIVE),
    "linalg.eigh_complex": (rebuilt_from_eigh, COMPLEX),
    "linalg.eigvalsh_complex": (tf.linalg.eigvalsh, np.stack([COMPLEX, X], dtype=np.complex128)),
    "linalg.eigvalsh_gradient": (
        with_gradient(lambda x, y: tf.math.real(tf.linalg.eigvalsh(tf.complex(x, y)))),
        X,
        Y,
    ),
    "linalg.band_part": (lambda x: tf.linalg.trace(tf.linalg.band_part(x, 1, 0) @ x), X),
    "nn.conv2d": (with_gradient(lambda x, k: tf.nn.conv2d(x, k, 2, "SAME")), IMAGE, FILTER),
    "nn.depthwise_conv2d": (
        with_gradient(lambda x, k: tf.nn.depthwise_conv2d(x, k, [1, 1, 1, 1], "VALID")),
        IMAGE,
        FILTER,
    ),
    "nn.max_pool": (with_gradient(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID")), IMAGE),
    "nn.avg_pool": (with_gradient(lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME")), IMAGE),
    "nn.activations": (with_gradient(lambda x: tf.nn.softmax(tf.nn.elu(x) + tf.nn.relu(x))), X),
    "nn.cross_entropy": (lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(IDS[:4], x), X),
    "nn.moments": (lambda x: tf.nn.moments(x, [0, 1, 2]), IMAGE),
    "nn.embedding_lookup": (tf.nn.embedding_lookup, X, IDS),
    "image.resize": (lambda x: tf.image.resize(x, [6, 7]), IMAGE),
    "image.resize_nearest": (lambda x: tf.image.resize(x, [3, 6], "nearest"), IMAGE),
    "image.flip": (lambda x: tf.image.rgb_to_grayscale(tf.image.flip_left_right(x)), IMAGE),
    "math.elementwise": (with_gradient(lambda x, y: tf.tanh(x) * tf.exp(y) - tf.sin(x)), X, Y),
    "math.special": (
        lambda x: [tf.math.erf(x), tf.math.log1p(unit(x))],
        X,
    ),
    "math.reductions": (lambda x: [tf.reduce_logsumexp(x, 0), tf.argmax(x, 1), tf.cumsum(x)], X),
    "math.sort": (lambda x: [tf.sort(x), tf.math.top_k(x, 2)], X),
    "math.unsorted_segment_sum": (lambda x: tf.math.unsorted_segment_sum(x, IDS, 5), VECTOR),
    "math.where": (lambda x: [tf.where(x > 0), tf.boolean_mask(x, x[0] > 0)], X),
    "math.unique": (tf.unique, IDS),
    "signal.fft": (lambda x: [tf.signal.fft(x), tf.signal.ifft2d(x)], COMPLEX),
    "signal.stft": (lambda x: tf.signal.stft(x, 4, 2), floats(12)),
    "signal.dct": (tf.signal.dct, X),
    "numpy": (lambda x, y: [tnp.outer(x[0], y[0]), tnp.std(x, 1), tnp.clip(x, -1, 1)], X, Y),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ON_DEVICE)
def test_runs_on_the_device(name, mode):
    check(*ON_DEVICE[name], mode=mode)


# XLA's forms of these miss on hard inputs, so only jit_compile uses them.
ONLY_COMPILED = {
    "linalg.solve": (["MatrixSolve"], tf.linalg.solve, POSITIVE, Y),
    "linalg.inv": (["MatrixInverse"], tf.linalg.inv, POSITIVE),
    "linalg.svd": (["Svd"], rebuilt_from_svd, X),
    "math.lgamma": (["Lgamma"], lambda x: tf.math.lgamma(unit(x)), X),
    "image.colours": (
        ["AdjustContrastv2", "AdjustHue"],
        lambda x: tf.image.adjust_hue(tf.image.adjust_contrast(unit(x), 0.5), 0.2),
        IMAGE,
    ),
    "quantization.fake_quant": (
        ["FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxArgsGradient"],
        with_gradient(lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1, 2)),
        X,
    ),
    "quantization.round_trip": (
        ["QuantizeAndDequantizeV4"],
        lambda x: tf.quantization.quantize_and_dequantize_v2(x, -1.0, 1.0),
        X,
    ),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ONLY_COMPILED)
def test_runs_on_the_device_when_compiled(name, mode):
    ops, *computation = ONLY_COMPILED[name]
    check(*computation, mode=mode, on_cpu=[] if mode == "jit" else ops)


def quantize_and_back(x):
    quantized, low, high = tf.quantization.quantize(x, -3, 3, tf.qint8, mode="SCALED")
    return tf.quantization.dequantize(quantized, low, high, mode="SCALED")


def explicitly_padded_pool(x):
    return tf.nn.max_pool2d(x, 2, 1, [[0, 0], [1, 1], [1, 1], [0, 0]])


FALL_BACK = [
    (["MatrixDeterminant"], tf.linalg.det, X),
    (["Lu"], tf.linalg.lu, X),
    (["TridiagonalSolve"], lambda x: tf.linalg.tridiagonal_solve(x[:3] + 3, x[3]), X),
    (["ResizeBicubic"], lambda x: tf.image.resize(x, [6, 6], "bicubic"), IMAGE),
    (["ResizeBilinearGrad"], with_gradient(lambda x: tf.image.resize(x, [6, 7])), IMAGE),
    (["NonMaxSuppressionV3"], lambda x: tf.image.non_max_suppression(x, x[0], 30), X),
    (["MaxPool"], explicitly_padded_pool, IMAGE),
    (["DynamicStitch"], lambda x: tf.dynamic_stitch([[0, 3]], [x[:2]])[3], X),
    (["SegmentMax"], lambda x: tf.math.segment_max(x, np.sort(IDS)), VECTOR),
    (["QuantizeV2", "Dequantize"], quantize_and_back, X),
    (["AsString", "StringToNumber"], lambda x: tf.strings.to_number(tf.as_string(x)), X),
]


@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize(("ops", "function", "x"), FALL_BACK, ids=[row[0][0] for row in FALL_BACK])
def test_falls_back_to_the_cpu_for_one_op(ops, function, x, mode):
    check(lambda x: function(tf.tanh(x)), x, mode=mode, on_cpu=ops, on_device=["Tanh"])


def running_products(x):
    def step(i, product, products):
        product = tf.tanh(product * x[i])
        return i + 1, product, products.write(i, product)

    start = (0, tf.ones(4), tf.TensorArray(tf.float32, size=4, element_shape=[4]))
    return tf.while_loop(lambda i, *_: i < 4, step, start, maximum_iterations=4)[2].stack()


LIST_OPS = ["EmptyTensorList", "TensorListReserve", "TensorListSetItem", "TensorListGetItem"]
LIST_OPS += ["TensorListStack", "TensorListFromTensor", "TensorListPushBack", "TensorListPopBack"]


@pytest.mark.parametrize("mode", MODES)
def test_tensor_array(mode):
    on_cpu = LIST_OPS if mode == "graph" else []
    on_device = [] if mode == "jit" else ["Tanh", "TanhGrad"]
    check(with_gradient(running_products), X, mode=mode, on_cpu=on_cpu, on_device=on_device)


def test_gradient_through_a_function_with_a_loop():
    """The loop's lists are results of the forward function, and arguments of the backward one."""
    x = tf.constant(X)
    looped = tf.function(running_products, autograph=False)
    with tf.device("KERMES:0"):
        actual = with_gradient(looped)(x)
    with tf.device("CPU:0"):
        expected = with_gradient(running_products)(x)
    np.testing.assert_allclose(actual[1], expected[1], atol=1e-6)
