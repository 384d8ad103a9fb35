// Release 0.1.0 compiled this model into Inputs/bundle-version-1. Later releases
// must still read and run that bundle, so it is never regenerated.

// DEFINE: %{run} = qdq-run --input=[[1,2,3,4],[255,0,128,7]]
// RUN: %{run} %S/Inputs/bundle-version-1 --device=emulator | FileCheck %s
// RUN: env LD_LIBRARY_PATH=%stand_in_hip6 %{run} %S/Inputs/bundle-version-1 --device=hip | FileCheck %s
// RUN: %{run} %s --device=reference | FileCheck %s
// CHECK: y: 2x2xf32 = {{\[\[}}8, 2], [266, -90.5]]

func.func @main(%codes: tensor<2x4xi8> {qdq.name = "x", qdq.signedness = "unsigned"})
    -> (tensor<2x2xf32> {qdq.name = "y"}) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %weights = arith.constant dense<[[2, -1], [-3, 0], [4, -1], [6, 3]]> : tensor<4x2xi8>
  %x = qdq.dequantize unsigned %codes scale %s : (tensor<2x4xi8>, tensor<f32>) -> tensor<2x4xf32>
  %w = qdq.dequantize signed %weights scale %s : (tensor<4x2xi8>, tensor<f32>) -> tensor<4x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x2xf32>)
      outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
