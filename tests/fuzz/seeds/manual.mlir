sdy.mesh @mesh = <["a"=2, "b"=2]>
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"a"}, {?}]>] out_shardings=[<@mesh, [{"a"}, {?}]>]
      manual_axes={"a"} (%rows: tensor<2x4xf32>) {
    %wished = sdy.sharding_constraint %rows <@mesh, [{}, {"b"}]> : tensor<2x4xf32>
    sdy.sharding_group %wished group_id=1 : tensor<2x4xf32>
    %z = sdy.manual_computation(%wished) in_shardings=[<@mesh, [{}, {"b"}]>] out_shardings=[<@mesh, [{"b"}, {}]>]
        manual_axes={"b"} (%block: tensor<2x2xf32>) {
      %flat = stablehlo.reshape %block : (tensor<2x2xf32>) -> tensor<1x4xf32>
      sdy.return %flat : tensor<1x4xf32>
    } : (tensor<2x4xf32>) -> tensor<2x4xf32>
    sdy.return %z : tensor<2x4xf32>
  } : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
