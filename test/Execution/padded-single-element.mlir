// The matmul's K walks a dimension of the argument that has one element.

// RUN: qdq-run %s %gpu --input=[3] --input=[[1,2],[3,4]] | FileCheck %s
// CHECK: 2xi32 = [24, 34]

func.func @main(%x: tensor<1xi8>, %w: tensor<2x2xi8>) -> tensor<2xi32> {
  %filler = arith.constant 7 : i8
  %padded = tensor.pad %x low[0] high[1] {
  ^bb0(%i: index):
    tensor.yield %filler : i8
  } : tensor<1xi8> to tensor<2xi8>
  %zeros = arith.constant dense<0> : tensor<2xi32>
  %product = linalg.vecmat ins(%padded, %w : tensor<2xi8>, tensor<2x2xi8>)
      outs(%zeros : tensor<2xi32>) -> tensor<2xi32>
  return %product : tensor<2xi32>
}
