// No device has these instructions, so they go by way of f32.

// RUN: qdq-run %s %gpu --input=[1,-2,448,0.5] | FileCheck %s
// RUN: qdq-run %s --device=cpu --input=[1,-2,448,0.5] | FileCheck %s
// CHECK: 4xf8E4M3FN = [1, 2, 448, 0.5]

func.func @main(%x: tensor<4xf8E4M3FN>) -> tensor<4xf8E4M3FN> {
  %negated = arith.negf %x : tensor<4xf8E4M3FN>
  %isLarger = arith.cmpf ogt, %x, %negated : tensor<4xf8E4M3FN>
  %0 = arith.select %isLarger, %x, %negated : tensor<4xi1>, tensor<4xf8E4M3FN>
  return %0 : tensor<4xf8E4M3FN>
}
