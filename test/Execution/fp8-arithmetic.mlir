// No device has these instructions, so they go by way of f32.

// RUN: qdq-run %s %gpu --input=[1,-2,448,0.5] | FileCheck %s
// RUN: qdq-run %s --device=cpu --input=[1,-2,448,0.5] | FileCheck %s
// RUN: qdq-run %s --device=reference --input=[1,-2,448,0.5] | FileCheck %s
// CHECK: 4xf8E4M3FN = [1, 2, 448, 0.5]
// CHECK: 4xf8E4M3FN = [1, 1.375, 22, 0.6875]
// CHECK: f32 = 200709.25
// CHECK: 4xbool = [false, false, true, false]

func.func @main(%x: tensor<4xf8E4M3FN>)
    -> (tensor<4xf8E4M3FN>, tensor<4xf8E4M3FN>, tensor<f32>, tensor<4xi1>) {
  %negated = arith.negf %x : tensor<4xf8E4M3FN>
  %isLarger = arith.cmpf ogt, %x, %negated : tensor<4xf8E4M3FN>
  %0 = arith.select %isLarger, %x, %negated : tensor<4xi1>, tensor<4xf8E4M3FN>
  %roots = math.sqrt %0 : tensor<4xf8E4M3FN>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.dot ins(%x, %x : tensor<4xf8E4M3FN>, tensor<4xf8E4M3FN>)
      outs(%zero : tensor<f32>) -> tensor<f32>

  // 448 is too large for this format, which has no infinity.
  %integers = arith.fptosi %x : tensor<4xf8E4M3FN> to tensor<4xi16>
  %none = tensor.empty() : tensor<4xi1>
  %isNaN = linalg.map ins(%integers : tensor<4xi16>) outs(%none : tensor<4xi1>)
      (%integer: i16, %old: i1) {
    %real = arith.sitofp %integer : i16 to f8E4M3FNUZ
    %eight = arith.constant 8.0 : f8E4M3FNUZ
    %isUnordered = arith.cmpf ueq, %real, %eight : f8E4M3FNUZ
    linalg.yield %isUnordered : i1
  }
  return %0, %roots, %sum, %isNaN
      : tensor<4xf8E4M3FN>, tensor<4xf8E4M3FN>, tensor<f32>, tensor<4xi1>
}
