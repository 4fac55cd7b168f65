func.func @main(%x: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<ui32>, tensor<ui32>) {
  %a = "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
      : (tensor<4x4xf32>) -> tensor<8x4xf32>
  %b = "stablehlo.all_to_all"(%a) {split_dimension = 0, concat_dimension = 1, split_count = 2,
      replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<8x4xf32>) -> tensor<4x8xf32>
  %c = "stablehlo.reduce_scatter"(%b) ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.maximum %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) {scatter_dimension = 1, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
      : (tensor<4x8xf32>) -> tensor<4x4xf32>
  %d = "stablehlo.collective_permute"(%c) {source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>}
      : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %e = "stablehlo.collective_broadcast"(%d) {replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %f = "stablehlo.all_reduce"(%e) ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) {replica_groups = dense<[[0, 1, 3], [2, -1, -1]]> : tensor<2x3xi64>, use_global_device_ids,
      channel_handle = #stablehlo.channel_handle<handle = 2, type = 0>} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %replica = stablehlo.replica_id : tensor<ui32>
  %partition = stablehlo.partition_id : tensor<ui32>
  return %f, %replica, %partition : tensor<4x4xf32>, tensor<ui32>, tensor<ui32>
}
