"""Rows for ops that move elements, and for those that take indices."""

import numpy as np
import tensorflow as tf

from sweep.row import rows

PADDING, BAND = [[1, 2], [0, 3]], [-1, 1]
BY_POLICY = "raises on CPU and ignore on GPU"
IGNORED = "an out of bound index is found, the index is ignored"
UNCHECKED = "On GPU, this does not throw an error for out-of-bound indices"


def strided(d):
    return [1, 9], [d.n, 0], [2, -3]


def segments(d):
    return d.spoil(np.sort(d.rng.integers(3, size=d.n)), -1).astype(np.int32)


def sparse_segments(d):
    return d(), d.indices(d.n, d.n), segments(d)


def tensor_scatter(d):
    return d(), d.distinct(d.n, 4)[:, None], d(4, 11)


def sparse_to_dense(d):
    places = np.sort(d.distinct(d.n, 4))
    return places[::-1] if d.regime == "ties" else places, np.int32([d.n]), d(4), d.scalar()


def sparse_product(d):
    return d.indices(d.n, 9, 2, dtype=np.int64), d(9), np.int64([d.n, d.n]), d()


def bitcast(d):
    return d(), {"type": tf.uint8}


def unsorted_segments(op, function, **options):
    return rows(op, lambda d: (d(), d.indices(4, d.n), 4), on_gpus=(function, UNCHECKED), **options)


