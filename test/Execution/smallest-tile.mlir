// Padded nibbles are read one by one, so no tile is within the estimate of registers.

// REQUIRES: emulator
// RUN: qdq-opt %s --qdq-to-plan=chip=gfx1100 | FileCheck %s
// RUN: qdq-run %s --device=emulator --target=gfx1100 --verify=exact

// CHECK: #plan.tiled<tile = [16, 16, 32], waves = [1, 1, 1]
func.func @main(%a: tensor<60x126xi4>, %b: tensor<126x60xi4>) -> tensor<64x64xi32> {
  %zero = arith.constant 0 : i4
  %lhs = tensor.pad %a low[1, 1] high[3, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : i4
  } : tensor<60x126xi4> to tensor<64x128xi4>
  %rhs = tensor.pad %b low[1, 1] high[1, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : i4
  } : tensor<126x60xi4> to tensor<128x64xi4>
  %zeros = arith.constant dense<0> : tensor<64x64xi32>
  %0 = linalg.matmul ins(%lhs, %rhs : tensor<64x128xi4>, tensor<128x64xi4>)
      outs(%zeros : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %0 : tensor<64x64xi32>
}
