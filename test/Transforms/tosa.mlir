// Another front end's spelling: channels last, the bias as the accumulator's
// first value, a depthwise multiplier, and pooling from the lowest finite float.

// RUN: qdq-opt %s -o %t.mlir --pass-pipeline='builtin.module(func.func( \
// RUN:   tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor))'
// RUN: qdq-opt %t.mlir --qdq-optimize -o %t.optimized.mlir
// RUN: FileCheck %s --input-file=%t.optimized.mlir --implicit-check-not=quantize
// RUN: qdq-run %t.optimized.mlir --device=reference --verify=exact --verify-against=%t.mlir

// CHECK: qdq.contract unsigned %{{.+}} : (tensor<1x10x10x4xi8>, tensor<i8>, tensor<6x3x3x4xi8>,
// CHECK: qdq.contract signed %{{.+}} : (tensor<1x10x10x6xi8>, tensor<3x3x6x1xi8>,
// CHECK: arith.maxsi
// CHECK: qdq.contract signed %{{.+}} : (tensor<1x16x6xi8>, tensor<1x6x5xi8>,

// The scales are powers of two, so that floats and codes give the same bits.
func.func @main(%x: tensor<1x8x8x4xi8>, %w: tensor<6x3x3x4xi8>,
                %dw: tensor<3x3x6x1xi8>, %m: tensor<1x6x5xi8>) -> tensor<1x16x5xi8> {
  %s = arith.constant dense<0.0625> : tensor<f32>
  %z = arith.constant dense<120> : tensor<i8>
  %sw = arith.constant dense<[0x3B800000, 0x3B000000, 0x3C000000, 0x3B800000, 0x3B000000, 0x3C000000]>
      : tensor<6xf32>
  %bias = "tosa.const"() {values = dense<[1.0, -2.0, 0.5, 0.0, 3.0, -0.25]> : tensor<6xf32>}
      : () -> tensor<6xf32>
  %none = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>

  %xr = qdq.dequantize unsigned %x scale %s zero_point %z
      : (tensor<1x8x8x4xi8>, tensor<f32>, tensor<i8>) -> tensor<1x8x8x4xf32>
  %wr = qdq.dequantize signed %w scale %sw axis 0
      : (tensor<6x3x3x4xi8>, tensor<6xf32>) -> tensor<6x3x3x4xf32>
  %conv = tosa.conv2d %xr, %wr, %bias, %none, %none {acc_type = f32,
      pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x8x8x4xf32>, tensor<6x3x3x4xf32>, tensor<6xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<1x8x8x6xf32>
  %relu6 = tosa.clamp %conv {min_val = 0.0 : f32, max_val = 6.0 : f32}
      : (tensor<1x8x8x6xf32>) -> tensor<1x8x8x6xf32>
  %a = qdq.quantize signed %relu6 scale %s
      : (tensor<1x8x8x6xf32>, tensor<f32>) -> tensor<1x8x8x6xi8>

  %ar = qdq.dequantize signed %a scale %s
      : (tensor<1x8x8x6xi8>, tensor<f32>) -> tensor<1x8x8x6xf32>
  %dwr = qdq.dequantize signed %dw scale %sw axis 2
      : (tensor<3x3x6x1xi8>, tensor<6xf32>) -> tensor<3x3x6x1xf32>
  %depthwise = tosa.depthwise_conv2d %ar, %dwr, %bias, %none, %none {acc_type = f32,
      pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x8x8x6xf32>, tensor<3x3x6x1xf32>, tensor<6xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<1x8x8x6xf32>
  %pooled = tosa.max_pool2d %depthwise {kernel = array<i64: 3, 3>,
      pad = array<i64: 1, 0, 1, 0>, stride = array<i64: 2, 2>}
      : (tensor<1x8x8x6xf32>) -> tensor<1x4x4x6xf32>
  %b = qdq.quantize signed %pooled scale %s
      : (tensor<1x4x4x6xf32>, tensor<f32>) -> tensor<1x4x4x6xi8>

  %br = qdq.dequantize signed %b scale %s
      : (tensor<1x4x4x6xi8>, tensor<f32>) -> tensor<1x4x4x6xf32>
  %shape = tosa.const_shape {values = dense<[1, 16, 6]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %rows = tosa.reshape %br, %shape : (tensor<1x4x4x6xf32>, !tosa.shape<3>) -> tensor<1x16x6xf32>
  %mr = qdq.dequantize signed %m scale %s
      : (tensor<1x6x5xi8>, tensor<f32>) -> tensor<1x6x5xf32>
  %product = tosa.matmul %rows, %mr, %none, %none
      : (tensor<1x16x6xf32>, tensor<1x6x5xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x16x5xf32>
  %one = arith.constant dense<1.0> : tensor<f32>
  %y = qdq.quantize signed %product scale %one
      : (tensor<1x16x5xf32>, tensor<f32>) -> tensor<1x16x5xi8>
  return %y : tensor<1x16x5xi8>
}
