// 0 - 0 is +0, which a negation would get wrong.

// RUN: qdq-run %s %gpu(gfx950) --input=[0,2] | FileCheck %s
// RUN: qdq-run %s %gpu(gfx1100) --input=[0,2] | FileCheck %s
// CHECK: 2xf32 = [0, -4]
// CHECK: 2xf16 = [0, -4]
// CHECK: 2xbf16 = [0, -2]

func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf16>, tensor<2xbf16>) {
  %zero = arith.constant dense<0.0> : tensor<2xf32>
  %difference = arith.subf %zero, %x : tensor<2xf32>
  %product = arith.mulf %difference, %x : tensor<2xf32>

  %half = arith.truncf %x : tensor<2xf32> to tensor<2xf16>
  %halfZero = arith.constant dense<0.0> : tensor<2xf16>
  %halfDifference = arith.subf %halfZero, %half : tensor<2xf16>
  %halfProduct = arith.mulf %halfDifference, %half : tensor<2xf16>

  %short = arith.truncf %x : tensor<2xf32> to tensor<2xbf16>
  %shortZero = arith.constant dense<0.0> : tensor<2xbf16>
  %negated = arith.subf %shortZero, %short : tensor<2xbf16>
  return %product, %halfProduct, %negated : tensor<2xf32>, tensor<2xf16>, tensor<2xbf16>
}
