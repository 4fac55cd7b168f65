"""Rows for convolutions, pooling, normalisation, losses and images."""

import numpy as np
import tensorflow as tf

from sweep.row import rows

STRIDES = {"strides": [1, 2, 2, 1], "padding": "SAME"}
STRIDES_3D = {"strides": [1, 2, 2, 1, 1], "padding": "SAME"}
WINDOW, WINDOW_3D = {"ksize": [1, 3, 2, 1], **STRIDES}, {"ksize": [1, 3, 2, 1, 1], **STRIDES_3D}
WINDOW_INPUTS = WINDOW["ksize"], WINDOW["strides"], {"padding": "SAME"}
FILTER, FILTER_3D = [3, 2, 3, 2], [3, 2, 1, 3, 2]


def shape(d):
    return [2, d.n, 4, 3]


def shape_3d(d):
    return [1, d.n, 4, 2, 3]


def image(d):
    return d(*shape(d))


def pooled(d, channels=3):
    return d(2, d.n // 2, 2, channels)


def pooled_3d(d, channels=3):
    return d(1, d.n // 2, 2, 2, channels)


def with_maxima(x):
    with tf.device("CPU:0"):
        if x.ndim == 5:
            return x, tf.raw_ops.MaxPool3D(input=x, **WINDOW_3D).numpy()
        wide = tf.constant(x.astype(np.float64))
        return x, tf.raw_ops.MaxPool(input=wide, **WINDOW).numpy().astype(x.dtype)


def tiled_pooling_gradient(d):
    x = image(d)
    maxima = x.reshape(2, -1, 2, 2, 2, 3).max((2, 4))
    return x, maxima, pooled(d), {"ksize": [1, 2, 2, 1], **STRIDES, "padding": "VALID"}


def per_channel(d):
    return d.rng.uniform(0.5, 2, 3).astype(np.float32)


def batch_norm(is_training):
    return lambda d: (image(d), *[per_channel(d) for _ in range(4)], {"is_training": is_training})


def batch_norm_gradient(d, gradient, x):
    scale = per_channel(d)
    with tf.device("CPU:0"):
        saved = tf.raw_ops.FusedBatchNormV3(x=x, scale=scale, offset=scale, mean=[], variance=[])
    return gradient, x, scale, saved[3].numpy(), saved[4].numpy(), scale


def plain_image(d):
    return d.between(-2, 2, *shape(d))


def input_gradient(op, sizes, kernel, terms, strides):
    """Only a filter meets the padding, so one that is finite allows a stricter row."""
    return [
        *rows(op, lambda d: (sizes(d), d.between(-1, 1, *kernel), terms(d), strides), sums=True),
        *rows(op, lambda d: (sizes(d), d(*kernel), terms(d), strides), sums=True, spreads=True),
    ]


def resize(**attributes):
    return lambda d: (d(1, d.n, d.n, 1), [d.n * 7 // 3, d.n - 1], attributes)


def first_three(*results):
    """The others are scratch space, whose contents differ between devices."""
    return results[:3]


def resize_gradients(sampling):
    def bilinear(d):
        gradient = d(2, 9, d.n, 3).astype(np.float32)
        return gradient, d(2, 4, d.n + 5, 3), sampling

    def nearest(d):
        return d(2, 9, d.n, 3), [4, d.n + 5], sampling

    return [
        *rows("ResizeBilinearGrad", bilinear, sums=True, spreads=True),
        *rows("ResizeNearestNeighborGrad", nearest, sums=True),
    ]


ROWS = [
    *rows("BiasAdd BiasAddV1", lambda d: (d(), d(11))),
    *rows("BiasAddGrad LogSoftmax", lambda d: (d(),), sums=True),
    *rows("Softmax", lambda d: (d(),)),
    *rows("SoftmaxCrossEntropyWithLogits", lambda d: (d(), d.between(0, 0.2, d.n, 11)), sums=True),
    *rows(
        "SparseSoftmaxCrossEntropyWithLogits",
        lambda d: (d(), d.indices(11, d.n)),
        sums=True,
        on_gpus=(
            tf.nn.sparse_softmax_cross_entropy_with_logits,
            "return `NaN` for corresponding loss and gradient rows on GPU",
        ),
    ),
    *rows(
        "Conv Conv2D DepthwiseConv2dNative", lambda d: (image(d), d(*FILTER), STRIDES), sums=True
    ),
    *input_gradient("Conv2DBackpropInput", shape, FILTER, lambda d: pooled(d, 2), STRIDES),
    *rows("Conv2DBackpropFilter", lambda d: (image(d), FILTER, pooled(d, 2), STRIDES), sums=True),
    *input_gradient(
        "DepthwiseConv2dNativeBackpropInput", shape, FILTER, lambda d: pooled(d, 6), STRIDES
    ),
    *rows(
        "DepthwiseConv2dNativeBackpropFilter",
        lambda d: (image(d), FILTER, pooled(d, 6), STRIDES),
        sums=True,
    ),
    *rows("Conv3D", lambda d: (d(*shape_3d(d)), d(*FILTER_3D), STRIDES_3D), sums=True),
    *input_gradient(
        "Conv3DBackpropInputV2", shape_3d, FILTER_3D, lambda d: pooled_3d(d, 2), STRIDES_3D
    ),
    *rows(
        "Conv3DBackpropFilterV2",
        lambda d: (d(*shape_3d(d)), FILTER_3D, pooled_3d(d, 2), STRIDES_3D),
        sums=True,
        spreads=True,
    ),
    *rows("AvgPool", lambda d: (image(d), WINDOW), sums=True),
    *rows("AvgPoolGrad", lambda d: (shape(d), pooled(d), WINDOW), sums=True),
    *rows("AvgPool3D", lambda d: (d(*shape_3d(d)), WINDOW_3D), sums=True),
    *rows("AvgPool3DGrad", lambda d: (shape_3d(d), pooled_3d(d), WINDOW_3D), sums=True),
    *rows("MaxPool", lambda d: (image(d), WINDOW)),
    *rows("MaxPool", lambda d: (image(d), {**WINDOW, "padding": "VALID"})),
    *rows("MaxPoolGrad", tiled_pooling_gradient),
    *rows("MaxPoolV2", lambda d: (image(d), *WINDOW_INPUTS)),
    *rows("MaxPool3D", lambda d: (d(*shape_3d(d)), WINDOW_3D), is_erratic_with_nan=True),
    *rows("MaxPoolGrad", lambda d: (*with_maxima(image(d)), pooled(d), WINDOW), sums=True),
    *rows(
        "MaxPoolGradV2", lambda d: (*with_maxima(image(d)), pooled(d), *WINDOW_INPUTS), sums=True
    ),
    *rows(
        "MaxPool3DGrad",
        lambda d: (*with_maxima(d(*shape_3d(d))), pooled_3d(d), WINDOW_3D),
        sums=True,
    ),
    *rows("FusedBatchNormV3", batch_norm(True), sums=True, view=lambda *results: results[:5]),
    *rows("FusedBatchNormV3", batch_norm(False), sums=True, view=first_three),
    *rows(
        "FusedBatchNormGradV3",
        lambda d: batch_norm_gradient(d, image(d), plain_image(d)),
        sums=True,
        view=first_three,
    ),
    *rows(
        "FusedBatchNormGradV3",
        lambda d: batch_norm_gradient(d, plain_image(d), image(d)),
        sums=True,
        view=first_three,
    ),
    *rows("LRN", lambda d: (image(d),)),
    *rows("ResizeBilinear", resize(half_pixel_centers=True), sums=True, large=192),
    *rows("ResizeBilinear", resize(align_corners=True), sums=True, large=192),
    *rows("ResizeBilinear ResizeNearestNeighbor", resize(), sums=True, large=192),
    *rows("ResizeNearestNeighbor", resize(half_pixel_centers=True), large=192),
    *rows("ResizeNearestNeighbor", resize(align_corners=True), large=192),
    *(
        row
        for sampling in ({}, {"half_pixel_centers": True}, {"align_corners": True})
        for row in resize_gradients(sampling)
    ),
    *rows(
        "ExtractImagePatches",
        lambda d: (image(d), {"ksizes": [1, 3, 2, 1], "rates": [1, 2, 1, 1], **STRIDES}),
    ),
]
