// RUN: qdq-opt %s --split-input-file --qdq-normalize --convert-qdq-to-linalg --cse \
// RUN:   --plan-merge-matmuls=target=gfx942 | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: qdq-opt %s --split-input-file --qdq-normalize --convert-qdq-to-linalg --cse \
// RUN:   --plan-merge-matmuls=target=cpu:avx2 | FileCheck %s --check-prefixes=CHECK,CPU

// The codes are joined, a scale for each tensor becomes one for each column, and the biases follow.
// CHECK-LABEL: func @unequal_widths(
// CHECK-DAG:     tensor.concat dim(1) {{.+}} -> tensor<2x3xi8>
// CHECK-DAG:     tensor.concat dim(0) {{.+}} -> tensor<3xf32>
// CHECK:         "reduction"]} ins({{.+}} : tensor<4x2xf32>, tensor<2x3xf32>)
// CHECK-NOT:     "reduction"]} ins({{.+}} : tensor<4x2xf32>, tensor
// CHECK:         %[[ALL:.+]] = linalg.generic {{.+}} : tensor<4x3xf32>, tensor<3xf32>)
// CHECK:         tensor.extract_slice %[[ALL]][0, 0] [4, 2]
// CHECK:         tensor.extract_slice %[[ALL]][0, 2] [4, 1]
#rows = affine_map<(m, n) -> (m, n)>
#add = {indexing_maps = [#rows, affine_map<(m, n) -> (n)>, #rows],
        iterator_types = ["parallel", "parallel"]}
func.func @unequal_widths(%x: tensor<4x2xf32>) -> tensor<4x3xf32> {
  %codes1 = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %codes2 = arith.constant dense<[[5], [6]]> : tensor<2x1xi8>
  %scale1 = arith.constant dense<0.5> : tensor<f32>
  %scale2 = arith.constant dense<0.25> : tensor<f32>
  %bias1 = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %bias2 = arith.constant dense<3.0> : tensor<1xf32>
  %zeros1 = arith.constant dense<0.0> : tensor<4x2xf32>
  %zeros2 = arith.constant dense<0.0> : tensor<4x1xf32>
  %w1 = qdq.dequantize signed %codes1 scale %scale1 : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %p1 = linalg.matmul ins(%x, %w1 : tensor<4x2xf32>, tensor<2x2xf32>)
      outs(%zeros1 : tensor<4x2xf32>) -> tensor<4x2xf32>
  %y1 = linalg.generic #add ins(%p1, %bias1 : tensor<4x2xf32>, tensor<2xf32>)
      outs(%zeros1 : tensor<4x2xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<4x2xf32>
  %w2 = qdq.dequantize signed %codes2 scale %scale2 : (tensor<2x1xi8>, tensor<f32>) -> tensor<2x1xf32>
  %p2 = linalg.matmul ins(%x, %w2 : tensor<4x2xf32>, tensor<2x1xf32>)
      outs(%zeros2 : tensor<4x1xf32>) -> tensor<4x1xf32>
  %y2 = linalg.generic #add ins(%p2, %bias2 : tensor<4x1xf32>, tensor<1xf32>)
      outs(%zeros2 : tensor<4x1xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<4x1xf32>
  %y = tensor.concat dim(1) %y2, %y1 : (tensor<4x1xf32>, tensor<4x2xf32>) -> tensor<4x3xf32>
  return %y : tensor<4x3xf32>
}

// -----

// The product needs a launch, which a GPU then saves in the next matmul.
// CHECK-LABEL: func @gate_of_one_row(
// GPU:           tensor.concat
// CPU-NOT:       tensor.concat
func.func @gate_of_one_row(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w1 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %w2 = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2xf32>
  %gate = linalg.matmul ins(%x, %w1 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %up = linalg.matmul ins(%x, %w2 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %y = arith.mulf %gate, %up : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// -----

// The product is better off in the second epilogue.
// CHECK-LABEL: func @gate_of_many_rows(
// CHECK-NOT:     tensor.concat
func.func @gate_of_many_rows(%x: tensor<64x2xf32>) -> tensor<64x2xf32> {
  %w1 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %w2 = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<64x2xf32>
  %gate = linalg.matmul ins(%x, %w1 : tensor<64x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<64x2xf32>) -> tensor<64x2xf32>
  %up = linalg.matmul ins(%x, %w2 : tensor<64x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<64x2xf32>) -> tensor<64x2xf32>
  %y = arith.mulf %gate, %up : tensor<64x2xf32>
  return %y : tensor<64x2xf32>
}

// -----

// Joining these would be a copy in each run.
// CHECK-LABEL: func @given_weights(
// CHECK-NOT:     tensor.concat
func.func @given_weights(%x: tensor<1x2xf32>, %w2: tensor<2x2xf32>) -> tensor<1x2xf32> {
  %w1 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2xf32>
  %gate = linalg.matmul ins(%x, %w1 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %up = linalg.matmul ins(%x, %w2 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %y = arith.mulf %gate, %up : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// -----

// Only one may quantize its activations.
// CHECK-LABEL: func @other_accuracy(
// CHECK-NOT:     tensor.concat
func.func @other_accuracy(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w1 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %w2 = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2xf32>
  %gate = linalg.matmul ins(%x, %w1 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %up = linalg.matmul {qdq.accuracy_level = 4} ins(%x, %w2 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %y = arith.mulf %gate, %up : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// -----

// Joining these would store the codes as floats.
// CHECK-LABEL: func @other_quantization(
// CHECK-NOT:     tensor.concat
func.func @other_quantization(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w1 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %codes = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %scale = arith.constant dense<0.5> : tensor<f32>
  %w2 = qdq.dequantize signed %codes scale %scale : (tensor<2x2xi8>, tensor<f32>) -> tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2xf32>
  %gate = linalg.matmul ins(%x, %w1 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %up = linalg.matmul ins(%x, %w2 : tensor<1x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<1x2xf32>) -> tensor<1x2xf32>
  %y = arith.mulf %gate, %up : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
