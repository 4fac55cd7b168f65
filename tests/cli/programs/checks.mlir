// Each kind of check, at the edge of what it lets pass.

func.func @within_three_floats() {
  %actual = stablehlo.constant dense<[0x3C03, 0x8001, 0x7E00, 0x7C00]> : tensor<4xf16>
  %expected = stablehlo.constant dense<[0x3C00, 0x0002, 0xFE01, 0x7C00]> : tensor<4xf16>
  check.expect_close %actual, %expected, max_ulp_difference = 3 : tensor<4xf16>, tensor<4xf16>
  stablehlo.custom_call @check.expect_close(%actual, %expected) : (tensor<4xf16>, tensor<4xf16>) -> ()
  return
}

// -----

func.func @within_a_tolerance() {
  %z = stablehlo.constant dense<[(1.0, 2.0), (0.0, -1.0)]> : tensor<2xcomplex<f64>>
  %square = stablehlo.multiply %z, %z : tensor<2xcomplex<f64>>
  %near = stablehlo.constant dense<[(-3.0, 4.00009), (-1.0, 0.0)]> : tensor<2xcomplex<f64>>
  %far = stablehlo.constant dense<[(-3.0, 4.0009), (-1.0, 0.0)]> : tensor<2xcomplex<f64>>
  check.expect_almost_eq %square, %near : tensor<2xcomplex<f64>>
  %0 = stablehlo.custom_call @check.eq(%square, %near)
      : (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) -> tensor<i1>
  stablehlo.custom_call @check.expect_almost_eq(%square, %far)
      : (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) -> ()
  return
}

// -----

func.func private @expect_zero(%x: tensor<f32>) {
  check.expect_eq_const %x, dense<0.0> : tensor<f32>
  return
}

func.func @main() {
  %0 = stablehlo.constant dense<-0.0> : tensor<f32>
  call @expect_zero(%0) : (tensor<f32>) -> ()
  return
}
