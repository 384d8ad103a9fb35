// RUN: qdq-opt %s --qdq-to-plan=chip=gfx1201 --convert-linalg-to-gpu=chip=gfx1201 | FileCheck %s

// The three passes along the rows share the first matmul's LDS, and the reductions between them
// take their own.
// CHECK-LABEL: gpu.func @chain_2(
// CHECK-SAME:    memref<4096xi8, #gpu.address_space<workgroup>>
// CHECK-NOT:     memref<4096xi8, #gpu.address_space<workgroup>> {llvm.align
func.func @streamed_attention(%q: tensor<512x4x128xf16>, %k: tensor<512x128x20000xf16>,
    %v: tensor<512x20000x128xf16>) -> tensor<512x4x128xf16> {
  %zeros = arith.constant dense<0.0> : tensor<512x4x20000xf16>
  %scores = linalg.batch_matmul ins(%q, %k : tensor<512x4x128xf16>, tensor<512x128x20000xf16>)
      outs(%zeros : tensor<512x4x20000xf16>) -> tensor<512x4x20000xf16>
  %shares = linalg.softmax dimension(2) ins(%scores : tensor<512x4x20000xf16>)
      outs(%zeros : tensor<512x4x20000xf16>) -> tensor<512x4x20000xf16>
  %step = arith.constant dense<0.00390625> : tensor<f16>
  %codes = qdq.quantize unsigned %shares scale %step
      : (tensor<512x4x20000xf16>, tensor<f16>) -> tensor<512x4x20000xi8>
  %weights = qdq.dequantize unsigned %codes scale %step
      : (tensor<512x4x20000xi8>, tensor<f16>) -> tensor<512x4x20000xf16>
  %init = arith.constant dense<0.0> : tensor<512x4x128xf16>
  %0 = linalg.batch_matmul ins(%weights, %v : tensor<512x4x20000xf16>, tensor<512x20000x128xf16>)
      outs(%init : tensor<512x4x128xf16>) -> tensor<512x4x128xf16>
  return %0 : tensor<512x4x128xf16>
}
