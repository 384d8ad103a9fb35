// RUN: qdq-opt %s --split-input-file --qdq-optimize | FileCheck %s

// A layer as a quantizer writes it: no float tensor is left.

// CHECK-LABEL: func @padded_convolution_with_bias_and_relu(
// CHECK-SAME:    %[[X:.+]]: tensor<1x3x5x5xi8>, %[[W:.+]]: tensor<2x3x3x3xi8>
// CHECK-DAG:     %[[CODE_OF_ZERO:.+]] = arith.constant -56 : i8
// CHECK-DAG:     %[[SCALES:.+]] = arith.constant dense<[1.250000e-01, 6.250000e-02]>
// CHECK-DAG:     %[[BIAS:.+]] = arith.constant dense<[5.000000e+01, -1.500000e+02]>
// CHECK:         %[[PADDED:.+]] = tensor.pad %[[X]]
// CHECK:           tensor.yield %[[CODE_OF_ZERO]]
// CHECK:         %[[SUMS:.+]] = qdq.contract unsigned %[[PADDED]] zero_point %{{[^,]+}}, signed %[[W]] outs
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[SUMS]], %[[SCALES]], %[[BIAS]] :
// CHECK-NOT:     linalg.generic
// CHECK:         return %[[Y]]
func.func @padded_convolution_with_bias_and_relu(
    %x: tensor<1x3x5x5xi8>, %w: tensor<2x3x3x3xi8>) -> tensor<1x2x3x3xi8> {
  %sx = arith.constant dense<0.5> : tensor<f32>
  %zx = arith.constant dense<200> : tensor<i8>
  %sw = arith.constant dense<[0.25, 0.125]> : tensor<2xf32>
  %b = arith.constant dense<[100, -300]> : tensor<2xi32>
  %sy = arith.constant dense<70.0> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %xr = qdq.dequantize unsigned %x scale %sx zero_point %zx
      : (tensor<1x3x5x5xi8>, tensor<f32>, tensor<i8>) -> tensor<1x3x5x5xf32>
  %wr = qdq.dequantize signed %w scale %sw axis 0
      : (tensor<2x3x3x3xi8>, tensor<2xf32>) -> tensor<2x3x3x3xf32>
  %br = qdq.dequantize signed %b scale %sx
      : (tensor<2xi32>, tensor<f32>) -> tensor<2xf32>
  %padded = tensor.pad %xr low[0, 0, 1, 2] high[0, 0, 1, 0] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<1x3x5x5xf32> to tensor<1x3x7x7xf32>
  %empty = tensor.empty() : tensor<1x2x3x3xf32>
  %init = linalg.broadcast ins(%br : tensor<2xf32>)
      outs(%empty : tensor<1x2x3x3xf32>) dimensions = [0, 2, 3]
  %conv = linalg.conv_2d_nchw_fchw {strides = dense<2> : tensor<2xi64>}
      ins(%padded, %wr : tensor<1x3x7x7xf32>, tensor<2x3x3x3xf32>)
      outs(%init : tensor<1x2x3x3xf32>) -> tensor<1x2x3x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x3x3xf32>
  %relu = arith.maximumf %conv, %zeros : tensor<1x2x3x3xf32>
  %y = qdq.quantize signed %relu scale %sy
      : (tensor<1x2x3x3xf32>, tensor<f32>) -> tensor<1x2x3x3xi8>
  return %y : tensor<1x2x3x3xi8>
}

// -----

// The groups are merged after the epilogue, on codes.