ROWS = [
    *rows("OnesLike ZerosLike Snapshot Rank Shape Size Where MatrixDiagPart", lambda d: (d(),)),
    *rows("MatrixDiag", lambda d: (d(),)),
    *rows("Bitcast", bitcast),
    *rows("Squeeze", lambda d: (d(d.n, 1, 3),)),
    *rows("ExpandDims", lambda d: (d(), -1)),
    *rows("Reshape", lambda d: (d(), [11, -1])),
    *rows("BroadcastTo", lambda d: (d(11), [d.n, 11])),
    *rows("Fill", lambda d: ([d.n, 3], d.scalar())),
    *rows("Empty", lambda d: ([d.n, 3], {"dtype": d.dtype, "init": True})),
    *rows("Tile", lambda d: (d(), [2, 3])),
    *rows("Transpose ConjugateTranspose", lambda d: (d(), [1, 0])),
    *rows("Concat", lambda d: (1, [d(), d()])),
    *rows("ConcatV2", lambda d: ([d(), d()], -1)),
    *rows("Pack", lambda d: ([d(), d()], {"axis": 1})),
    *rows("Unpack", lambda d: (d(d.n, 3), {"num": 3, "axis": 1})),
    *rows("Split", lambda d: (0, d(), {"num_split": 2})),
    *rows("SplitV", lambda d: (d(), np.int64([4, -1]), 1, {"num_split": 2})),
    *rows("Slice", lambda d: (d(), [1, 9 if d.regime == "bad indices" else 2], [-1, 4])),
    *rows("StridedSlice", lambda d: (d(), *strided(d))),
    *rows("StridedSliceGrad", lambda d: ([d.n, 11], *strided(d), d(d.n // 2, 3))),
    *rows("TensorStridedSliceUpdate", lambda d: (d(), *strided(d), d(d.n // 2, 3))),
    *rows("TensorStridedSliceUpdate", lambda d: (d(), [1, 2], [4, 9], [1, 1], d(3, 7))),
    *rows("Pad", lambda d: (d(), PADDING)),
    *rows("PadV2", lambda d: (d(), PADDING, d.scalar())),
    *rows("MirrorPad", lambda d: (d(), PADDING, {"mode": "REFLECT"})),
    *rows("MirrorPadGrad", lambda d: (d(), PADDING, {"mode": "SYMMETRIC"}), sums=True),
    *rows("Reverse", lambda d: (d(), [True, False])),
    *rows("ReverseV2", lambda d: (d(), [-1])),
    *rows("ReverseSequence", lambda d: (d(), d.indices(12, d.n, dtype=np.int64), {"seq_dim": 1})),
    *rows("Roll", lambda d: (d(), d.indices(40, 2) - 20, [0, 1])),
    *rows("Select", lambda d: (d.rng.random(d.n) < 0.5, d(), d())),
    *rows("SelectV2", lambda d: (d.rng.random(11) < 0.5, d(), d.scalar())),
    *rows("Diag", lambda d: (d(d.n),), large=256),
    *rows("DiagPart", lambda d: (d(d.n, d.n),), large=256),
    *rows("MatrixBandPart", lambda d: (d(), 1, 12 if d.regime == "bad indices" else 2)),
    *rows("MatrixDiagV2 MatrixDiagV3", lambda d: (d(3, d.n), BAND, -1, -1, d.scalar()), large=256),
    *rows("MatrixDiagPartV2 MatrixDiagPartV3", lambda d: (d(), BAND, d.scalar())),
    *rows("MatrixSetDiag", lambda d: (d(d.n, 4, 4), d(d.n, 4))),
    *rows("MatrixSetDiagV2 MatrixSetDiagV3", lambda d: (d(d.n, 4, 4), d(d.n, 3, 4), BAND)),
    *rows("DepthToSpace SpaceToDepth", lambda d: (d(1, d.n, 4, 4), {"block_size": 2})),
    *rows(
        "BatchToSpace SpaceToBatch", lambda d: (d(4, d.n, 4, 1), [[1, 1]] * 2, {"block_size": 2})
    ),
    *rows("BatchToSpaceND SpaceToBatchND", lambda d: (d(4, d.n, 3), [2], [[1, 1]])),
    *rows("DataFormatDimMap", lambda d: (d.cast(d.indices(4, d.n)),)),
    *rows("DataFormatVecPermute", lambda d: (d(4),)),
    *rows("OneHot", lambda d: (d.indices(5, d.n), 5, d.scalar(), d.scalar())),
    *rows("Unique", lambda d: (d(4 * d.n),)),
    *rows("UniqueV2", lambda d: (d(4 * d.n, 2), np.int64([0]))),
    *rows("Gather", lambda d: (d(), d.indices(d.n, d.n))),
    *rows("GatherV2", lambda d: (d(), d.indices(11, 2, 3, bad=-1), 1)),
    *rows("GatherNd", lambda d: (d(), d.indices(6, d.n, 2, bad=11))),
    *rows("DynamicPartition", lambda d: (d(), d.indices(3, d.n), {"num_partitions": 3})),
    *rows("SparseToDense", sparse_to_dense),
    *rows("Bincount", lambda d: (d.indices(d.n, d.n, bad=-1), d.n, d(d.n)), sums=True),
    *rows("DenseBincount", lambda d: (d.indices(5, d.n, 11, bad=-1), 4, d()), sums=True),
    *rows(
        "ScatterNd",
        lambda d: (d.indices(d.n, d.n, 1), d(), np.int32([d.n, 11])),
        sums=True,
        on_gpus=(tf.scatter_nd, BY_POLICY),
    ),
    *rows("TensorScatterAdd", lambda d: (*tensor_scatter(d), {"bad_indices_policy": "ERROR"})),
    *rows("TensorScatterAdd", tensor_scatter, on_gpus=(tf.tensor_scatter_nd_add, BY_POLICY)),
    *rows("TensorScatterSub", tensor_scatter, on_gpus=(tf.tensor_scatter_nd_sub, IGNORED)),
    *rows("TensorScatterUpdate", tensor_scatter, on_gpus=(tf.tensor_scatter_nd_update, IGNORED)),
    *unsorted_segments("UnsortedSegmentSum", tf.math.unsorted_segment_sum, sums=True),
    *unsorted_segments("UnsortedSegmentProd", tf.math.unsorted_segment_prod),
    *unsorted_segments(
        "UnsortedSegmentMax", tf.math.unsorted_segment_max, is_erratic_with_nan=True
    ),
    *unsorted_segments(
        "UnsortedSegmentMin", tf.math.unsorted_segment_min, is_erratic_with_nan=True
    ),
    *rows("SegmentSum SegmentMean", lambda d: (d(), segments(d)), sums=True),
    *rows("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", sparse_segments, sums=True),
    *rows(
        """SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments
        SparseSegmentSqrtNWithNumSegments""",
        lambda d: (*sparse_segments(d), 4),
        sums=True,
    ),
    *rows(
        "SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad",
        lambda d: (d(3, 11), d.indices(d.n, d.n), np.arange(d.n, dtype=np.int32) * 3 // d.n, d.n),
        sums=True,
    ),
    *rows("SparseTensorDenseMatMul", sparse_product, sums=True),
]
