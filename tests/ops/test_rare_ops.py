"""StableHLO's dynamic, batch-normalising and deprecated ops."""

import jax
import numpy as np
import pytest
from harness import Roundings, run_on
from inputs import normal, small
from written import RefusedError, assert_results, in_both_formats, run_written

DYNAMIC = """
!x = tensor<3x4xf32>
!list = tensor<2xi32>
func.func @main(%x: !x, %starts: !list) -> (tensor<4x3xf32>, tensor<2x3x4xf32>, !x,
    tensor<5x6xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x3xf32>, tensor<1x1x5xf32>, !x) {
  %columns = stablehlo.get_dimension_size %x, dim = 1 : (!x) -> tensor<i32>
  %four = stablehlo.reshape %columns : (tensor<i32>) -> tensor<1xi32>
  %three = stablehlo.constant dense<3> : tensor<1xi32>
  %turned = stablehlo.concatenate %four, %three, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> !list
  %0 = stablehlo.dynamic_reshape %x, %turned : (!x, !list) -> tensor<4x3xf32>
  %larger = stablehlo.constant dense<[2, 3, 4]> : tensor<3xi64>
  %1 = stablehlo.dynamic_broadcast_in_dim %x, %larger, dims = [1, 2]
    : (!x, tensor<3xi64>) -> tensor<2x3x4xf32>
  %shape = stablehlo.constant dense<[3, 4]> : !list
  %2 = stablehlo.dynamic_iota %shape, dim = 1 : (!list) -> !x

  %fill = stablehlo.constant dense<9.0> : tensor<f32>
  %ones = stablehlo.constant dense<1> : !list
  %gaps = stablehlo.constant dense<[0, 1]> : !list
  %low = stablehlo.subtract %turned, %shape : !list
  %high = stablehlo.subtract %ones, %gaps : !list
  %3 = stablehlo.dynamic_pad %x, %fill, %low, %high, %gaps
    : (!x, tensor<f32>, !list, !list, !list) -> tensor<5x6xf32>
  %strides = stablehlo.add %ones, %gaps : !list
  %4 = stablehlo.real_dynamic_slice %x, %ones, %shape, %strides
    : (!x, !list, !list, !list) -> tensor<2x2xf32>
  %extents = stablehlo.add %strides, %ones : !list
  %limits = stablehlo.add %starts, %extents : !list
  %5 = stablehlo.real_dynamic_slice %x, %starts, %limits, %strides
    : (!x, !list, !list, !list) -> tensor<2x2xf32>
  %sizes = stablehlo.add %strides, %gaps : !list
  %6 = "stablehlo.dynamic_gather"(%x, %starts, %sizes) {dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (!x, !list, !list) -> tensor<2x3xf32>

  %image = stablehlo.reshape %x : (!x) -> tensor<1x3x4xf32>
  %padding = stablehlo.constant dense<[[1, 3]]> : tensor<1x2xi64>
  %7 = "stablehlo.dynamic_conv"(%image, %image, %padding) {
    dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>,
    batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x3x4xf32>, tensor<1x3x4xf32>, tensor<1x2xi64>) -> tensor<1x1x5xf32>
  %8 = stablehlo.set_dimension_size %x, %columns, dim = 1 : (!x, tensor<i32>) -> !x
  return %0, %1, %2, %3, %4, %5, %6, %7, %8 : tensor<4x3xf32>, tensor<2x3x4xf32>, !x,
    tensor<5x6xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x3xf32>, tensor<1x1x5xf32>, !x
}"""


