// A schedule in the source outlives the rewrites that replace its op.

// RUN: qdq-opt %s --split-input-file --verify-diagnostics --qdq-optimize --qdq-to-plan=chip=gfx942 \
// RUN:   | FileCheck %s

// CHECK: plan.kernel @matmul{{.*}} {schedule = #plan.tiled<tile = [48, 32, 64], waves = [1, 2, 1], depth = 16, given = true>}
#tiling = #plan.tiled<tile = [48, 32, 64], waves = [1, 2, 1], depth = 16>
func.func @between_conversions(%x: tensor<96x64xi8>, %w: tensor<64x32xi8>) -> tensor<96x32xf32> {
  %step = arith.constant dense<0.1> : tensor<f32>
  %zero = arith.constant dense<0> : tensor<i8>
  %a = qdq.dequantize unsigned %x scale %step zero_point %zero
      : (tensor<96x64xi8>, tensor<f32>, tensor<i8>) -> tensor<96x64xf32>
  %b = qdq.dequantize signed %w scale %step : (tensor<64x32xi8>, tensor<f32>) -> tensor<64x32xf32>
  %zeros = arith.constant dense<0.0> : tensor<96x32xf32>
  %y = linalg.matmul {plan.schedule = #tiling} ins(%a, %b : tensor<96x64xf32>, tensor<64x32xf32>)
      outs(%zeros : tensor<96x32xf32>) -> tensor<96x32xf32>
  return %y : tensor<96x32xf32>
}

// -----

// CHECK: plan.kernel @matmul{{.*}} {schedule = #plan.tiled<tile = [48, 32, 64], waves = [1, 2, 1], depth = 16, given = true>}
#tiling = #plan.tiled<tile = [48, 32, 64], waves = [1, 2, 1], depth = 16>
func.func @on_codes(%x: tensor<96x64xi8>, %w: tensor<64x32xi8>) -> tensor<96x32xi32> {
  %three = arith.constant 3 : i32
  %zero = arith.constant 0 : i32
  %zeros = arith.constant dense<0> : tensor<96x32xi32>
  %y = linalg.quantized_matmul {plan.schedule = #tiling}
      ins(%x, %w, %three, %zero : tensor<96x64xi8>, tensor<64x32xi8>, i32, i32)
      outs(%zeros : tensor<96x32xi32>) -> tensor<96x32xi32>
  return %y : tensor<96x32xi32>
}

// -----

// CHECK: plan.kernel @reduction
#tiling = #plan.tiled<tile = [48, 32, 64], waves = [1, 2, 1], depth = 16>
func.func @dot_products(%x: tensor<5x1x96xf32>, %y: tensor<5x96x1xf32>) -> tensor<5x1x1xf32> {
  %zeros = arith.constant dense<0.0> : tensor<5x1x1xf32>
  // expected-warning @below {{the schedule is ignored}}
  %z = linalg.batch_matmul {plan.schedule = #tiling}
      ins(%x, %y : tensor<5x1x96xf32>, tensor<5x96x1xf32>)
      outs(%zeros : tensor<5x1x1xf32>) -> tensor<5x1x1xf32>
  return %z : tensor<5x1x1xf32>
}
