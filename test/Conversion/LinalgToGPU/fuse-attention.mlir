// RUN: qdq-opt %s --split-input-file --qdq-to-plan=chip=gfx942 | FileCheck %s

// Where a model quantizes the probabilities, they are needed whole, and the softmax cannot be online.

// CHECK:       plan.kernel @chain_2({{.+}} #plan.chained<rows = 16, threads = 256>
// CHECK-COUNT-2: plan.stage
// CHECK-LABEL: func @attention(
// CHECK-NOT:     plan.scratch
func.func @attention(%q: tensor<2x32x16xf32>, %k: tensor<2x16x64xf32>,
    %v: tensor<2x64x16xf32>) -> tensor<2x32x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x32x64xf32>
  %scores = linalg.batch_matmul ins(%q, %k : tensor<2x32x16xf32>, tensor<2x16x64xf32>)
      outs(%zeros : tensor<2x32x64xf32>) -> tensor<2x32x64xf32>
  %shares = linalg.softmax dimension(2) ins(%scores : tensor<2x32x64xf32>)
      outs(%zeros : tensor<2x32x64xf32>) -> tensor<2x32x64xf32>
  %step = arith.constant dense<0.00390625> : tensor<f32>
  %codes = qdq.quantize unsigned %shares scale %step
      : (tensor<2x32x64xf32>, tensor<f32>) -> tensor<2x32x64xi8>
  %weights = qdq.dequantize unsigned %codes scale %step
      : (tensor<2x32x64xi8>, tensor<f32>) -> tensor<2x32x64xf32>
  %init = arith.constant dense<0.0> : tensor<2x32x16xf32>
  %0 = linalg.batch_matmul ins(%weights, %v : tensor<2x32x64xf32>, tensor<2x64x16xf32>)
      outs(%init : tensor<2x32x16xf32>) -> tensor<2x32x16xf32>
  return %0 : tensor<2x32x16xf32>
}

// -----

// CHECK-NOT:   plan.stage
// CHECK-LABEL: func @softmax_across_rows(
func.func @softmax_across_rows(%q: tensor<2x32x16xf32>, %k: tensor<2x16x64xf32>,
    %v: tensor<2x64x16xf32>) -> tensor<2x32x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x32x64xf32>
  %scores = linalg.batch_matmul ins(%q, %k : tensor<2x32x16xf32>, tensor<2x16x64xf32>)
      outs(%zeros : tensor<2x32x64xf32>) -> tensor<2x32x64xf32>
  %shares = linalg.softmax dimension(1) ins(%scores : tensor<2x32x64xf32>)
      outs(%zeros : tensor<2x32x64xf32>) -> tensor<2x32x64xf32>
  %step = arith.constant dense<0.00390625> : tensor<f32>
  %codes = qdq.quantize unsigned %shares scale %step
      : (tensor<2x32x64xf32>, tensor<f32>) -> tensor<2x32x64xi8>
  %weights = qdq.dequantize unsigned %codes scale %step
      : (tensor<2x32x64xi8>, tensor<f32>) -> tensor<2x32x64xf32>
  %init = arith.constant dense<0.0> : tensor<2x32x16xf32>
  %0 = linalg.batch_matmul ins(%weights, %v : tensor<2x32x64xf32>, tensor<2x64x16xf32>)
      outs(%init : tensor<2x32x16xf32>) -> tensor<2x32x16xf32>
  return %0 : tensor<2x32x16xf32>
}

// -----

