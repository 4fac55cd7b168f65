sdy.mesh @one = <[], device_ids=[1]>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %t = stablehlo.create_token : !stablehlo.token
  %u = "stablehlo.send"(%x, %t) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>,
      is_host_transfer = true, sdy.sharding = #sdy.sharding_per_value<[<@one, []>]>}
      : (tensor<4xf32>, !stablehlo.token) -> !stablehlo.token
  %y, %v = "stablehlo.recv"(%u) {channel_handle = #stablehlo.channel_handle<handle = 2, type = 3>,
      is_host_transfer = true, sdy.sharding = #sdy.sharding_per_value<[<@one, []>, <@one, []>]>}
      : (!stablehlo.token) -> (tensor<4xf32>, !stablehlo.token)
  return %y : tensor<4xf32>
}
