"""tf.sparse, tf.RaggedTensor and sums over segments."""

import numpy as np
import pytest
import tensorflow as tf
from reference import check, floats, with_gradient

pytestmark = pytest.mark.parametrize("mode", ["eager", "graph"])

INDICES = np.int64([[0, 1], [0, 3], [2, 0], [2, 1], [2, 3]])
ROWS, SEGMENTS = np.int32([4, 0, 0, 2, 1]), np.int32([0, 0, 0, 3, 3])


def product(values, dense, indices=INDICES, **adjoints):
    return tf.sparse.sparse_dense_matmul(
        tf.SparseTensor(indices, values, [3, 4]), dense, **adjoints
    )


@pytest.mark.card
def test_sparse_times_dense_and_its_gradient(mode):
    on_device = ["SparseTensorDenseMatMul"]
    check(with_gradient(product), floats(5), floats(4, 2), mode=mode, on_device=on_device)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32, np.complex64])
def test_sparse_times_dense_with_adjoints(mode, dtype):
    def numbers(*shape):
        x = 3 * floats(*shape)
        return (x + 1j * floats(*shape, seed=1) if dtype is np.complex64 else x).astype(dtype)

    def adjoint_product(values, dense):
        return product(values, dense, adjoint_a=True, adjoint_b=True)

    check(adjoint_product, numbers(5), numbers(2, 3), mode=mode)


def test_sparse_without_entries(mode):
    check(lambda x, y: product(x, y, INDICES[:0]) + y[0], floats(0), floats(4, 2), mode=mode)


@pytest.mark.parametrize("reduce", [tf.math.segment_sum, tf.math.segment_mean])
def test_segments(mode, reduce):
    check(with_gradient(lambda x: reduce(x, SEGMENTS)), floats(5, 2, 3), mode=mode)


@pytest.mark.parametrize("count", [None, 6])
@pytest.mark.parametrize(
    "reduce", [tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n]
)
def test_sparse_segments(mode, reduce, count):
    both = with_gradient(lambda x: reduce(x, ROWS, SEGMENTS, num_segments=count))
    check(both, floats(6, 3), mode=mode)


def test_sparse_embedding_lookup(mode):
    def look_up(table, ids):
        return tf.nn.embedding_lookup_sparse(table, tf.SparseTensor(INDICES, ids, [3, 4]), None)

    check(look_up, floats(6, 3), ROWS, mode=mode, on_device=["SparseSegmentMean"])


def test_arithmetic_on_sparse_values(mode):
    def arithmetic(values):
        sparse = tf.sparse.map_values(tf.tanh, tf.SparseTensor(INDICES, values, [3, 4]))
        return tf.sparse.to_dense(sparse), tf.sparse.reduce_sum(sparse, 1)

    on_device = ["Tanh", "SparseToDense"]
    check(arithmetic, floats(5), mode=mode, on_cpu=["SparseReduceSum"], on_device=on_device)


def test_ragged(mode):
    def arithmetic(values, splits):
        ragged = tf.tanh(tf.RaggedTensor.from_row_splits(values, splits, validate=False)) * 2
        return ragged, tf.reduce_sum(ragged, 1), ragged.to_tensor()

    check(
        arithmetic,
        floats(5, 2),
        np.int64([0, 2, 2, 5]),
        mode=mode,
        on_cpu=["RaggedTensorToTensor"],
        on_device=["Tanh", "Mul", "UnsortedSegmentSum"],
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: product(x[:, 0], x[:4], INDICES + 1), "out of range"),
        (lambda x: product(x[:, 0], x[:3]), "Cannot multiply"),
        (lambda x: tf.math.segment_sum(x, ROWS), "not increasing"),
        (lambda x: tf.math.segment_sum(x, SEGMENTS - 1), "out of range"),
        (lambda x: tf.math.segment_sum(x, SEGMENTS[:2]), "vector of length 5"),
        (lambda x: tf.math.segment_sum(x, np.int64([0, 0, 0, 0, 2**63 - 1])), "out of range"),
        (lambda x: tf.sparse.segment_sum(x, ROWS + 1, SEGMENTS), "out of range"),
        (lambda x: tf.sparse.segment_sum(x, ROWS, SEGMENTS, num_segments=2), "out of range"),
    ],
)
def test_bad_indices_are_refused(mode, function, message):
    if mode == "graph":  # Of unknown shape, or tracing would refuse some first.
        function = tf.function(function, [tf.TensorSpec(None)], autograph=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        function(tf.constant(floats(5, 2)))
