// Stock mlir-opt has no sanitizer runtime for an instrumented plugin.
// UNSUPPORTED: sanitize

// RUN: mlir-opt %s --load-dialect-plugin=%plugin --pass-pipeline='builtin.module(qdq-optimize)' \
// RUN:   | FileCheck %s
// RUN: mlir-opt %s --load-dialect-plugin=%plugin --load-pass-plugin=%plugin \
// RUN:   --pass-pipeline='builtin.module(qdq-optimize,convert-qdq-to-linalg)' \
// RUN:   | mlir-opt | FileCheck %s --check-prefix=LOWERED

// CHECK:   qdq.contract unsigned %arg0, signed %arg1
// LOWERED: arith.muli
func.func @main(%a: tensor<2x8xi8>, %b: tensor<8x3xi8>, %s: tensor<f32>) -> tensor<2x3xf32> {
  %x = qdq.dequantize unsigned %a scale %s : (tensor<2x8xi8>, tensor<f32>) -> tensor<2x8xf32>
  %w = qdq.dequantize signed %b scale %s : (tensor<8x3xi8>, tensor<f32>) -> tensor<8x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x3xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x8xf32>, tensor<8x3xf32>)
      outs(%zeros : tensor<2x3xf32>) -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