@in_both_formats
def test_dynamic_ops(form):
    x = np.arange(12, dtype="float32").reshape(3, 4)
    padded = np.full((5, 6), 9)
    padded[1:4, 1::2] = x[:, 1:]
    wide = np.pad(x, [(0, 0), (1, 3)])
    expected = {
        "reshape": x.reshape(4, 3),
        "broadcast": [x, x],
        "iota": x % 4,
        "pad": padded,
        "slice": x[1:, 1::2],
        "moving slice": x[1:, 0::2],
        "gather": x[[1, 0], :3],
        "convolution": [[[np.sum(wide[:, at : at + 4] * x) for at in range(5)]]],
        "set_dimension_size": x,
    }
    assert_results(run_written(DYNAMIC, x, np.int32([1, 0]), form=form), expected)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("%fill, %low", "%fill, %starts", "edge_padding_low .* only at run time"),
        ("tensor<4x3xf32>", "tensor<?x3xf32>", "dynamic sizes is not supported"),
        ("dense<[2, 3, 4]>", "dense<[5, 3, 4]>", "the shape must be the result's"),
    ],
)
def test_refuses_shapes_that_are_unknown_or_wrong(old, new, complaint):
    with pytest.raises(RefusedError, match=complaint):
        run_written(DYNAMIC.replace(old, new), small(3, 4), np.int32([1, 0]))


BATCH_NORM = """
!x = tensor<4x3x5xf32>
!f = tensor<3xf32>
func.func @main(%x: !x, %scale: !f, %offset: !f, %gradient: !x) -> (!x, !f, !f, !x, !x, !f, !f) {
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset)
    {epsilon = 0.25 : f32, feature_index = 1 : i64} : (!x, !f, !f) -> (!x, !f, !f)
  %again = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %variance)
    {epsilon = 0.25 : f32, feature_index = 1 : i64} : (!x, !f, !f, !f, !f) -> !x
  %d:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %variance, %gradient)
    {epsilon = 0.25 : f32, feature_index = 1 : i64} : (!x, !f, !f, !f, !x) -> (!x, !f, !f)
  return %y, %mean, %variance, %again, %d#0, %d#1, %d#2 : !x, !f, !f, !x, !x, !f, !f
}"""


@in_both_formats
def test_batch_norm(form):
    def normalise(x, scale, offset):
        centred = x - x.mean((0, 2), keepdims=True)
        return centred * (scale / (x.var((0, 2)) + 0.25) ** 0.5)[:, None] + offset[:, None]

    def reference(x, scale, offset, gradient):
        y, pull_back = jax.vjp(normalise, x, scale, offset)
        return y, x.mean((0, 2)), x.var((0, 2)), y, *pull_back(gradient)

    arguments = normal(4, 3, 5), normal(3), normal(3, seed=1), normal(4, 3, 5, seed=1)
    names = ["output", "mean", "variance", "inference", "d x", "d scale", "d offset"]
    expected = dict(zip(names, run_on("cpu", reference, *arguments), strict=True))
    assert_results(run_written(BATCH_NORM, *arguments, form=form), expected, Roundings(16))


DEPRECATED = """
!x = tensor<2x3x4xf32>
func.func @main(%x: !x, %y: tensor<4x5x2xf32>, %at: tensor<2x5xi32>)
    -> (tensor<5x2xf32>, tensor<4x2xf32>, tensor<2x3x5xf32>, !x) {
  %0 = stablehlo.einsum %x, %y, config = "abc,cda->da" : (!x, tensor<4x5x2xf32>) -> tensor<5x2xf32>
  %1 = stablehlo.unary_einsum %x, config = "abc->ca" : (!x) -> tensor<4x2xf32>
  %2 = "stablehlo.torch_index_select"(%x, %at) {dim = 2 : i64, batch_dims = 1 : i64}
    : (!x, tensor<2x5xi32>) -> tensor<2x3x5xf32>
  %3 = "stablehlo.cross-replica-sum"(%x) {replica_groups = dense<0> : tensor<1x1xi64>} : (!x) -> !x
  return %0, %1, %2, %3 : tensor<5x2xf32>, tensor<4x2xf32>, tensor<2x3x5xf32>, !x
}"""


@in_both_formats
def test_deprecated_ops(form):
    x, y, at = small(2, 3, 4), small(4, 5, 2), abs(small(2, 5, dtype="int32"))
    expected = {
        "einsum": np.einsum("abc,cda->da", x, y),
        "unary_einsum": x.sum(1).T,
        "torch_index_select": np.take_along_axis(x, at[:, None], 2),
        "cross-replica-sum": x,
    }
    assert_results(run_written(DEPRECATED, x, y, at, form=form), expected)
