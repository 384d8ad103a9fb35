// RUN: qdq-opt %s | qdq-opt | FileCheck %s
// RUN: qdq-opt %s --emit-bytecode | qdq-opt | FileCheck %s

// CHECK-LABEL: plan.kernel @flatten(
// CHECK-SAME:    #plan.pointwise<width = 4, threads = 64, repeats = 2, stride = 8>
plan.kernel @flatten(%x: tensor<4x8xi4>) -> tensor<32xi4> attributes {
    schedule = #plan.pointwise<width = 4, threads = 64, repeats = 2, stride = 8>} {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<4x8xi4> into tensor<32xi4>
  plan.return %0 : tensor<32xi4>
}

// CHECK-LABEL: plan.kernel @placed(
// CHECK:         %[[WEIGHTS:.+]] = plan.dequantize {{.+}} block_size 4 : tensor<8xi4> -> tensor<8xf32>
// CHECK:         %[[HELD:.+]] = plan.stage %[[WEIGHTS]] : tensor<8xf32>
// CHECK:         plan.materialize %[[HELD]] : tensor<8xf32>
plan.kernel @placed(%codes: tensor<8xi4>, %ones: tensor<8xf32>) -> tensor<8xf32> {
  %weights = plan.dequantize %codes, %ones, %ones block_size 4 : tensor<8xi4> -> tensor<8xf32>
  %held = plan.stage %weights : tensor<8xf32>
  %stored = plan.materialize %held : tensor<8xf32>
  plan.return %stored : tensor<8xf32>
}

gpu.module @kernels {}

// CHECK-LABEL: func @main(
// CHECK:         %[[WEIGHT:.+]] = plan.weight packed
// CHECK:         %[[SCRATCH:.+]] = plan.scratch at 256
// CHECK:         %[[FLAT:.+]] = plan.dispatch @flatten(%[[WEIGHT]]) into %[[SCRATCH]]
// CHECK:         %[[OUTPUT:.+]] = plan.output 0
// CHECK:         plan.launch @kernels "widen" grid 2 block 64 (%[[FLAT]]) into %[[OUTPUT]]
func.func @main(%x: tensor<4x8xi4>) -> tensor<32xf32> {
  %weight = plan.weight packed %x : tensor<4x8xi4>
  %scratch = plan.scratch at 256 : tensor<32xi4>
  %flat = plan.dispatch @flatten(%weight) into %scratch : (tensor<4x8xi4>) -> tensor<32xi4>
  %output = plan.output 0 : tensor<32xf32>
  %wide = plan.launch @kernels "widen" grid 2 block 64 (%flat) into %output
      : (tensor<32xi4>) -> tensor<32xf32>
  return %wide : tensor<32xf32>
}
