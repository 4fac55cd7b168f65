// Forms that JAX does not print, each with its value. Also a seed for the fuzzer.

!pair = tuple<tensor<2xi32>, tensor<f32>>
#columns = #stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>

func.func private @declared(tensor<f32> {unused}) -> tensor<f32>

func.func private @"second of"(%pair: !pair) -> tensor<f32> {
  %0 = stablehlo.get_tuple_element %pair[1] : (!pair) -> tensor<f32>
  "func.return"(%0) : (tensor<f32>) -> ()
}

func.func @main() {
  %ints = stablehlo.constant dense<[-1, 0x10]> : tensor<2xi32>
  %half = "stablehlo.constant"() <{value = dense<5.e-1> : tensor<f32>}> : () -> tensor<f32>
  %pair = stablehlo.tuple %ints, %half : !pair
  %second = call @"second\20of"(%pair) : (!pair) -> tensor<f32> loc(#later)
  check.expect_eq_const %second, dense<0x3F000000> : tensor<f32>

  %both:2 = stablehlo.optimization_barrier %ints, %half : tensor<2xi32>, tensor<f32>
  stablehlo.optimization_barrier()
  %dot = "stablehlo.dot_general"(%both#0, %ints) {dot_dimension_numbers = #columns}
      : (tensor<2xi32>, tensor<2xi32>) -> tensor<i32>
  check.expect_eq_const %dot, dense<257> : tensor<i32>

  %bytes = stablehlo.constant dense<[255, -128]> : tensor<2xi8>
  %widened = stablehlo.convert %bytes : (tensor<2xi8>) -> tensor<2xi16>
  check.expect_eq_const %widened, dense<"0xFFFF80FF"> : tensor<2xi16>

  %bits = stablehlo.constant dense<"0x05"> : tensor<3xi1>
  %flipped = stablehlo.not %bits : tensor<3xi1>
  check.expect_eq_const %flipped, dense<[false, true, 0]> : tensor<3xi1>

  %stored = stablehlo.constant dense_resource<weights> : tensor<2xf32>
  %rounded = stablehlo.reduce_precision %stored, format = e8m1 : tensor<2xf32>
  check.expect_almost_eq_const %rounded, dense<[1.0, 4.05]> : tensor<2xf32>, tolerance = 0.1

  %none = stablehlo.constant dense<> : tensor<0x2xf32>
  check.expect_eq %none, %none : tensor<0x2xf32>
  return
}

#later = loc(callsite("f"("f.py":3:4 to :9) at fused<"why">["g.py":5:6, unknown]))

{-#
  dialect_resources: {builtin: {weights: "0x040000000000803F00007040"}}
#-}
