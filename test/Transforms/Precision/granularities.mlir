// Sums past f16's range reach their quantize, whatever form the scales have.

// RUN: qdq-run %s --device=cpu --input=[[100,100],[50,-20]] --input=[8,4] | FileCheck %s
// CHECK-COUNT-4: = {{\[}}[78, 39], [6, 3]]

!codes = tensor<2x2xi8>
!reals = tensor<2x2xf16>

func.func private @layer(%x: !reals) -> !codes {
  %weights = arith.constant dense<[[100, 50], [100, 50]]> : !codes
  %s = arith.constant dense<8.0> : tensor<f32>
  %wide = arith.constant dense<16384.0> : tensor<f32>
  %zeros = arith.constant dense<0.0> : !reals
  %w = qdq.dequantize signed %weights scale %s : (!codes, tensor<f32>) -> !reals
  %y = linalg.matmul ins(%x, %w : !reals, !reals) outs(%zeros : !reals) -> !reals
  %q = qdq.quantize signed %y scale %wide : (!reals, tensor<f32>) -> !codes
  return %q : !codes
}

func.func @main(%q: !codes, %given: tensor<2xf32>) -> (!codes, !codes, !codes, !codes) {
  %rows = arith.constant dense<[8.0, 4.0]> : tensor<2xf32>
  %blocks = arith.constant dense<[[8.0], [4.0]]> : tensor<2x1xf32>
  %each = arith.constant dense<[[8.0, 8.001], [4.0, 4.001]]> : tensor<2x2xf32>
  %a = qdq.dequantize signed %q scale %rows axis 0 : (!codes, tensor<2xf32>) -> !reals
  %b = qdq.dequantize signed %q scale %blocks axis 1 block_size 2 : (!codes, tensor<2x1xf32>) -> !reals
  %c = qdq.dequantize signed %q scale %each axis 1 block_size 1 : (!codes, tensor<2x2xf32>) -> !reals
  %d = qdq.dequantize signed %q scale %given axis 0 : (!codes, tensor<2xf32>) -> !reals
  %w = call @layer(%d) : (!reals) -> !codes
  %x = call @layer(%a) : (!reals) -> !codes
  %y = call @layer(%b) : (!reals) -> !codes
  %z = call @layer(%c) : (!reals) -> !codes
  return %w, %x, %y, %z : !codes, !codes, !codes, !codes
}
