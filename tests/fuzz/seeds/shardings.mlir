sdy.mesh @mesh = <["a"=4]>
sdy.mesh @turned = <["a"=2, "b"=2], device_ids=[3, 1, 2, 0]>
func.func @main(%x: tensor<4x4xf32> {sdy.sharding = #sdy.sharding<@turned, [{"b"}, {}]>},
                %y: tensor<4x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a":(1)2, ?}p1, {}], replicated={"a":(2)2}>})
    -> (tensor<4x4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {}], unreduced={"a"}>}, tensor<4x4xf32>) {
  %a = sdy.reshard %x <@mesh, [{}, {"a"}]> : tensor<4x4xf32>
  %b = sdy.sharding_constraint %y <mesh<["c"=4]>, [{"c"}, {?}]> : tensor<4x4xf32>
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %d = stablehlo.negate %b : tensor<4x4xf32>
  sdy.sharding_group %a group_id=1 : tensor<4x4xf32>
  sdy.sharding_group %d group_id=1 : tensor<4x4xf32>
  return %c, %d : tensor<4x4xf32>, tensor<4x4xf32>
}
