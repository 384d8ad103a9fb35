// RUN: qdq-opt %s --linalg-generalize-named-ops --plan-widen-long-sums | FileCheck %s

// CHECK-LABEL: func @widens_a_long_sum(
// CHECK:         arith.extf {{.*}} fastmath<contract> : f32 to f64
// CHECK:         arith.addf {{.*}} : f64
// CHECK:         arith.truncf {{.*}} : f64 to f32
func.func @widens_a_long_sum(%x: tensor<8193xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce {arith.addf} ins(%x : tensor<8193xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  return %y : tensor<f32>
}

// CHECK-LABEL: func @keeps_a_short_sum(
// CHECK-NOT:     f64
func.func @keeps_a_short_sum(%x: tensor<8192xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce {arith.addf} ins(%x : tensor<8192xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  return %y : tensor<f32>
}

// CHECK-LABEL: func @keeps_a_maximum(
// CHECK-NOT:     f64
func.func @keeps_a_maximum(%x: tensor<8193xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce {arith.maximumf} ins(%x : tensor<8193xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  return %y : tensor<f32>
}