// CHECK-LABEL: func @grouped_convolution(
// CHECK-SAME:    %[[X:.+]]: tensor<1x4x5x5xi8>, %[[W:.+]]: tensor<6x2x3x3xi8>
// CHECK-DAG:     %[[XG:.+]] = tensor.expand_shape %[[X]]
// CHECK-DAG:     %[[WG:.+]] = tensor.expand_shape %[[W]]
// CHECK:         %[[SUMS:.+]] = qdq.contract signed %[[XG]], signed %[[WG]]
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}} ins(%[[SUMS]],
// CHECK-SAME:      outs(%{{.+}} : tensor<1x2x3x3x3xi8>)
// CHECK-NOT:     linalg.generic
// CHECK:         tensor.collapse_shape %[[Y]]
func.func @grouped_convolution(%x: tensor<1x4x5x5xi8>, %w: tensor<6x2x3x3xi8>)
    -> tensor<1x6x3x3xi8> {
  %sx = arith.constant dense<0.5> : tensor<f32>
  %sw = arith.constant dense<[0.1, 0.2, 0.3, 0.4, 0.5, 0.6]> : tensor<6xf32>
  %b = arith.constant dense<[1.0, 20.0, 300.0, -4.0, -50.0, -600.0]> : tensor<6xf32>
  %sy = arith.constant dense<90.0> : tensor<f32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x3x3x3xf32>
  %xr = qdq.dequantize signed %x scale %sx
      : (tensor<1x4x5x5xi8>, tensor<f32>) -> tensor<1x4x5x5xf32>
  %wr = qdq.dequantize signed %w scale %sw axis 0
      : (tensor<6x2x3x3xi8>, tensor<6xf32>) -> tensor<6x2x3x3xf32>
  %xg = tensor.expand_shape %xr [[0], [1, 2], [3], [4]] output_shape [1, 2, 2, 5, 5]
      : tensor<1x4x5x5xf32> into tensor<1x2x2x5x5xf32>
  %wg = tensor.expand_shape %wr [[0, 1], [2], [3], [4]] output_shape [2, 3, 2, 3, 3]
      : tensor<6x2x3x3xf32> into tensor<2x3x2x3x3xf32>
  %conv = linalg.conv_2d_ngchw_gfchw
      ins(%xg, %wg : tensor<1x2x2x5x5xf32>, tensor<2x3x2x3x3xf32>)
      outs(%zeros : tensor<1x2x3x3x3xf32>) -> tensor<1x2x3x3x3xf32>
  %merged = tensor.collapse_shape %conv [[0], [1, 2], [3], [4]]
      : tensor<1x2x3x3x3xf32> into tensor<1x6x3x3xf32>
  %empty = tensor.empty() : tensor<1x6x3x3xf32>
  %bias = linalg.broadcast ins(%b : tensor<6xf32>)
      outs(%empty : tensor<1x6x3x3xf32>) dimensions = [0, 2, 3]
  %sum = arith.addf %merged, %bias : tensor<1x6x3x3xf32>
  %y = qdq.quantize signed %sum scale %sy
      : (tensor<1x6x3x3xf32>, tensor<f32>) -> tensor<1x6x3x3xi8>
  return %y : tensor<1x6x3x3xi8>
}

// -----

// No size keeps a float tensor alive.

// CHECK-LABEL: func @dynamic_batch(
// CHECK-NOT:     ?x{{[0-9]+}}xf32>
// CHECK:         qdq.contract
// CHECK-NOT:     ?x{{[0-9]+}}xf32>
// CHECK:         return
func.func @dynamic_batch(%x: tensor<?x8xi8>, %w: tensor<8x4xi8>) -> tensor<?x4xi8> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %s = arith.constant dense<0.01> : tensor<f32>
  %xr = qdq.dequantize signed %x scale %s
      : (tensor<?x8xi8>, tensor<f32>) -> tensor<?x8xf32>
  %wr = qdq.dequantize signed %w scale %s
      : (tensor<8x4xi8>, tensor<f32>) -> tensor<8x4xf32>
  %rows = tensor.dim %xr, %c0 : tensor<?x8xf32>
  %empty = tensor.empty(%rows) : tensor<?x4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x4xf32>) -> tensor<?x4xf32>
  %product = linalg.matmul ins(%xr, %wr : tensor<?x8xf32>, tensor<8x4xf32>)
      outs(%zeros : tensor<?x4xf32>) -> tensor<?x4xf32>
  %activated = math.tanh %product : tensor<?x4xf32>
  %y = qdq.quantize signed %activated scale %s
      : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xi8>
  return %y : tensor<?x4xi8>
}