// CHECK:       plan.kernel @chain_2({{.+}} #plan.chained<rows = 16, threads = 256, columns = 128>
// CHECK-LABEL: func @streams_long_rows(
// CHECK-NOT:     plan.scratch
func.func @streams_long_rows(%q: tensor<2x32x16xf32>, %k: tensor<2x16x4096xf32>,
    %v: tensor<2x4096x16xf32>) -> tensor<2x32x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x32x4096xf32>
  %scores = linalg.batch_matmul ins(%q, %k : tensor<2x32x16xf32>, tensor<2x16x4096xf32>)
      outs(%zeros : tensor<2x32x4096xf32>) -> tensor<2x32x4096xf32>
  %shares = linalg.softmax dimension(2) ins(%scores : tensor<2x32x4096xf32>)
      outs(%zeros : tensor<2x32x4096xf32>) -> tensor<2x32x4096xf32>
  %step = arith.constant dense<0.00390625> : tensor<f32>
  %codes = qdq.quantize unsigned %shares scale %step
      : (tensor<2x32x4096xf32>, tensor<f32>) -> tensor<2x32x4096xi8>
  %weights = qdq.dequantize unsigned %codes scale %step
      : (tensor<2x32x4096xi8>, tensor<f32>) -> tensor<2x32x4096xf32>
  %init = arith.constant dense<0.0> : tensor<2x32x16xf32>
  %0 = linalg.batch_matmul ins(%weights, %v : tensor<2x32x4096xf32>, tensor<2x4096x16xf32>)
      outs(%init : tensor<2x32x16xf32>) -> tensor<2x32x16xf32>
  return %0 : tensor<2x32x16xf32>
}

// -----

// CHECK-NOT:   plan.stage
// CHECK-LABEL: func @would_leave_the_chip_idle(
func.func @would_leave_the_chip_idle(%q: tensor<2x1x128xf32>, %k: tensor<2x128x2048xf32>,
    %v: tensor<2x2048x128xf32>) -> tensor<2x1x128xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x1x2048xf32>
  %scores = linalg.batch_matmul ins(%q, %k : tensor<2x1x128xf32>, tensor<2x128x2048xf32>)
      outs(%zeros : tensor<2x1x2048xf32>) -> tensor<2x1x2048xf32>
  %shares = linalg.softmax dimension(2) ins(%scores : tensor<2x1x2048xf32>)
      outs(%zeros : tensor<2x1x2048xf32>) -> tensor<2x1x2048xf32>
  %step = arith.constant dense<0.00390625> : tensor<f32>
  %codes = qdq.quantize unsigned %shares scale %step
      : (tensor<2x1x2048xf32>, tensor<f32>) -> tensor<2x1x2048xi8>
  %weights = qdq.dequantize unsigned %codes scale %step
      : (tensor<2x1x2048xi8>, tensor<f32>) -> tensor<2x1x2048xf32>
  %init = arith.constant dense<0.0> : tensor<2x1x128xf32>
  %0 = linalg.batch_matmul ins(%weights, %v : tensor<2x1x2048xf32>, tensor<2x2048x128xf32>)
      outs(%init : tensor<2x1x128xf32>) -> tensor<2x1x128xf32>
  return %0 : tensor<2x1x128xf32>
}

// -----

// CHECK:       plan.kernel @matmul_0({{.+}} #plan.tiled<tile = [16, 16, 16], waves = [1, 1, 1]
// CHECK-NOT:   plan.stage
// CHECK-LABEL: func @keeps_a_given_schedule(
func.func @keeps_a_given_schedule(%q: tensor<2x32x16xf32>, %k: tensor<2x16x64xf32>,
    %v: tensor<2x64x16xf32>) -> tensor<2x32x16xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x32x64xf32>
  %scores = linalg.batch_matmul
      {plan.schedule = #plan.tiled<tile = [16, 16, 16], waves = [1, 1, 1], depth = 4>}
      ins(%q, %k : tensor<2x32x16xf32>, tensor<2x16x64xf32>)
      outs(%zeros : tensor<2x32x64xf32>) -> tensor<2x32x64xf32>
  %shares = linalg.softmax dimension(2) ins(%scores : tensor<2x32x64xf32>)
      outs(%zeros : tensor<2x32x64xf32>) -> tensor<2x32x64xf32>
  %step = arith.constant dense<0.00390625> : tensor<f32>
  %codes = qdq.quantize unsigned %shares scale %step
      : (tensor<2x32x64xf32>, tensor<f32>) -> tensor<2x32x64xi8>
  %weights = qdq.dequantize unsigned %codes scale %step
      : (tensor<2x32x64xi8>, tensor<f32>) -> tensor<2x32x64xf32>
  %init = arith.constant dense<0.0> : tensor<2x32x16xf32>
  %0 = linalg.batch_matmul ins(%weights, %v : tensor<2x32x64xf32>, tensor<2x64x16xf32>)
      outs(%init : tensor<2x32x16xf32>) -> tensor<2x32x16xf32>
  return %0 : tensor<2x32x16xf32>
}
