// A negative amount crops, on every device.
// DEFINE: %{run} = qdq-run %s --input=[[1,2,3],[4,5,6]]
// RUN: %{run} --device=reference | FileCheck %s
// RUN: %{run} --device=cpu | FileCheck %s
// RUN: %{run} %gpu | FileCheck %s
// RUN: %{run} %gpu(gfx1100) | FileCheck %s

// CHECK:      output_0: 2x2xf32 = {{\[\[}}4, 5], [9, 9]]
// CHECK-NEXT: output_1: 2x2xf32 = {{\[\[}}9, 9], [9, 9]]
// CHECK-NEXT: output_2: 3xf32 = [2, 3, 9]
func.func @main(%x: tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<3xf32>) {
  %nine = arith.constant 9.0 : f32
  %shifted = tensor.pad %x low[-1, 0] high[1, -1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %nine : f32
  } : tensor<2x3xf32> to tensor<2x2xf32>
  %beyond = tensor.pad %x low[0, -5] high[0, 4] {
  ^bb0(%i: index, %j: index):
    tensor.yield %nine : f32
  } : tensor<2x3xf32> to tensor<2x2xf32>
  %weights = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %constant = tensor.pad %weights low[-1] high[1] {
  ^bb0(%i: index):
    tensor.yield %nine : f32
  } : tensor<3xf32> to tensor<3xf32>
  return %shifted, %beyond, %constant : tensor<2x2xf32>, tensor<2x2xf32>, tensor<3xf32>
}
